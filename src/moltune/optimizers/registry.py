"""Name -> optimiser or pruner."""

from moltune.optimizers.base import Optimizer, Pruner
from moltune.registry import Registry

OPTIMIZERS: Registry[Optimizer] = Registry(
    "optimiser",
    "moltune.optimizers",
    {
        "random": "moltune.optimizers.random_search:RandomSearch",
        "tpe": "moltune.optimizers.tpe:Tpe",
        "cmaes": "moltune.optimizers.cma_es:CmaEs",
        "gp": "moltune.optimizers.gp:GaussianProcess",
        "qmc": "moltune.optimizers.qmc:QuasiMonteCarlo",
        "hyperopt-tpe": "moltune.optimizers.hyperopt_tool:HyperoptTpe",
        "hyperopt-random": "moltune.optimizers.hyperopt_tool:HyperoptRandom",
        "smac": "moltune.optimizers.smac_tool:Smac",
        "optunity-pso": "moltune.optimizers.optunity_tool:OptunityPso",
    },
)

PRUNERS: Registry[Pruner] = Registry(
    "pruner",
    "moltune.pruners",
    {
        "none": "moltune.optimizers.pruners:NoPruning",
        "median": "moltune.optimizers.pruners:Median",
        "halving": "moltune.optimizers.pruners:SuccessiveHalving",
        "hyperband": "moltune.optimizers.pruners:Hyperband",
    },
)

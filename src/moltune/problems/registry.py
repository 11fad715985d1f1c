"""`[model] kind` -> problem."""

from moltune.experiment.spec import ModelSpec
from moltune.models.registry import MODELS
from moltune.problems.base import Problem
from moltune.registry import Registry

PROBLEMS: Registry[Problem] = Registry(
    "model kind",
    "moltune.problems",
    {
        **dict.fromkeys(MODELS, "moltune.problems.molecules:MoleculeProblem"),
        "cash": "moltune.problems.cash:Cash",
        "mlp": "moltune.problems.mlp:Mlp",
    },
)


def build_problem(model: ModelSpec) -> Problem:
    return PROBLEMS.build(model.kind, model.model_dump(exclude={"final_fits"}))

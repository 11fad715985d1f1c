"""Optuna's Gaussian-process optimiser."""

from optuna.samplers import BaseSampler, GPSampler
from pydantic import PositiveInt

from moltune.experiment.space import Space
from moltune.optimizers.base import Optimizer, SamplerContext


class GaussianProcess(Optimizer):
    imports = ("torch", "scipy.optimize", "scipy.stats")

    n_startup_trials: PositiveInt = 10

    def sampler(self, context: SamplerContext) -> BaseSampler:
        return GPSampler(seed=context.trial_seed, warn_independent_sampling=False, **self.model_dump())

    def caveat(self, space: Space) -> str | None:
        return "it draws conditional hyperparameters at random" if any(d.when for d in space.values()) else None

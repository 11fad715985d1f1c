"""Optuna's tree-structured Parzen estimator."""

from optuna.samplers import BaseSampler, TPESampler
from pydantic import PositiveInt

from moltune.optimizers.base import Optimizer, SamplerContext


class Tpe(Optimizer):
    n_startup_trials: PositiveInt = 10
    n_ei_candidates: PositiveInt = 24
    multivariate: bool = True
    constant_liar: bool = True

    def sampler(self, context: SamplerContext) -> BaseSampler:
        return TPESampler(seed=context.trial_seed, group=self.multivariate, **self.model_dump())

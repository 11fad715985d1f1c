"""Independent uniform draws."""

from optuna.samplers import BaseSampler, RandomSampler

from moltune.optimizers.base import Optimizer, SamplerContext


class RandomSearch(Optimizer):
    def sampler(self, context: SamplerContext) -> BaseSampler:
        return RandomSampler(seed=context.trial_seed)

"""Optuna's pruners. A step is whatever the problem counts: epochs, for a network."""

from optuna import pruners
from pydantic import Field, NonNegativeInt, PositiveInt

from moltune.optimizers.base import Pruner


class NoPruning(Pruner):
    def pruner(self, steps: int) -> pruners.BasePruner:
        return pruners.NopPruner()


class Median(Pruner):
    n_startup_trials: NonNegativeInt = 5
    n_warmup_steps: NonNegativeInt = 0

    def pruner(self, steps: int) -> pruners.BasePruner:
        return pruners.MedianPruner(**self.model_dump())


class _Rungs(Pruner):
    min_resource: PositiveInt | None = None
    reduction_factor: int = Field(3, ge=2)

    def first_rung(self, steps: int) -> int:
        return min(steps, self.min_resource or max(1, steps // 10))


class SuccessiveHalving(_Rungs):
    def pruner(self, steps: int) -> pruners.BasePruner:
        return pruners.SuccessiveHalvingPruner(self.first_rung(steps), self.reduction_factor)


class Hyperband(_Rungs):
    def pruner(self, steps: int) -> pruners.BasePruner:
        return pruners.HyperbandPruner(self.first_rung(steps), steps, self.reduction_factor)

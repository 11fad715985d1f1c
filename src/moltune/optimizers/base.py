"""The contracts of an optimiser and of a pruner."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar

from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from moltune.experiment.space import Space
from moltune.experiment.spec import Budget
from moltune.registry import Settings


@dataclass(frozen=True)
class SamplerContext:
    space: Space  # without the fixed hyperparameters
    budget: Budget
    study_seed: int  # the same for all trials of a study
    trial_seed: int


class NotYet(Exception):
    """A sampler needs the results of trials that are still running. It is asked again shortly."""


class Optimizer(Settings):
    """A subclass's fields are its options in an experiment file."""

    imports: ClassVar[tuple[str, ...]] = ()  # what its sampler loads on first use

    @abstractmethod
    def sampler(self, context: SamplerContext) -> BaseSampler:
        """A sampler for one trial. It can learn only from the study's trials, as any worker may run the next."""

    def check(self, space: Space, budget: Budget) -> None:
        """Raise MoltuneError for an experiment that it cannot run."""

    def caveat(self, space: Space) -> str | None:
        """What a reader of the report must know to judge it fairly."""
        return None

    def warm_up(self) -> None:
        """Import what sampling needs, before the study's clock runs."""
        for module in self.imports:
            import_module(module)


class Pruner(Settings):
    @abstractmethod
    def pruner(self, steps: int) -> BasePruner:
        """A pruner for trials that are complete at step `steps`."""

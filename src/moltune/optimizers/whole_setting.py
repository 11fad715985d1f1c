"""Bases for optimisers that are not Optuna's, and propose a whole setting at once."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from moltune.errors import MoltuneError
from moltune.experiment.space import Params
from moltune.optimizers.base import Optimizer, SamplerContext


@dataclass(frozen=True)
class Past:
    """An earlier trial. A pruned one counts with the last score that it reached."""

    params: Params  # empty if its sampler failed
    loss: float | None  # lower is better; None if it failed or is still running
    is_running: bool
    notes: dict[str, Any]


class WholeSettingOptimizer(Optimizer):
    @abstractmethod
    def propose(self, context: SamplerContext, history: Sequence[Past], notes: dict[str, Any]) -> Params:
        """The setting of trial number `len(history)`. JSON put in `notes` is stored with it."""

    def sampler(self, context: SamplerContext) -> BaseSampler:
        return WholeSettingSampler(self, context)


class ToolOptimizer(WholeSettingOptimizer):
    """One whose library comes with the `tools` extra."""

    def warm_up(self) -> None:
        try:
            super().warm_up()
        except ModuleNotFoundError as error:
            raise MoltuneError(
                f"{error.name} is not installed. In moltune's source folder, run: pip install '.[tools]'"
            ) from error


class WholeSettingSampler(BaseSampler):
    def __init__(self, optimizer: WholeSettingOptimizer, context: SamplerContext) -> None:
        self.notes: dict[str, Any] = {}
        self._optimizer, self._context = optimizer, context
        self._setting: Params | None = None

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Params:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        if self._setting is None:
            sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
            history = [
                Past(
                    {name: value for name, value in past.params.items() if name in self._context.space},
                    None if past.value is None else sign * past.value,
                    not past.state.is_finished(),
                    past.system_attrs,
                )
                # Not `study`, of which Hyperband shows a sampler only one bracket.
                for past in self._whole_study.get_trials(deepcopy=False)[: trial.number]
            ]
            self._setting = self._optimizer.propose(self._context, history, self.notes)
        return self._context.space[param_name].clean(self._setting[param_name])

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._whole_study = study

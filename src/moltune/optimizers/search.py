"""Sample and prune one trial on an in-memory copy of its study.

Nothing here touches the database. A trial's setting is therefore stored whole or not at all, and a
worker that dies while sampling leaves nothing that could change what the next one draws.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from moltune.experiment.space import Dimension, Params
from moltune.experiment.spec import Experiment
from moltune.optimizers.base import SamplerContext
from moltune.optimizers.registry import OPTIMIZERS, PRUNERS
from moltune.problems.base import Metric
from moltune.seeds import derive_seed


class TrialSearch:
    """`history` is every stored trial, in order. It holds trial `number` itself only if this is a retry."""

    def __init__(
        self,
        experiment: Experiment,
        label: str,
        study_seed: int,
        metric: Metric,
        steps: int,
        history: Sequence[FrozenTrial],
        number: int,
    ) -> None:
        self._space = experiment.space
        optimizer = experiment.optimizer(label)
        context = SamplerContext(
            self._space, experiment.budget, study_seed, derive_seed(study_seed, "sampler", number)
        )
        self._storage = optuna.storages.InMemoryStorage()
        study = optuna.create_study(
            storage=self._storage,
            study_name=str(study_seed),  # Hyperband draws a trial's bracket from the name.
            direction="maximize" if metric.maximize else "minimize",
            sampler=OPTIMIZERS.build(optimizer.name, optimizer.options).sampler(context),
            pruner=PRUNERS.build(experiment.pruner.name, experiment.pruner.options).pruner(steps),
        )
        study_id = self._storage.get_study_id_from_name(study.study_name)
        self._is_retry = number < len(history)
        self._survived = max(history[number].intermediate_values, default=0) if self._is_retry else 0
        for past in history:
            self._storage.create_new_trial(study_id, _for_sampler(past, past.number == number))
        if self._is_retry:
            self._id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
            self._trial = Trial(study, self._id)
        else:
            self._trial = study.ask()
            self._id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)

    def setting(self) -> Params:
        if self._is_retry:
            return self._trial.params
        return {
            name: dimension.clean(_suggest(self._trial, name, dimension))
            for name, dimension in self._space.items()
        }

    def should_prune(self, step: int, value: float) -> bool:
        self._trial.report(value, step)
        # A retry goes at least as far as the stored curve, so that no stale points remain beyond its end.
        return self._trial.should_prune() and step > self._survived

    def state(self) -> dict[str, Any]:
        """What the sampler and pruner have noted on the trial for later trials to read."""
        return self._storage.get_trial_system_attrs(self._id)


def _for_sampler(trial: FrozenTrial, restart: bool) -> FrozenTrial:
    trial = copy(trial)
    trial.user_attrs = {}
    if restart:
        trial.intermediate_values = {}
    if (
        trial.state == TrialState.WAITING
    ):  # Handed back by a worker; `ask` would take it for an enqueued trial.
        trial.state = TrialState.RUNNING
    return trial


def _suggest(trial: Trial, name: str, dimension: Dimension) -> Any:
    shape = dimension.distribution()
    if isinstance(shape, CategoricalDistribution):
        return trial.suggest_categorical(name, shape.choices)
    if isinstance(shape, IntDistribution):
        return trial.suggest_int(name, shape.low, shape.high, step=shape.step, log=shape.log)
    return trial.suggest_float(name, dimension.low, dimension.high, step=dimension.step, log=dimension.log)

"""Sample and prune one trial on an in-memory copy of its study.

Nothing here touches the database. A trial's setting is therefore stored whole or not at all, and a
worker that dies while sampling leaves nothing that could change what the next one draws.
"""

import math
from collections.abc import Sequence
from copy import copy
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from moltune.experiment.space import Dimension, Params, logit
from moltune.experiment.spec import Experiment
from moltune.optimizers.base import SamplerContext
from moltune.optimizers.registry import OPTIMIZERS, PRUNERS
from moltune.optimizers.whole_setting import WholeSettingSampler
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
        self._given = experiment.first_trial if number == 0 else {}
        optimizer = experiment.optimizer(label)
        free = {name: _unbent(dimension) for name, dimension in self._space.items() if not dimension.is_fixed}
        context = SamplerContext(free, experiment.budget, study_seed, derive_seed(study_seed, "sampler", number))
        self._sampler = OPTIMIZERS.build(optimizer.name, optimizer.options).sampler(context)
        self._storage = optuna.storages.InMemoryStorage()
        study = optuna.create_study(
            storage=self._storage,
            study_name=str(study_seed),  # Hyperband draws a trial's bracket from the name.
            direction="maximize" if metric.maximize else "minimize",
            sampler=self._sampler,
            pruner=PRUNERS.build(experiment.pruner.name, experiment.pruner.options).pruner(steps),
        )
        study_id = self._storage.get_study_id_from_name(study.study_name)
        self._stored = history[number] if number < len(history) else None
        for past in history:
            self._storage.create_new_trial(study_id, self._for_sampler(past))
        fresh = None if self._stored else study.ask()
        self._id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        self._trial = fresh or Trial(study, self._id)

    def setting(self) -> Params:
        if self._stored:
            return self._stored.params
        if self._given:
            return self._given
        chosen: Params = {}
        for name, dimension in self._space.items():
            if dimension.is_active(chosen):
                value = _suggest(self._trial, name, _unbent(dimension))
                chosen[name] = dimension.clean(1 / (1 + math.exp(-value)) if dimension.logit else value)
        return chosen

    def should_prune(self, step: int, value: float) -> bool:
        self._trial.report(value, step)
        # A retry goes at least as far as the stored curve, so that no stale points remain beyond its end.
        survived = (self._stored and self._stored.last_step) or 0
        return self._trial.should_prune() and step > survived

    def state(self) -> dict[str, Any]:
        """What the sampler and pruner have noted on the trial for later trials to read."""
        notes = self._sampler.notes if isinstance(self._sampler, WholeSettingSampler) else {}
        return self._storage.get_trial_system_attrs(self._id) | notes

    def _for_sampler(self, stored: FrozenTrial) -> FrozenTrial:
        trial = copy(stored)
        trial.user_attrs = {}
        if stored is self._stored:
            trial.intermediate_values = {}
        if trial.state == TrialState.WAITING:  # Handed back by a worker; `ask` would take it for an enqueued trial.
            trial.state = TrialState.RUNNING
        if bent := [name for name in trial.params if self._space[name].logit]:
            trial.params = trial.params | {name: logit(trial.params[name]) for name in bent}
            trial.distributions = trial.distributions | {
                name: _unbent(self._space[name]).distribution() for name in bent
            }
        return trial


def _unbent(dimension: Dimension) -> Dimension:
    """No optimiser has a logit scale, so each is shown a plain range of logits."""
    if not dimension.logit:
        return dimension
    return dimension.model_copy(update={"low": logit(dimension.low), "high": logit(dimension.high), "logit": False})


def _suggest(trial: Trial, name: str, dimension: Dimension) -> Any:
    shape = dimension.distribution()
    if isinstance(shape, CategoricalDistribution):
        return trial.suggest_categorical(name, shape.choices)
    if isinstance(shape, IntDistribution):
        return trial.suggest_int(name, shape.low, shape.high, step=shape.step, log=shape.log)
    return trial.suggest_float(name, dimension.low, dimension.high, step=dimension.step, log=dimension.log)

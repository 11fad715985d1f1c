"""All that a worker may write about the work it holds.

Each step locks the study, checks that the work is still ours, and writes to our tables and Optuna's in
that one transaction. A worker that comes back late can therefore change nothing.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from optuna.trial import TrialState, create_trial

from moltune.db import catalog, schedule, tables
from moltune.db.clock import seconds_spent
from moltune.db.database import Transaction
from moltune.db.records import Kind, Result, StoredExperiment, Study, Work
from moltune.experiment.space import Params

# A crash is seen to come from the work. An expiry is more often the machine's fault, so it gets more tries.
MAX_CRASHES = 3
MAX_EXPIRIES = 10


class LeaseLost(Exception):
    """Another worker has taken the work over, or its experiment was cancelled."""


@dataclass(frozen=True)
class Lease:
    experiment: StoredExperiment
    study: Study
    claimed: Work  # as it was when claimed
    seconds: float

    def __str__(self) -> str:
        return self.claimed.title(self.experiment.spec, self.study)

    def begin(self, tx: Transaction, details: dict[str, Any]) -> float | None:
        """Start the study's clock, and return the seconds that are left on it."""
        work = self._hold(tx)
        self._update(tx, started_at=tx.now, details=work.details | details)
        if work.trial_id is not None:
            for state in (
                TrialState.WAITING,
                TrialState.RUNNING,
            ):  # Going through WAITING resets its start time.
                tx.optuna.set_trial_state_values(work.trial_id, state)
            self._annotate(tx, work.trial_id, details)
        limit = self.experiment.spec.budget.seconds
        if limit is None or work.kind == Kind.FINAL:
            return None
        return limit - seconds_spent(catalog.work_of_study(tx, self.study.id), tx.now)

    def store_setting(self, tx: Transaction, params: Params, sampler_state: dict[str, Any], seconds: float) -> None:
        work = self._hold(tx)
        if work.trial_id is None:
            self._create_trial(tx, work, params, sampler_state)
            self._update(tx, details=work.details | {"sampling_seconds": seconds})
            if self.experiment.spec.budget.parallel_trials > 1:
                schedule.advance(tx, self.experiment, self.study)

    def renew(self, tx: Transaction, curve: dict[int, float]) -> None:
        self._extend_curve(tx, self._hold(tx).trial_id, curve)
        self._update(tx)

    def finish(self, tx: Transaction, result: Result, curve: dict[int, float]) -> None:
        work = self._hold(tx)
        if work.kind == Kind.TRIAL:
            # A trial that failed while sampling has no setting, but keeps its number and spends budget.
            trial_id = self._create_trial(tx, work, {}, {}) if work.trial_id is None else work.trial_id
            self._extend_curve(tx, trial_id, curve)
            self._annotate(tx, trial_id, result.details)
            for key, value in result.sampler_state.items():
                tx.optuna.set_trial_system_attr(trial_id, key, value)
            values = None if result.value is None else [result.value]
            tx.optuna.set_trial_state_values(trial_id, result.outcome.optuna_state, values)
        for fit, content in result.models.items():
            tx.sql.execute(tables.models.insert().values(study_id=self.study.id, fit=fit, content=content))
        self._update(
            tx,
            available_at=None,
            outcome=result.outcome,
            seconds=result.seconds,
            value=result.value,
            details=work.details | result.details,
        )
        schedule.advance(tx, self.experiment, catalog.study(tx, self.study.id))

    def release(self, tx: Transaction, *, crashed: bool = False, delay: float = 0.0) -> None:
        """Hand the work back, to be done again under the same number."""
        work = self._hold(tx)
        if work.trial_id is not None:
            tx.optuna.set_trial_state_values(work.trial_id, TrialState.WAITING)
        self._update(tx, available_at=tx.now + delay, worker=None, started_at=None, crashes=work.crashes + crashed)

    def _hold(self, tx: Transaction) -> Work:
        catalog.study(tx, self.study.id, lock=True)
        work, mine = tables.work, self.claimed
        query = sa.select(work).where(
            work.c.id == mine.id,
            work.c.attempt == mine.attempt,
            work.c.worker == mine.worker,
            work.c.outcome.is_(None),
        )
        if (row := tx.sql.execute(query.with_for_update()).mappings().first()) is None:
            raise LeaseLost
        return Work(**row)

    def _update(self, tx: Transaction, **values: Any) -> None:
        renewed = {"available_at": tx.now + self.seconds} | values
        tx.sql.execute(tables.work.update().where(tables.work.c.id == self.claimed.id).values(renewed))

    def _create_trial(self, tx: Transaction, work: Work, params: Params, sampler_state: dict[str, Any]) -> int:
        space = self.experiment.spec.space
        template = create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions={name: space[name].distribution() for name in params},
            user_attrs=self._attributes(work.details) | {"dataset": self.study.dataset},
            system_attrs=sampler_state,
        )
        trial_id = tx.optuna.create_new_trial(self.study.id, template)
        self._update(tx, trial_id=trial_id)
        return trial_id

    def _annotate(self, tx: Transaction, trial_id: int, details: dict[str, Any]) -> None:
        for key, value in self._attributes(details).items():
            tx.optuna.set_trial_user_attr(trial_id, key, value)

    @staticmethod
    def _attributes(details: dict[str, Any]) -> dict[str, Any]:
        """The details that the dashboard shows."""
        return {key: details[key] for key in ("worker", "device", "backend", "reason") if key in details}

    @staticmethod
    def _extend_curve(tx: Transaction, trial_id: int | None, curve: dict[int, float]) -> None:
        if trial_id is not None:
            for step, value in curve.items():
                tx.optuna.set_trial_intermediate_value(trial_id, step, value)

"""Decide what a study does next, and put it in the queue. Callers hold the study's lock."""

from collections.abc import Sequence

import sqlalchemy as sa
from optuna.trial import TrialState

from moltune.db import catalog, tables
from moltune.db.clock import seconds_spent
from moltune.db.database import Transaction
from moltune.db.records import FITS_PER_BLOCK, Kind, Outcome, StoredExperiment, Study, StudyState, Work
from moltune.problems.base import Metric

# A search gives up when this many trials have failed and none has completed.
HOPELESS_FAILURES = 25


def advance(tx: Transaction, experiment: StoredExperiment, study: Study) -> None:
    rows = catalog.work_of_study(tx, study.id)
    if study.state == StudyState.SEARCHING:
        _advance_search(tx, experiment, study, rows)
    elif all(row.outcome for row in rows):
        fitted = any(row.kind == Kind.FINAL and row.outcome == Outcome.COMPLETE for row in rows)
        _set(tx, study, state=StudyState.DONE if fitted else StudyState.FAILED)


def best_trial(rows: Sequence[Work], metric: Metric) -> Work | None:
    complete = [row for row in rows if row.kind == Kind.TRIAL and row.outcome == Outcome.COMPLETE]
    return min(complete, key=lambda row: (metric.loss(row.value), row.number), default=None)


def _advance_search(tx: Transaction, experiment: StoredExperiment, study: Study, trials: list[Work]) -> None:
    budget = experiment.spec.budget
    best = best_trial(trials, experiment.metric)
    unfinished = [row for row in trials if not row.outcome]
    exhausted = (
        (budget.trials is not None and len(trials) >= budget.trials)
        or (budget.seconds is not None and seconds_spent(trials, tx.now) >= budget.seconds)
        or (best is None and sum(row.outcome == Outcome.FAILED for row in trials) >= HOPELESS_FAILURES)
    )
    if not exhausted:
        # Settings are drawn one at a time, so each draw sees every trial before it.
        if len(unfinished) < budget.parallel_trials and all(row.trial_id is not None for row in unfinished):
            _enqueue(tx, study, Kind.TRIAL, [len(trials)])
    elif unfinished:
        return
    elif best is None:
        _set(tx, study, state=StudyState.FAILED)
    else:
        blocks = range(0, experiment.spec.model.final_fits, FITS_PER_BLOCK)
        _enqueue(tx, study, Kind.FINAL, blocks)
        _set(tx, study, state=StudyState.FITTING if blocks else StudyState.DONE, best_number=best.number)


def _enqueue(tx: Transaction, study: Study, kind: Kind, numbers: Sequence[int]) -> None:
    fresh = {
        "study_id": study.id,
        "kind": kind,
        "available_at": tx.now,
        "attempt": 0,
        "crashes": 0,
        "expiries": 0,
    }
    for number in numbers:
        tx.sql.execute(tables.work.insert().values(number=number, details={}, **fresh))


def _set(tx: Transaction, study: Study, **values: object) -> None:
    tx.sql.execute(tables.studies.update().where(tables.studies.c.id == study.id).values(values))


def suspend(tx: Transaction, experiment_id: int) -> None:
    """Take an experiment's unfinished work out of the queue and away from its workers."""
    catalog.studies(tx, experiment_id, lock=True)
    parked = tables.work.update().where(_unfinished(experiment_id)).values(available_at=None, worker=None)
    for trial_id in tx.sql.scalars(parked.returning(tables.work.c.trial_id)).all():
        if trial_id is not None:
            tx.optuna.set_trial_state_values(trial_id, TrialState.WAITING)
    catalog.update_experiment(tx, experiment_id, cancelled=True)


def resume(tx: Transaction, experiment_id: int) -> None:
    parked = _unfinished(experiment_id) & tables.work.c.available_at.is_(None)
    tx.sql.execute(tables.work.update().where(parked).values(available_at=tx.now))
    catalog.update_experiment(tx, experiment_id, cancelled=False)


def _unfinished(experiment_id: int) -> sa.ColumnElement[bool]:
    return catalog.of_experiments(experiment_id) & tables.work.c.outcome.is_(None)

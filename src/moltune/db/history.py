"""A study's trials, without loading the finished ones twice."""

from functools import lru_cache

import sqlalchemy as sa
from optuna.trial import FrozenTrial, TrialState

from moltune.db import tables
from moltune.db.database import Transaction
from moltune.db.records import StoredExperiment, Study

_BULK_GAIN = 8  # A trial loads this many times faster along with the whole study than on its own.
_UNFINISHED = (TrialState.RUNNING, TrialState.WAITING)


@lru_cache(maxsize=512)
def _finished(database: sa.URL, created_at: float, study_id: int) -> dict[int, FrozenTrial]:
    """`created_at` tells a study from one with the same id in a database that was since made anew."""
    return {}


def trials(tx: Transaction, experiment: StoredExperiment, study: Study) -> list[FrozenTrial]:
    known = _finished(tx.sql.engine.url, experiment.created_at, study.id)
    work = tables.work
    query = sa.select(work.c.number, work.c.trial_id, work.c.outcome).order_by(work.c.number)
    rows = tx.sql.execute(query.where(work.c.study_id == study.id, work.c.trial_id.is_not(None))).all()
    new = [row for row in rows if row.number not in known]
    states = None if _BULK_GAIN * sum(bool(row.outcome) for row in new) > len(rows) else _UNFINISHED
    loaded = {trial.number: trial for trial in tx.optuna.get_all_trials(study.id, deepcopy=False, states=states)}
    loaded |= {row.number: tx.optuna.get_trial(row.trial_id) for row in new if row.number not in loaded}
    known.update({number: trial for number, trial in loaded.items() if trial.state.is_finished()})
    return [loaded.get(row.number) or known[row.number] for row in rows]

"""A study's trials, without loading the finished ones twice."""

from functools import lru_cache

import sqlalchemy as sa
from optuna.trial import FrozenTrial

from moltune.db import tables
from moltune.db.database import Transaction
from moltune.db.records import StoredExperiment, Study

_WORTH_ONE_QUERY = 8  # Beyond this many new trials, loading the whole study is quicker.


@lru_cache(maxsize=512)
def _finished(database: sa.URL, created_at: float, study_id: int) -> dict[int, FrozenTrial]:
    """`created_at` tells a study from one with the same id in a database that was since made anew."""
    return {}


def trials(tx: Transaction, experiment: StoredExperiment, study: Study) -> list[FrozenTrial]:
    known = _finished(tx.sql.engine.url, experiment.created_at, study.id)
    work = tables.work
    query = sa.select(work.c.number, work.c.trial_id).where(work.c.study_id == study.id, work.c.trial_id.is_not(None))
    ids = {row.number: row.trial_id for row in tx.sql.execute(query.order_by(work.c.number))}
    new = [trial_id for number, trial_id in ids.items() if number not in known]
    if len(new) > _WORTH_ONE_QUERY:
        loaded = {trial.number: trial for trial in tx.optuna.get_all_trials(study.id, deepcopy=False)}
    else:
        loaded = {trial.number: trial for trial in map(tx.optuna.get_trial, new)}
    known.update({number: trial for number, trial in loaded.items() if trial.state.is_finished()})
    return [loaded[number] if number in loaded else known[number] for number in ids]

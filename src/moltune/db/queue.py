"""Claim work, and tell the world which workers are alive."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from moltune.db import catalog, schema, tables
from moltune.db.database import Transaction
from moltune.db.lease import Lease
from moltune.db.records import Work


@dataclass
class Scope:
    """The work that a worker will take."""

    experiment_ids: tuple[int, ...] = ()  # none means any
    unable: dict[int, str] = field(default_factory=dict)  # study id -> why this worker cannot run it

    def condition(self) -> sa.ColumnElement[bool]:
        condition = tables.work.c.study_id.not_in(list(self.unable)) if self.unable else sa.true()
        return condition & catalog.of_experiments(*self.experiment_ids) if self.experiment_ids else condition


def claim(tx: Transaction, worker: str, seconds: float, scope: Scope, *, take_over: bool = True) -> Lease | None:
    """The work that has waited longest. An expired lease is just work whose turn has come again."""
    schema.check_revision(tx.sql)
    work = tables.work
    query = sa.select(work).where(work.c.available_at <= tx.now, scope.condition())
    if not take_over:
        query = query.where(work.c.worker.is_(None))
    row = tx.sql.execute(query.order_by(work.c.available_at).limit(1).with_for_update(skip_locked=True)).first()
    if row is None:
        return None
    taken = {
        "worker": worker,
        "available_at": tx.now + seconds,
        "attempt": row.attempt + 1,
        "expiries": row.expiries + (row.worker is not None),
        "started_at": None,
    }
    tx.sql.execute(work.update().where(work.c.id == row.id).values(taken))
    study = catalog.study(tx, row.study_id)
    return Lease(catalog.experiment(tx, study.experiment_id), study, Work(**row._asdict() | taken), seconds)


def has_unfinished(tx: Transaction, scope: Scope) -> bool:
    return bool(tx.sql.scalar(sa.select(sa.exists().where(tables.work.c.available_at.is_not(None), scope.condition()))))


def announce(tx: Transaction, worker: str, device: str, seconds: float) -> None:
    values = {"device": device, "alive_until": tx.now + seconds}
    if not tx.sql.execute(tables.workers.update().where(tables.workers.c.name == worker).values(values)).rowcount:
        tx.sql.execute(tables.workers.insert().values(name=worker, **values))


def retire(tx: Transaction, worker: str) -> None:
    """Remove this worker, and any that died a day ago or more."""
    gone = (tables.workers.c.name == worker) | (tables.workers.c.alive_until < tx.now - 86_400)
    tx.sql.execute(tables.workers.delete().where(gone))


def live_workers(tx: Transaction) -> dict[str, str]:
    """Name -> device."""
    query = sa.select(tables.workers).where(tables.workers.c.alive_until > tx.now).order_by(tables.workers.c.name)
    return {row.name: row.device for row in tx.sql.execute(query)}

"""Read and write experiments, datasets and studies."""

from collections import defaultdict
from typing import Any

import optuna
import sqlalchemy as sa

from moltune.db import tables
from moltune.db.database import Transaction
from moltune.db.records import StoredExperiment, Study, StudyState, Work, study_title
from moltune.errors import MoltuneError, unknown
from moltune.experiment.spec import Experiment
from moltune.problems.base import Metric

_CATALOG_LOCK = 0x6D6F6C02


def lock(tx: Transaction) -> None:
    """Serialise submissions and cancellations. An SQLite writer is alone already."""
    if tx.sql.dialect.name == "postgresql":
        tx.sql.execute(sa.select(sa.func.pg_advisory_xact_lock(_CATALOG_LOCK)))


def experiment_names(tx: Transaction) -> list[str]:
    """Oldest first."""
    return list(tx.sql.scalars(sa.select(tables.experiments.c.name).order_by(tables.experiments.c.id)))


def find_experiment(tx: Transaction, key: str | int) -> StoredExperiment | None:
    column = tables.experiments.c.name if isinstance(key, str) else tables.experiments.c.id
    row = tx.sql.execute(sa.select(tables.experiments).where(column == key)).one_or_none()
    if row is None:
        return None
    spec = Experiment.model_validate(row.spec)
    return StoredExperiment(row.id, spec, Metric(**row.metric), row.datasets, row.cancelled, row.created_at)


def experiment(tx: Transaction, key: str | int) -> StoredExperiment:
    if (found := find_experiment(tx, key)) is None:
        raise MoltuneError(unknown("experiment", str(key), experiment_names(tx)))
    return found


def add_experiment(tx: Transaction, spec: Experiment, metric: Metric) -> StoredExperiment:
    tx.sql.execute(
        tables.experiments.insert().values(
            name=spec.name,
            spec=spec.model_dump(),
            metric=metric._asdict(),
            datasets={},
            cancelled=False,
            created_at=tx.now,
        )
    )
    return experiment(tx, spec.name)


def update_experiment(tx: Transaction, experiment_id: int, **values: Any) -> None:
    tx.sql.execute(tables.experiments.update().where(tables.experiments.c.id == experiment_id).values(values))


def add_dataset(tx: Transaction, sha256: str, content: bytes) -> None:
    if not tx.sql.scalar(sa.select(sa.exists().where(tables.datasets.c.sha256 == sha256))):
        tx.sql.execute(tables.datasets.insert().values(sha256=sha256, content=content))


def dataset_content(tx: Transaction, sha256: str) -> bytes:
    return tx.sql.scalars(sa.select(tables.datasets.c.content).where(tables.datasets.c.sha256 == sha256)).one()


def add_study(tx: Transaction, owner: StoredExperiment, dataset: str, optimizer: str, repeat: int) -> Study:
    name = f"{owner.spec.name} / {study_title(owner.spec, dataset, optimizer, repeat)}"
    try:
        created = optuna.create_study(
            storage=tx.optuna, study_name=name, direction="maximize" if owner.metric.maximize else "minimize"
        )
    except optuna.exceptions.DuplicatedStudyError:
        raise MoltuneError(f"Optuna already has a study named {name!r}. Rename the experiment.") from None
    created.set_metric_names([f"validation {owner.metric.name}"])
    identity = {"dataset": dataset, "optimizer": optimizer, "repeat": repeat}
    for key, value in (identity | {"experiment": owner.spec.name, "model": owner.spec.model.kind}).items():
        created.set_user_attr(key, value)
    row = Study(
        tx.optuna.get_study_id_from_name(name),
        owner.id,
        dataset,
        optimizer,
        repeat,
        StudyState.SEARCHING,
        None,
    )
    tx.sql.execute(tables.studies.insert().values(vars(row)))
    return row


def studies(tx: Transaction, experiment_id: int, *, lock: bool = False) -> list[Study]:
    query = (
        sa.select(tables.studies).where(tables.studies.c.experiment_id == experiment_id).order_by(tables.studies.c.id)
    )
    return [Study(**row) for row in tx.sql.execute(query.with_for_update() if lock else query).mappings()]


def study(tx: Transaction, study_id: int, *, lock: bool = False) -> Study:
    query = sa.select(tables.studies).where(tables.studies.c.id == study_id)
    return Study(**tx.sql.execute(query.with_for_update() if lock else query).mappings().one())


def saved_fits(tx: Transaction, study_id: int) -> list[bytes]:
    query = sa.select(tables.models.c.content).where(tables.models.c.study_id == study_id)
    return list(tx.sql.scalars(query.order_by(tables.models.c.fit)))


def work_of_study(tx: Transaction, study_id: int) -> list[Work]:
    return _work(tx, tables.work.c.study_id == study_id)


def work_by_study(tx: Transaction, experiment_id: int) -> dict[int, list[Work]]:
    grouped = defaultdict(list)
    for row in _work(tx, of_experiments(experiment_id)):
        grouped[row.study_id].append(row)
    return grouped


def of_experiments(*ids: int) -> sa.ColumnElement[bool]:
    """Selects these experiments' rows of the work table."""
    own = sa.select(tables.studies.c.id).where(tables.studies.c.experiment_id.in_(ids))
    return tables.work.c.study_id.in_(own)


def _work(tx: Transaction, where: sa.ColumnElement[bool]) -> list[Work]:
    query = sa.select(tables.work).where(where).order_by(tables.work.c.number)
    return [Work(**row) for row in tx.sql.execute(query).mappings()]

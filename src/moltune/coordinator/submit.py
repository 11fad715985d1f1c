"""Store an experiment and queue its studies, or cancel it."""

import hashlib
from collections.abc import Iterator
from itertools import product
from typing import Any

from moltune.coordinator.plan import Plan
from moltune.db import catalog, schedule
from moltune.db.database import Database
from moltune.db.records import StoredExperiment
from moltune.errors import MoltuneError
from moltune.experiment.spec import DatasetSpec


def submit(database: Database, plan: Plan) -> tuple[StoredExperiment, int]:
    """Return the stored experiment and the number of new studies. Submitting again resumes."""
    spec = plan.experiment
    hashes = {name: hashlib.sha256(dataset.content).hexdigest() for name, dataset in plan.datasets.items()}
    with database.write() as tx:
        catalog.lock(tx)
        stored = catalog.find_experiment(tx, spec.name) or catalog.add_experiment(tx, spec, plan.metric)
        _refuse_changes(stored, plan, hashes)
        new = {name: dataset for name, dataset in plan.datasets.items() if name not in stored.datasets}
        for name, dataset in new.items():
            catalog.add_dataset(tx, hashes[name], dataset.content)
            stored.datasets[name] = {
                "sha256": hashes[name],
                "rows": dataset.rows,
                "notes": list(dataset.notes),
            }
        catalog.update_experiment(tx, stored.id, datasets=stored.datasets)
        identities = list(product(new, range(spec.repeats), spec.labels))
        for name, repeat, label in identities:
            schedule.advance(tx, stored, catalog.add_study(tx, stored, name, label, repeat))
        if stored.cancelled:
            schedule.resume(tx, stored.id)
        return catalog.experiment(tx, stored.id), len(identities)


def cancel(database: Database, name: str) -> None:
    with database.write() as tx:
        catalog.lock(tx)
        schedule.suspend(tx, catalog.experiment(tx, name).id)


def _refuse_changes(stored: StoredExperiment, plan: Plan, hashes: dict[str, str]) -> None:
    # Data counts by its content: the file may move, or be saved in another form.
    ignored: Any = {"datasets": {"__all__": DatasetSpec.model_fields.keys() - {"name"}}}
    spec = plan.experiment
    changes = list(_differences("", stored.spec.model_dump(exclude=ignored), spec.model_dump(exclude=ignored)))
    changes += _differences(".metric", stored.metric.name, plan.metric.name)
    changes += [
        f"the data of {name!r} is different"
        for name, sha256 in hashes.items()
        if name in stored.datasets and stored.datasets[name]["sha256"] != sha256
    ]
    if changes:
        raise MoltuneError(
            f"an experiment named {spec.name!r} is already stored, and this one differs:\n  "
            + "\n  ".join(changes)
            + "\nGive the changed experiment a new name. The stored results are untouched."
        )


def _differences(place: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old, start=1)), dict(enumerate(new, start=1))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{place}.{key}", old.get(key), new.get(key))
    elif old != new:
        yield f"{place[1:]} was {old!r}, is now {new!r}"

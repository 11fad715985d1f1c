"""Commands that train."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from moltune.api import DEFAULT_STORAGE
from moltune.cli.experiments import check_and_submit
from moltune.cli.options import Backend, BackendName, Datasets, Device, Out, Source, Storage
from moltune.cli.results import write_and_print
from moltune.errors import MoltuneError

if TYPE_CHECKING:
    from moltune.db.database import Database
    from moltune.worker.pool import Shift


def run(
    experiment: Source,
    workers: Annotated[int | None, Option(min=1, max=256, help="[default: one for each core]")] = None,
    out: Out = None,
    dataset: Datasets = None,
    device: Device = "auto",
    backend: Backend = BackendName.AUTO,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Submit an experiment, work on it and report. Run it again to resume."""
    from moltune.cli.progress import Progress
    from moltune.worker import pool

    pool.check_compute(device, backend)
    database, stored = check_and_submit(experiment, dataset, storage)
    with Progress(database, stored.spec.name) as progress:
        count = workers or pool.useful_workers(stored)
        shift = pool.work(
            database, count, device, backend.value, experiment_ids=(stored.id,), each_second=progress.update
        )
    stop_if_signalled(shift.signal)
    write_and_print(database, stored.spec.name, out)
    _raise_on_trouble(database, shift, stored.spec.name)


def worker(
    until_done: Annotated[bool, Option("--until-done", help="Exit when no experiment has work left.")] = False,
    workers: Annotated[int, Option(min=1, max=256, help="Each uses one core.")] = 1,
    workers_per_gpu: Annotated[int | None, Option(min=1, max=64, help="Start this many on every GPU instead.")] = None,
    health_file: Annotated[
        Path | None,
        Option(envvar="MOLTUNE_HEALTH_FILE", help="Touched each second while the workers reach the database."),
    ] = None,
    device: Device = "auto",
    backend: Backend = BackendName.AUTO,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Take work from the database until stopped."""
    from moltune.db.database import Database
    from moltune.worker import pool

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log = logging.getLogger("moltune")
    log.setLevel(logging.INFO)
    pool.check_compute(device, backend)
    count = pool.workers_for_gpus(workers_per_gpu) if workers_per_gpu else workers
    database = Database(storage, create=True)
    log.info("Working for %s.", database.name)
    shift = pool.work(database, count, device, backend.value, until_done=until_done, health_file=health_file)
    if not shift.signal:
        _raise_on_trouble(database, shift)


def stop_if_signalled(signal: int | None) -> None:
    if signal:
        print("Stopped. Finished trials are stored; run the same command to resume.")
        raise Exit(128 + signal)


def _raise_on_trouble(database: "Database", shift: "Shift", name: str | None = None) -> None:
    from moltune.coordinator.status import trouble

    undone = [f"work was left undone: {reason}" for reason in shift.unable]
    if problems := undone + trouble(database, name, shift.studies):
        raise MoltuneError("\n".join(problems))

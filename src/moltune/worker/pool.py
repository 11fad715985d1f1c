"""Run several workers in one process, and stop them cleanly on a signal."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from joblib import cpu_count

from moltune.db.database import Database
from moltune.db.queue import Scope
from moltune.db.records import FITS_PER_BLOCK, StoredExperiment
from moltune.errors import MoltuneError
from moltune.problems.base import Compute
from moltune.worker.worker import Worker


@dataclass(frozen=True)
class Shift:
    """How a pool's work ended."""

    signal: int | None
    studies: set[int]
    unable: list[str]


def check_compute(device: str, backend: str) -> None:
    """Refuse a device or backend that cannot run here, before any work is claimed."""
    if device not in ("auto", "cpu") or backend not in ("auto", "fused"):
        from moltune.models.runtime import choose_runtime

        choose_runtime(device, backend)


def useful_workers(experiment: StoredExperiment) -> int:
    """One for each core that we may use, but no more than can be busy at once."""
    spec = experiment.spec
    per_study = max(spec.budget.parallel_trials, math.ceil(spec.model.final_fits / FITS_PER_BLOCK))
    return min(cpu_count(), len(experiment.datasets) * len(spec.optimizers) * spec.repeats * per_study)


def workers_for_gpus(per_gpu: int) -> int:
    from moltune.models.runtime import gpu_count

    if not gpu_count():
        raise MoltuneError("--workers-per-gpu was given, but PyTorch sees no GPU.")
    return per_gpu * gpu_count()


def work(
    database: Database,
    count: int,
    device: str = "auto",
    backend: str = "auto",
    *,
    experiment_ids: tuple[int, ...] = (),
    until_done: bool = True,
    each_second: Callable[[], None] = lambda: None,
    health_file: Path | None = None,
) -> Shift:
    """The threads only wait and talk to the database. Each has a child process that does the training."""
    stop, scope = threading.Event(), Scope(experiment_ids)
    workers = [Worker(database, Compute(device, backend, slot), scope, stop) for slot in range(count)]
    with _stop_on_signal(stop) as received, ThreadPoolExecutor(count) as threads:
        futures = [threads.submit(worker.run, until_done=until_done) for worker in workers]
        try:
            while True:
                done, running = wait(futures, timeout=1, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not running:
                    break
                each_second()
                if health_file and all(time.monotonic() - w.announced < database.lease for w in workers):
                    health_file.touch()
        finally:
            stop.set()
    studies = set().union(*(worker.studies for worker in workers))
    return Shift(next(iter(received), None), studies, sorted(set(scope.unable.values())))


@contextmanager
def _stop_on_signal(stop: threading.Event) -> Iterator[list[int]]:
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

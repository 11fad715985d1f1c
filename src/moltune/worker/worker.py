"""The worker's loop."""

import logging
import os
import socket
import threading
import time
from contextlib import suppress

from moltune.db import queue
from moltune.db.database import Database, DatabaseUnavailable, Transaction
from moltune.db.lease import MAX_CRASHES, MAX_EXPIRIES, Lease, LeaseLost
from moltune.db.records import Outcome, Result
from moltune.problems.base import Compute
from moltune.worker.attempt import Attempt, Interrupted
from moltune.worker.link import Link
from moltune.worker.messages import Crashed, Opened, Postponed, Unable
from moltune.worker.process import ChildProcess

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, database: Database, compute: Compute, scope: queue.Scope, stop: threading.Event) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{compute.slot}"
        self.studies: set[int] = set()  # those it has worked on
        self._compute, self._scope, self._stop = compute, scope, stop
        self._lease_seconds = database.lease
        self._link = Link(database, stop)
        self._child: ChildProcess | None = None
        self._device = compute.device
        self.announced = -float("inf")

    def run(self, *, until_done: bool) -> None:
        try:
            # An outage surfaces only when stopping. The lease then expires by itself.
            with suppress(DatabaseUnavailable):
                self._loop(until_done)
                self._link.write(lambda tx: queue.retire(tx, self.name))
        finally:
            self._drop_child()

    def _loop(self, until_done: bool) -> None:
        idle_since = time.monotonic()
        while not self._stop.is_set():
            if lease := self._link.write(self._claim):
                self.studies.add(lease.study.id)
                try:
                    self._work_on(lease)
                except LeaseLost:
                    log.info("%s was cancelled or taken over.", lease)
                    self._drop_child()
                idle_since = time.monotonic()
            elif until_done and not self._link.read(lambda tx: queue.has_unfinished(tx, self._scope)):
                return
            else:  # Ask often while work has just been flowing, and less as it stays away.
                self._stop.wait(min(0.01 + (time.monotonic() - idle_since) / 10, 1.0, self._lease_seconds / 4))

    def _claim(self, tx: Transaction) -> Lease | None:
        lease = queue.claim(tx, self.name, self._lease_seconds, self._scope, take_over=self._link.is_settled)
        self._announce(tx)
        return lease

    def _announce(self, tx: Transaction) -> None:
        if time.monotonic() - self.announced > self._lease_seconds / 4:
            queue.announce(tx, self.name, self._device, self._lease_seconds)
            self.announced = time.monotonic()

    def _work_on(self, lease: Lease) -> None:
        if lease.claimed.expiries >= MAX_EXPIRIES:
            reason = f"its worker went silent {MAX_EXPIRIES} times; the machine may be running out of memory"
            self._record(lease, Result.failure(reason, 0.0), {})
            return
        if self._child is None or not self._child.is_alive:
            self._child = ChildProcess()
        attempt = Attempt(lease, self._link, self._child, self._stop, self._announce)
        try:
            ready = attempt.get_ready(self._compute)
            answer = attempt.run(self._noted(ready)) if isinstance(ready, Opened) else ready
            if isinstance(answer, Crashed) and self._stop.wait(0.2):
                raise Interrupted  # Slurm and systemd signal the child along with us.
        except Interrupted:
            self._drop_child()
            self._link.write(lease.release)
            return
        if isinstance(answer, Unable):
            log.error("This worker cannot run %s: %s", lease, answer.reason)
            self._scope.unable[lease.study.id] = answer.reason
            self._link.write(lease.release)
        elif isinstance(answer, Postponed):
            self._link.write(lambda tx: lease.release(tx, delay=0.5))
        elif isinstance(answer, Result):
            self._record(lease, answer, attempt.unsaved_curve)
        elif lease.claimed.crashes + 1 < MAX_CRASHES:
            log.warning("%s: %s. It will be tried again.", lease, answer.reason)
            self._drop_child()
            self._link.write(lambda tx: lease.release(tx, crashed=True))
        else:
            self._drop_child()
            self._record(lease, Result.failure(f"{answer.reason} ({MAX_CRASHES} attempts)", attempt.seconds), {})

    def _noted(self, opened: Opened) -> Opened:
        environment = opened.environment
        if (device := f"{environment.device} ({environment.backend})") != self._device:
            self._device, self.announced = device, -float("inf")
            if environment.notice:
                log.warning(environment.notice)
        return opened

    def _record(self, lease: Lease, result: Result, curve: dict[int, float]) -> None:
        self._link.write(lambda tx: lease.finish(tx, result, curve))
        if result.outcome == Outcome.FAILED:
            log.warning("%s failed: %s", lease, result.details["reason"])
        else:
            value = "" if result.value is None else f", {lease.experiment.metric.name} {result.value:.4f}"
            log.info("%s: %s in %.1f s%s", lease, result.outcome, result.seconds, value)

    def _drop_child(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None

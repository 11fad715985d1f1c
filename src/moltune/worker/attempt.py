"""One attempt at one piece of work: feed the child, keep the lease, record what comes back."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import asdict

from moltune.db import catalog, history
from moltune.db.database import Transaction
from moltune.db.lease import Lease
from moltune.db.records import Kind, Result
from moltune.problems.base import Compute
from moltune.worker.link import Link
from moltune.worker.messages import (
    Crashed,
    Open,
    Opened,
    Postponed,
    Reported,
    RunFinalFits,
    RunTrial,
    Sampled,
    Task,
    Unable,
)
from moltune.worker.process import ChildProcess

_TICK = 0.05  # how soon a stop is noticed


class Interrupted(Exception):
    """The worker is stopping."""


class Attempt:
    def __init__(
        self,
        lease: Lease,
        link: Link,
        child: ChildProcess,
        stop: threading.Event,
        announce: Callable[[Transaction], None],
    ) -> None:
        self._lease, self._link, self._child, self._stop, self._announce = lease, link, child, stop, announce
        self._spec, self._study = lease.experiment.spec, lease.study
        self._sha256 = lease.experiment.datasets[lease.study.dataset]["sha256"]
        self._key = hashlib.sha256((self._sha256 + self._spec.model.model_dump_json()).encode()).hexdigest()
        self._renew_every = min(2.0, lease.seconds / 4)
        self._renewed = self._started = time.monotonic()
        self._deadline: float | None = None
        self.unsaved_curve: dict[int, float] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def get_ready(self, compute: Compute) -> Opened | Unable | Crashed:
        needs = self._key, self._spec.optimizer(self._study.optimizer).name + self._spec.pruner.name
        if needs not in self._child.opened:
            content = self._link.read(lambda tx: catalog.dataset_content(tx, self._sha256))
            self._child.send(Open(self._key, self._spec, self._study.optimizer, content, compute))
            answer = self._listen()
            if isinstance(answer, Unable | Crashed):
                return answer
            assert isinstance(answer, Opened)
            self._child.opened[needs] = answer
        return self._child.opened[needs]

    def run(self, opened: Opened) -> Result | Crashed | Postponed:
        lease, spec, study, work = self._lease, self._spec, self._study, self._lease.claimed
        trials = self._link.read(lambda tx: history.trials(tx, lease.experiment, study))
        details = asdict(opened.environment) | {"worker": work.worker, "versions": opened.versions}
        del details["notice"]
        seconds_left = self._link.write(lambda tx: lease.begin(tx, details))
        self._renewed = self._started = time.monotonic()
        common = (
            self._key,
            spec,
            spec.study_seed(study.dataset, study.optimizer, study.repeat),
            spec.split_seed(study.dataset, study.repeat),
        )
        task: Task
        if work.kind == Kind.TRIAL:
            task = RunTrial(*common, study.optimizer, lease.experiment.metric, work.number, trials, seconds_left)
        else:
            assert study.best_number is not None
            # One ensemble for each optimiser and dataset: more would fill the database for nothing.
            keep_models = study.repeat == work.number == 0
            task = RunFinalFits(*common, trials[study.best_number].params, work.fits(spec), keep_models)
        self._child.send(task)
        answer = self._listen()
        assert isinstance(answer, Result | Crashed | Postponed)
        return answer

    def _listen(self) -> object:
        """Record the child's progress until it gives its answer."""
        while not self._stop.is_set():
            message = self._child.receive(_TICK)
            if isinstance(message, Reported):
                self.unsaved_curve[message.step] = message.value
            elif isinstance(message, Sampled):
                self._store(message)
            elif message is not None:
                return message
            elif self._deadline is not None and time.monotonic() > self._deadline:
                self._child.kill()
                return Result.failure(
                    f"passed the limit of {self._spec.budget.trial_seconds:g} s a trial", self.seconds
                )
            if time.monotonic() - self._renewed > self._renew_every:
                self._link.write(self._renew)
                self.unsaved_curve.clear()
                self._renewed = time.monotonic()
        raise Interrupted

    def _store(self, sampled: Sampled) -> None:
        if (limit := self._spec.budget.trial_seconds) is not None:
            self._deadline = time.monotonic() + limit
        self._link.write(
            lambda tx: self._lease.store_setting(tx, sampled.params, sampled.sampler_state, sampled.seconds)
        )

    def _renew(self, tx: Transaction) -> None:
        self._lease.renew(tx, self.unsaved_curve)
        self._announce(tx)

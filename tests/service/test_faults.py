"""No fault changes a result."""

import itertools
import random
import signal
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from moltune.worker.pool import work
from tests.support import assert_same_results, studies, submitted, toy, wait_for, work_rows

LEASE = 2
SABOTEUR = str(Path(__file__).with_name("saboteur.py"))
ZONES = ["UTC", "Pacific/Kiritimati", "America/Los_Angeles", "Asia/Kathmandu"]


class Chaos:
    """Each public method starts a worker and does it one harm. It returns False if the work ran out first."""

    def __init__(self, start, postgres, url, rng):
        self._start, self._postgres, self._url, self._rng = start, postgres, url, rng
        self.database = self.name = None

    def worker(self, env=None, **options):
        zone = self._rng.choice(ZONES)
        env = {"MOLTUNE_LEASE_SECONDS": str(LEASE), "TZ": zone, "PGTZ": zone} | (env or {})
        return self._start("worker", "--until-done", "--storage", self._url, env=env, **options)

    def _held_by(self, worker):
        return [
            row
            for row in work_rows(self.database, self.name)
            if f"-{worker.pid}-" in (row.worker or "") and row.started_at and not row.outcome
        ]

    def _while_busy(self, harm):
        worker = self.worker()
        wait_for(lambda: worker.poll() is not None or self._held_by(worker))
        time.sleep(self._rng.uniform(0, 0.4))
        if worker.poll() is not None:
            return False
        harm(worker)
        worker.kill()
        return True

    def _outstay_lease(self, worker):
        time.sleep(1.5 * LEASE)
        worker.send_signal(signal.SIGCONT)
        time.sleep(1)  # It now tries to go on with work that is no longer its own.

    def _saboteur(self, name):
        return self.worker(launcher=(SABOTEUR, name, str(self._rng.randint(1, 400))))

    def kill(self):
        return self._while_busy(lambda worker: worker.kill())

    def terminate(self):
        return self._while_busy(lambda worker: (worker.terminate(), worker.wait()))

    def pause(self):
        return self._while_busy(lambda worker: (worker.send_signal(signal.SIGSTOP), self._outstay_lease(worker)))

    def crash_database(self):
        return self._while_busy(lambda worker: (self._postgres.crash(), self._postgres.start(), time.sleep(1)))

    def kill_training(self):
        def harm(worker):
            for child in psutil.Process(worker.pid).children():
                child.kill()
            time.sleep(0.6)

        # A third crash fails a trial, by design.
        spared = any(row.crashes and not row.outcome for row in work_rows(self.database, self.name))
        return not spared and self._while_busy(harm)

    def kill_in_transaction(self):
        return self._saboteur("SIGKILL").wait() == -signal.SIGKILL

    def pause_in_transaction(self):
        worker = self._saboteur("SIGSTOP")
        wait_for(lambda: worker.poll() is not None or psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
        if worker.poll() is not None:
            return False
        self._outstay_lease(worker)
        worker.kill()
        return True

    def kill_between_suggestions(self):
        return self.worker({"TOY_KILL_AT_SUGGEST": str(self._rng.choice([2, 4]))}).wait() == -signal.SIGKILL


FAULTS = [name for name in vars(Chaos) if not name.startswith("_") and name != "worker"]


@pytest.mark.parametrize("each", [1, pytest.param(14, marks=pytest.mark.long_faults)], ids=["short", "long"])
def test_results_equal_an_undisturbed_run(each, start, postgres, postgres_url, sqlite_url):
    rng = random.Random(each)
    chaos = Chaos(start, postgres, postgres_url, rng)
    pending, done, losses = rng.sample(FAULTS * each, len(FAULTS) * each), Counter(), 0
    for number in itertools.count():
        if not pending:
            break
        settings = {
            "name": f"round-{number}",
            "seed": number,
            "budget": {"trials": 25},
            "repeats": min(each, 2),
        }
        chaos.name = settings["name"]
        chaos.database = submitted(postgres_url, toy(model={"step_seconds": 0.1}, **settings))
        survivor = chaos.worker()
        while pending and survivor.poll() is None:
            fault = pending.pop(0)
            if getattr(chaos, fault)():
                done[fault] += 1
            else:
                pending.append(fault)
        survivor.finish()

        calm = submitted(sqlite_url, toy(**settings))
        work(calm, 1)
        assert_same_results(chaos.database, calm, chaos.name)
        assert {(s.state, s.trials, s.final_fits) for s in studies(chaos.database, chaos.name)} == {("done", 25, 7)}
        losses += sum(row.attempt - 1 for row in work_rows(chaos.database, chaos.name))
    print(f"{done.total()} faults in {number} experiments cost {losses} attempts: {dict(done)}")
    assert losses >= each

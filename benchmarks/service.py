"""Measure the service on a throwaway PostgreSQL: python -m benchmarks.service {throughput,claims,overhead}"""

import argparse
import os
import statistics
import subprocess
import sys
import time

import sqlalchemy as sa

from moltune.coordinator.status import status
from moltune.db import queue
from moltune.experiment.load import load_experiment
from tests.postgres import Postgres
from tests.support import PLUGIN, submitted, toy, work_rows

WORKERS = 16
TRIAL_SECONDS = 2.0


def start_worker(url, *options):
    command = [sys.executable, "-m", "moltune", "worker", "--storage", url, *options]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(PLUGIN)}, stderr=subprocess.DEVNULL)


def throughput(server):
    """Sixteen worker processes, timed once all have started, on many studies and on one."""
    url = server.new_database()
    model = {"step_seconds": TRIAL_SECONDS / 4, "final_fits": 0}
    common = {"model": model, "pruner": "none"}
    # A first experiment makes every worker start its child and import its samplers.
    database = submitted(url, toy(name="warm", repeats=WORKERS, budget={"trials": 2}, optimizers=["random"], **common))
    workers = [start_worker(url) for _ in range(WORKERS)]
    try:
        while len(status(database).workers) < WORKERS:
            time.sleep(1)
        _run(
            database,
            url,
            toy(name="all", repeats=WORKERS, budget={"trials": 2}, optimizers=["tpe"], **common),
        )
        for experiment in [
            toy(name="16 studies", repeats=WORKERS, budget={"trials": 15}, optimizers=["tpe"], **common),
            toy(
                name="1 study",
                budget={"trials": 15 * WORKERS, "parallel_trials": WORKERS},
                optimizers=["tpe"],
                **common,
            ),
        ]:
            seconds, connections = _run(database, url, experiment)
            share = 15 * TRIAL_SECONDS / seconds
            print(
                f"{experiment.name}: {share:.1%} of ideal throughput, {connections / WORKERS:.2f} connections a worker"
            )
    finally:
        for worker in workers:
            worker.terminate()
            worker.wait()


def _run(database, url, experiment):
    submitted(url, experiment).close()
    connections, unfinished = 0, True
    while unfinished:
        time.sleep(0.5)
        with database.read() as tx:
            others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE application_name = 'moltune'"
            connections = max(connections, tx.sql.scalar(sa.text(others)))
            unfinished = queue.has_unfinished(tx, queue.Scope())
    rows = work_rows(database, experiment.name)
    return max(row.started_at + row.seconds for row in rows) - min(row.started_at for row in rows), connections


def claims(server):
    """The whole claim transaction, with every study waiting for a worker. The two sizes take turns."""
    sizes = {n: submitted(server.new_database(), toy(repeats=n, optimizers=["random"])) for n in (10, 1000)}
    seconds = {n: [] for n in sizes}
    for _ in range(300):
        for n, database in sizes.items():
            started = time.perf_counter()
            with database.write() as tx:
                lease = queue.claim(tx, "benchmark", 60, queue.Scope())
            seconds[n].append(time.perf_counter() - started)
            with database.write() as tx:
                lease.release(tx)
    few, many = (1000 * statistics.median(times) for times in seconds.values())
    print(f"a claim: {few:.2f} ms with 10 studies, {many:.2f} ms with 1,000 ({many / few:.2f}x)")


def overhead(server):
    """One worker's whole life on the demo, against the part of it spent training."""
    url = server.new_database()
    database = submitted(url, load_experiment("demo"))
    started = time.monotonic()
    if start_worker(url, "--until-done").wait():
        sys.exit("the worker failed")
    life = time.monotonic() - started
    rows = work_rows(database, "demo")
    training = sum(row.details.get("training_seconds", row.seconds) for row in rows)
    sampling = sum(row.details.get("sampling_seconds", 0) for row in rows)
    print(
        f"{rows[0].details['backend']}: {life:.0f} s in all, {1 - training / life:.1%} not training "
        f"({sampling:.1f} s sampling, {life - training - sampling:.1f} s start-up and storage)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["throughput", "claims", "overhead"])
    wanted = parser.parse_args().what
    sys.path.insert(0, str(PLUGIN))
    with Postgres(durable=True) as postgres:
        for name in wanted:
            globals()[name](postgres)

"""Real worker processes on real databases."""

import json
import signal

import pandas as pd
import psutil
import pytest
import sqlalchemy as sa
from optuna.trial import TrialState

from moltune.coordinator.plan import make_plan
from moltune.coordinator.status import status
from moltune.coordinator.submit import cancel, submit
from moltune.db.database import Database
from moltune.db.lease import MAX_CRASHES
from moltune.db.schedule import HOPELESS_FAILURES
from moltune.experiment.load import load_experiment
from moltune.report.results import load_results
from moltune.worker.pool import work
from tests.postgres import PASSWORD
from tests.support import (
    FREESOLV,
    assert_same_results,
    optuna_trials,
    studies,
    submitted,
    toy,
    wait_for,
    work_rows,
)

MOLECULES = """
name = "small"
datasets = [{ name = "mine", path = "mine.csv" }]
budget = { trials = 7 }
model = { epochs = 2, report_every = 1, fits_per_trial = 2, final_fits = 6 }
space = { filters = { low = 8, high = 32, step = 8 }, dense_units = 16 }
"""
SLOW = toy(model={"step_seconds": 60.0}, optimizers=["random"])


def has_running_trial(database):
    return any(trial.state == TrialState.RUNNING for trial in optuna_trials(database))


def test_workers_on_postgres_give_what_run_gives_on_sqlite(start, tmp_path, postgres_url, sqlite_url):
    pd.read_csv(FREESOLV).head(80).to_csv(tmp_path / "mine.csv", index=False)
    (tmp_path / "small.toml").write_text(MOLECULES)
    cluster = submitted(postgres_url, load_experiment(tmp_path / "small.toml"))
    printed = start("run", "small.toml", "--workers", 1).finish()
    (tmp_path / "mine.csv").unlink()  # Workers need only the URL.
    logs = [w.finish() for w in [start("worker", "--until-done", env={"MOLTUNE_STORAGE": postgres_url}) for _ in "ab"]]

    assert_same_results(cluster, Database(sqlite_url), "small")
    assert [(s.trials, s.final_fits) for s in studies(cluster, "small")] == [(7, 6)] * 3
    assert len({row.worker for row in work_rows(cluster, "small")}) == 2
    assert PASSWORD not in "".join(logs)
    assert "Welch t-tests" in printed
    assert "mine / tpe: done, trials 7/7" in printed
    assert len(pd.read_csv(tmp_path / "reports/small/ttests.csv").dropna(subset="p")) == 9


def test_parallel_trials_spend_exactly_the_budget(storage):
    experiment = toy(model={"step_seconds": 0.1}, optimizers=["tpe"], budget={"trials": 20, "parallel_trials": 3})
    database = submitted(storage, experiment)
    work(database, 4)
    assert [trial.number for trial in optuna_trials(database)] == list(range(20))
    spans = [(row.started_at, row.started_at + row.seconds) for row in work_rows(database) if row.kind == "trial"]
    assert 2 <= max(sum(a <= start < b for a, b in spans) for start, _ in spans) <= 3
    assert len({trial.params["x"] for trial in optuna_trials(database)}) == 20


def test_every_study_gets_its_seconds_from_one_worker(storage):
    step, limit = 0.1, 1.3
    database = submitted(storage, toy(model={"step_seconds": step}, budget={"seconds": limit}, pruner="none"))
    work(database, 1)
    trials = optuna_trials(database)
    for search in load_results(database, "toy").searches:
        *earlier, last = search.trials.itertuples()
        assert search.seconds >= limit
        assert all(trial.outcome == "complete" for trial in earlier)
        assert search.best_value == min(trial.value for trial in earlier)
        if last.outcome == "out of time":
            # It stopped at the first report past the limit: the one before was still inside.
            own = next(t for t in trials if t.value == last.value)
            assert search.seconds - last.seconds + (own.last_step - 1) * step <= limit
    assert any(row.outcome == "out of time" for row in work_rows(database))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_hands_work_back_without_waiting_for_the_lease(number, start, postgres_url):
    database = submitted(postgres_url, SLOW)
    worker = start("worker", "--storage", postgres_url, env={"MOLTUNE_LEASE_SECONDS": "3600"})
    wait_for(lambda: has_running_trial(database))
    (seen,) = json.loads(start("status", "--json", "--storage", postgres_url).finish())["workers"]
    assert seen["doing"] == "toy / bowl / random, trial 0"
    worker.send_signal(number)
    worker.finish()
    (row,) = work_rows(database)
    assert (row.worker, row.crashes, row.expiries, row.outcome) == (None, 0, 0, None)
    assert [trial.state for trial in optuna_trials(database)] == [TrialState.WAITING]
    assert status(database).workers == []


def test_training_dies_with_its_worker(start, sqlite_url):
    database = submitted(sqlite_url, SLOW)
    worker = start("worker", env={"OMP_NUM_THREADS": "8"})
    wait_for(lambda: has_running_trial(database))
    (child,) = psutil.Process(worker.pid).children()
    assert child.environ()["OMP_NUM_THREADS"] == "1"
    worker.kill()
    assert wait_for(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE, 30)


def test_ctrl_c_then_run_again_resumes(start, tmp_path, sqlite_url):
    (tmp_path / "toy.toml").write_text(
        'name = "toy"\ndatasets = ["bowl"]\nbudget.trials = 12\n'
        'model = { kind = "toy", final_fits = 7, step_seconds = 0.04 }'
    )
    database = submitted(sqlite_url, load_experiment(tmp_path / "toy.toml"))
    first = start("run", "toy.toml", "--workers", 1)
    wait_for(lambda: studies(database)[0].trials >= 2)
    first.send_signal(signal.SIGINT)
    assert "run the same command to resume" in first.finish(130)
    kept = [row for row in work_rows(database) if row.outcome]
    assert "Resuming toy" in start("run", "toy.toml").finish()
    assert all(row in work_rows(database) for row in kept)
    calm = submitted(f"{sqlite_url}-calm", toy())
    work(calm, 1)
    assert_same_results(database, calm)


def test_cancel_stops_running_work_and_submit_resumes_it(start, storage):
    database = submitted(storage, SLOW)
    worker = start("worker", "--until-done", "--storage", storage)
    wait_for(lambda: has_running_trial(database))
    cancel(database, "toy")
    assert "cancelled" in worker.finish()
    (before,) = optuna_trials(database)
    assert (before.state, studies(database)[0].state) == (TrialState.WAITING, "cancelled")
    submit(database, make_plan(SLOW))
    start("worker", "--storage", storage)
    wait_for(lambda: has_running_trial(database))
    assert [trial.params for trial in optuna_trials(database)] == [before.params]


def test_failures_are_recorded_and_spare_other_studies(start, sqlite_url):
    names = ["raises", "segfaults", "out-of-memory", "bowl"]
    database = submitted(sqlite_url, toy(datasets=names, optimizers=["random"], budget={"trials": 1}))
    log = start("worker", "--until-done").finish(1)
    assert [study.state for study in studies(database)] == ["failed", "failed", "failed", "done"]
    assert "raises / random failed: ValueError: no such luck" in log
    assert "killed by SIGSEGV" in start("status").finish()
    reasons = [trial.user_attrs.get("reason", "") for trial in optuna_trials(database)]
    assert "MemoryError" in reasons[2]
    assert [row.attempt for row in work_rows(database) if row.kind == "trial"] == [
        1,
        MAX_CRASHES,
        MAX_CRASHES,
        1,
    ]


def test_a_search_that_only_fails_gives_up(sqlite_url):
    database = submitted(sqlite_url, toy(optimizers=["broken"], budget={"seconds": 3600}))
    work(database, 1)
    (study,) = studies(database)
    assert (study.state, study.failures) == ("failed", {"RuntimeError: cannot sample": HOPELESS_FAILURES})


@pytest.mark.parametrize(("dataset", "reason"), [("diverges", "diverged"), ("hangs", "limit of 1 s")])
def test_a_bad_setting_spends_budget_once_and_cannot_win(dataset, reason, sqlite_url):
    experiment = toy(datasets=[dataset], optimizers=["random"], budget={"trials": 5, "trial_seconds": 1})
    database = submitted(sqlite_url, experiment)
    work(database, 1)
    (search,) = load_results(database, "toy").searches
    bad = search.trials[search.trials["x"] > 0]
    assert len(search.trials) == 5
    assert set(bad["state"]) == {"FAIL"}
    assert all(reason in text for text in bad["reason"])
    assert search.best_setting["x"] <= 0
    assert {row.attempt for row in work_rows(database)} == {1}


def test_a_worker_that_lacks_something_leaves_the_work_to_others(start, sqlite_url):
    database = submitted(sqlite_url, toy())
    assert "lacks the toy" in start("worker", "--until-done", env={"TOY_UNABLE": "1"}).finish(1)
    assert optuna_trials(database) == []
    work(database, 1)
    assert {(study.state, study.failed) for study in studies(database)} == {("done", 0)}


def test_a_worker_stops_when_the_schema_gets_ahead_of_it(start, postgres_url):
    database = Database(postgres_url, create=True)
    running = start("worker", "--storage", postgres_url)
    wait_for(lambda: status(database).workers)
    with database.write() as tx:
        tx.sql.execute(sa.text("UPDATE moltune_version SET version_num = '999'"))
    for worker in (running, start("worker", "--storage", postgres_url)):
        assert "Upgrade moltune" in worker.finish(1)


def test_cuda_without_a_gpu_is_a_clear_error(start, tmp_path):
    log = start("run", "demo", "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}).finish(1)
    assert "cannot use device 'cuda'" in log
    assert not (tmp_path / "moltune.db").exists()

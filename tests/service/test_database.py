import subprocess
import sys
import time

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from moltune.db import queue, schema, tables
from moltune.db.clock import elapsed_at_finish, seconds_spent
from moltune.db.database import Database, DatabaseUnavailable
from moltune.db.lease import MAX_EXPIRIES, LeaseLost
from moltune.db.records import Outcome, Result, Work
from moltune.db.url import parse_url, shown
from moltune.errors import MoltuneError
from moltune.worker.pool import work
from tests.postgres import PASSWORD, free_port
from tests.support import optuna_trials, studies, submitted, toy, work_rows

ONE_TRIAL = toy(optimizers=["random"], budget={"trials": 1})
SETTING = {"x": 0.0, "rate": 0.0003, "width": 8}
OPEN_ON_CUE = """
import sys, alembic.command
from moltune.db.database import Database
print("ready", flush=True)
sys.stdin.readline()
Database(sys.argv[1], create=True)
"""


def claim(database, worker, seconds):
    with database.write() as tx:
        return queue.claim(tx, worker, seconds, queue.Scope())


def test_eight_processes_can_create_the_database_at_once(storage):
    command = [sys.executable, "-c", OPEN_ON_CUE, storage]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 8


def test_migrations_give_the_declared_schema(storage):
    options = {
        "version_table": schema.VERSION_TABLE,
        "include_name": lambda name, kind, _: kind != "table" or name.startswith("moltune_"),
    }
    with Database(storage, create=True).read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.sql, opts=options), tables.metadata) == []
        assert schema.revision(tx.sql) == schema.REVISION


def test_optunas_writes_roll_back_with_ours(storage):
    database = submitted(storage, ONE_TRIAL)
    lease = claim(database, "a", 60)
    with pytest.raises(KeyboardInterrupt), database.write() as tx:
        lease.store_setting(tx, SETTING, {}, 0.0)
        assert len(tx.optuna.get_all_trials(lease.study.id)) == 1
        raise KeyboardInterrupt
    assert optuna_trials(database) == []
    assert work_rows(database)[0].trial_id is None


def test_a_late_worker_is_fenced_off(storage):
    database = submitted(storage, ONE_TRIAL)
    late = claim(database, "same-name", -1)
    current = claim(database, "same-name", 60)
    assert claim(database, "third", 60) is None
    result = Result(Outcome.COMPLETE, 1.0, 0.5)
    steps = [
        lambda tx: late.begin(tx, {}),
        lambda tx: late.store_setting(tx, SETTING, {}, 0.0),
        lambda tx: late.renew(tx, {1: 1.0}),
        lambda tx: late.finish(tx, result, {}),
        late.release,
    ]
    for step in steps:
        with pytest.raises(LeaseLost), database.write() as tx:
            step(tx)
    for _ in range(2):  # as after a commit whose answer was lost
        with database.write() as tx:
            current.store_setting(tx, SETTING, {}, 0.0)
    assert [trial.params for trial in optuna_trials(database)] == [SETTING]


def test_a_writer_that_pauses_is_evicted_and_writes_nothing(postgres_url, monkeypatch):
    monkeypatch.setenv("MOLTUNE_LEASE_SECONDS", "2")
    database = submitted(postgres_url, ONE_TRIAL)
    lease = claim(database, "a", 60)
    with pytest.raises(DatabaseUnavailable) as caught, database.write() as tx:
        lease.renew(tx, {})
        time.sleep(1.5)
        tx.optuna.create_new_trial(lease.study.id)
    assert "max length" not in str(caught.value)
    assert optuna_trials(database) == []


def test_work_that_keeps_losing_its_worker_fails_in_the_end(sqlite_url):
    database = submitted(sqlite_url, ONE_TRIAL)
    for _ in range(MAX_EXPIRIES):
        claim(database, "doomed", -1)
    work(database, 1)
    assert "went silent" in next(iter(studies(database)[0].failures))


def test_the_clock_counts_overlap_once_and_neither_queueing_nor_lost_attempts():
    def trial(number, start, seconds, lease_end=None):
        outcome = "complete" if seconds else None
        return Work(number, 1, "trial", number, 1, lease_end, "w", 1, 0, 0, start, seconds, outcome, None, {})

    rows = [trial(0, 100, 10), trial(1, 105, 2), trial(2, 108, 4), trial(3, 200, 5), trial(4, 300, None, 330)]
    assert elapsed_at_finish(rows, 400) == {0: 10, 1: 7, 2: 12, 3: 17}
    assert seconds_spent(rows, 320) == 37


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:{password}@127.0.0.1:{port}/db",
        "postgresql://me@127.0.0.1:{port}/db?password={password}",
        "postgresql://me:x@{password}@127.0.0.1:{port}/db",
        "postgresql:/me:{password}@127.0.0.1:{port}/db",
        "postgresql://me:{password}/db",
        "host=127.0.0.1 port={port} password={password}",
    ],
)
def test_no_error_shows_the_password(form):
    with pytest.raises(MoltuneError) as caught:
        Database(form.format(password=PASSWORD, port=free_port()))
    assert PASSWORD not in str(caught.value)


def test_a_password_can_come_from_a_file(postgres_url, tmp_path, monkeypatch):
    bare = postgres_url.replace(f":{PASSWORD}", "")
    with pytest.raises(DatabaseUnavailable, match="password"):
        Database(bare, create=True)
    (tmp_path / "secret").write_text(PASSWORD + "\n")
    monkeypatch.setenv("MOLTUNE_PASSWORD_FILE", str(tmp_path / "secret"))
    assert Database(bare, create=True).name == bare == shown(parse_url(postgres_url))


def test_reading_a_database_that_is_not_there_creates_none(sqlite_url, tmp_path):
    with pytest.raises(MoltuneError, match="no database at"):
        Database(sqlite_url)
    assert list(tmp_path.iterdir()) == []


def test_the_dashboards_storage_cannot_write(storage):
    database = submitted(storage, ONE_TRIAL)
    reader = database.read_only_optuna()
    (study,) = reader.get_all_studies()
    with pytest.raises(Exception, match="during the commit"):
        reader.delete_study(reader.get_study_id_from_name(study.study_name))
    with database.read() as tx:
        assert tx.sql.scalar(sa.text("SELECT count(*) FROM studies")) == 1

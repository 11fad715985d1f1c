"""The compose stack, on whichever Docker engine is reachable, under a project name and ports of its own."""

import json
import os
import shutil
import subprocess
from contextlib import suppress

import pandas as pd
import psycopg2
import pytest
import requests

from tests.postgres import free_port
from tests.support import ROOT, wait_for

pytestmark = pytest.mark.stack

EXPERIMENT = """
name = "stack"
datasets = ["freesolv"]
budget = { trials = 12 }
model = { epochs = 10, fits_per_trial = 1, final_fits = 6 }
space = { filters = { low = 16, high = 64, step = 16 }, dense_units = 32 }
"""
PUBLISH = ("-f", "docker-compose.yml", "-f", "db/publish.yml")


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(("MOLTUNE_", "COMPOSE_"))} | {
            "COMPOSE_PROJECT_NAME": "moltune-stack-test",
            "EXPERIMENT": "stack.toml",
            "MOLTUNE_LEASE_SECONDS": "8",
            "DASHBOARD_PORT": str(free_port()),
            "DB_ADDRESS": "127.0.0.1",
            "DB_PORT": str(free_port()),
        }

    def run(self, *command, check=True, **options):
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, **options)
        assert not check or done.returncode == 0, done.stderr.decode()[-3000:]
        return done

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options)

    def sql(self, query, user="moltune", **options):
        return self.compose("exec", "-T", "db", "psql", "-U", user, "moltune", "-Atc", query, **options)

    def finished_work(self):
        return int(self.sql("SELECT count(outcome) FROM moltune_work", check=False).stdout or 0)

    def status(self):
        return json.loads(self.compose("run", "--rm", "-T", "coordinator", "status", "--json").stdout)


@pytest.fixture
def stack(tmp_path):
    folder = tmp_path / "checkout"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".venv", ".git", ".env", ".*_cache", "reports", "*.db*")
    )
    (folder / "stack.toml").write_text(EXPERIMENT)
    stack = Stack(folder)
    stack.compose("down", "--volumes")
    yield stack
    print(stack.compose("logs", "--tail", "20", check=False).stdout.decode())
    stack.compose("down", "--volumes")


def test_from_up_to_report_through_faults(stack):
    stack.compose("up", "--build", "--detach", "--scale", "worker=3")
    wait_for(lambda: stack.finished_work() >= 3)
    stack.run("docker", "kill", stack.compose("ps", "--quiet", "worker").stdout.split()[0])
    stack.compose("restart", "--no-deps", "db")
    at_restart = wait_for(stack.finished_work)
    wait_for(lambda: stack.finished_work() > at_restart)
    stack.compose("down")
    stack.compose("up", "--detach")
    assert at_restart < 42, "the faults came too late to prove anything"
    wait_for(lambda: stack.finished_work() == 42, 600)
    (experiment,) = stack.status()["experiments"]
    assert [(s["state"], s["trials"], s["failed"], s["final_fits"]) for s in experiment["studies"]] == [
        ("done", 12, 0, 6)
    ] * 3

    def health():
        return stack.compose("ps", "--format", "{{.Health}}").stdout.split()

    wait_for(lambda: health() == [b"healthy"] * 4)
    api, browser = f"http://127.0.0.1:{stack.env['DASHBOARD_PORT']}/api/studies", requests.Session()
    browser.trust_env = False
    assert browser.delete(f"{api}/1").status_code == 405
    names = [study["study_name"] for study in browser.get(api).json()["study_summaries"]]
    assert names == [f"stack / freesolv / {name}" for name in ("random", "tpe", "cmaes")]
    assert b"permission denied" in stack.sql("DELETE FROM trial_values", "moltune_reader", check=False).stderr

    assert b"Welch t-tests" in stack.run("make", "report").stdout
    ttests = stack.folder / "reports/stack/ttests.csv"
    assert (pd.read_csv(ttests)["p"].count(), ttests.stat().st_uid) == (9, os.getuid())

    for service in ("db", "coordinator", "worker", "dashboard"):
        assert int(stack.compose("run", "--rm", "-T", "--no-deps", "--entrypoint", "id", service, "-u").stdout) != 0
    for service in ("coordinator", "dashboard"):
        assert (
            b"torch"
            not in stack.compose("run", "--rm", "-T", "--no-deps", "--entrypoint", "pip", service, "list").stdout
        )
    _check_publishing(stack)
    _check_backup_and_restore(stack, experiment)


def _check_publishing(stack):
    def accepts(password):
        with suppress(psycopg2.OperationalError):
            psycopg2.connect(host="127.0.0.1", port=stack.env["DB_PORT"], user="moltune", password=password).close()
            return True
        return False

    generated = stack.compose("exec", "-T", "db", "cat", "/secrets/writer/password").stdout.decode().strip()
    assert b"->" not in stack.compose("ps", "--format", "{{.Ports}}", "db").stdout
    assert b"choose a password" in stack.compose(*PUBLISH, "up", "--detach", check=False).stderr
    stack.env["MOLTUNE_DB_PASSWORD"] = chosen = "it's $mine @ last"
    stack.compose(*PUBLISH, "up", "--detach")
    assert (accepts(chosen), accepts(generated)) == (True, False)
    live = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'moltune' AND application_name = 'moltune'"
    wait_for(lambda: int(stack.sql(live).stdout) >= 2)
    logs = stack.compose("logs").stdout.decode()
    assert chosen not in logs
    assert generated not in logs


def _check_backup_and_restore(stack, experiment):
    dump = stack.compose("exec", "-T", "db", "pg_dump", "-U", "moltune", "-Fc", "moltune").stdout
    stack.compose("down", "--volumes")
    stack.compose("up", "--detach", "--wait", "db")
    stack.compose(
        "exec", "-T", "db", "pg_restore", "-U", "moltune", "-d", "moltune", "--single-transaction", input=dump
    )
    assert stack.status()["experiments"] == [experiment]
    assert int(stack.sql("SELECT count(*) FROM trials", "moltune_reader").stdout) == 36

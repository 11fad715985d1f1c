"""What several test modules need."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from optuna.trial import TrialState

from moltune.coordinator.plan import make_plan
from moltune.coordinator.status import status
from moltune.coordinator.submit import submit
from moltune.data.builtin import BUILTIN
from moltune.db import catalog
from moltune.db.database import Database
from moltune.experiment.spec import Experiment
from moltune.report.results import load_results

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "tests" / "plugin"
FREESOLV = BUILTIN["freesolv"].path()
PATIENCE = 240  # seconds; only ever reached by a failing test


class Process(subprocess.Popen):
    def __init__(self, arguments, folder, log, env=None, launcher=("-m", "moltune")):
        self.log = log
        with log.open("w") as file:
            command = [sys.executable, *launcher, *map(str, arguments)]
            super().__init__(command, cwd=folder, env=os.environ | (env or {}), stdout=file, stderr=subprocess.STDOUT)

    @property
    def output(self):
        return self.log.read_text()

    def finish(self, code=0):
        assert self.wait(PATIENCE) == code, self.output
        assert code == 0 or "Traceback" not in self.output or "no such luck" in self.output, self.output
        return self.output


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def outside_file(name):
    path = Path(os.environ.get("MOLTUNE_DATA_DIR", "."), name)
    if not path.exists():
        pytest.skip(f"MOLTUNE_DATA_DIR does not hold {name}")
    return path


def toy(*, model=None, **changes):
    table = {"name": "toy", "datasets": ["bowl"], "budget": {"trials": 12}}
    return Experiment.model_validate(table | changes | {"model": {"kind": "toy", "final_fits": 7} | (model or {})})


def submitted(storage, experiment):
    database = Database(storage, create=True)
    submit(database, make_plan(experiment))
    return database


def studies(database, name="toy"):
    return status(database, name).experiments[0].studies


def work_rows(database, name="toy"):
    with database.read() as tx:
        return [row for rows in catalog.work_by_study(tx, catalog.experiment(tx, name).id).values() for row in rows]


def optuna_trials(database, name="toy"):
    with database.read() as tx:
        own = catalog.studies(tx, catalog.experiment(tx, name).id)
        return [trial for study in own for trial in tx.optuna.get_all_trials(study.id)]


def assert_same_results(first, second, name="toy"):
    """To the last bit, in Optuna's tables and in ours, with nothing left running."""
    seen = [
        [(t.number, t.state, t.value, t.params, t.intermediate_values) for t in optuna_trials(database, name)]
        for database in (first, second)
    ]
    assert seen[0] == seen[1]
    assert all(state not in (TrialState.RUNNING, TrialState.WAITING) for _, state, *_ in seen[0])
    assert all(row.outcome for row in work_rows(first, name) + work_rows(second, name))
    fits = [load_results(database, name).final_fits for database in (first, second)]
    pd.testing.assert_frame_equal(*fits, check_exact=True)

import os
import subprocess
import sys
from pathlib import Path

# Set before NumPy loads: tests run side by side, and idle threads would spin.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

from tests.postgres import Postgres, find_binaries
from tests.support import PLUGIN, Process

sys.path.insert(0, str(PLUGIN))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PLUGIN), os.environ.get("PYTHONPATH")]))
# A developer's own settings must not steer the tests, least of all to a database of theirs.
for name in [name for name in os.environ if name.startswith("MOLTUNE_") and name != "MOLTUNE_DATA_DIR"]:
    del os.environ[name]
if "MOLTUNE_DATA_DIR" in os.environ:
    os.environ["MOLTUNE_DATA_DIR"] = str(Path(os.environ["MOLTUNE_DATA_DIR"]).resolve())


@pytest.fixture(scope="session")
def postgres():
    if find_binaries() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's initdb is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/moltune.db"


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite_url", "postgres_url"])
def storage(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start(tmp_path):
    """Start `moltune ARGUMENTS` in the test's folder. What still runs at the end is killed."""
    started = []

    def start(*arguments, **options):
        started.append(Process(arguments, tmp_path, tmp_path / f"process-{len(started)}.log", **options))
        return started[-1]

    yield start
    for process in started:
        subprocess.Popen.kill(process)
        process.wait()

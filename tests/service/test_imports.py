import subprocess
import sys

import pytest

HEAVY = {"torch", "dgl", "numba"}


@pytest.mark.parametrize(
    ("code", "forbidden"),
    [
        ("import moltune.cli", {*HEAVY, "numpy", "optuna", "pandas", "pydantic", "sqlalchemy"}),
        (
            "from moltune.cli import app; import moltune.dashboard.server\n"
            "for line in ('submit demo', 'status', 'report', 'cancel demo'): app(line.split(), standalone_mode=False)",
            HEAVY,
        ),
        ("import moltune.models.training", {"optuna", "sqlalchemy"}),
    ],
    ids=["help", "coordinator-report-dashboard", "models"],
)
def test_what_a_part_must_not_import(code, forbidden, tmp_path):
    script = f"{code}\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not forbidden & set(done.stdout.splitlines()[-1].split())

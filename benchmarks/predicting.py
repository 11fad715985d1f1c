"""Peak memory and CPU time of `moltune predict` on 10,000 and 100,000 of HIV.csv's molecules, repeated as needed."""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from moltune.data.builtin import data_dir


def measure(model, table, rows, folder):
    source, out = folder / "in.csv", folder / "out.csv"
    table.iloc[[row % len(table) for row in range(rows)]].to_csv(source, index=False)
    command = [sys.executable, "-m", "moltune", "predict", model, str(source), "--out", str(out)]
    _, code, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if code:
        sys.exit("predict failed")
    megabytes = usage.ru_maxrss / 1024
    print(
        f"{rows} rows: {megabytes:.0f} MiB at the peak, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds", flush=True
    )
    return megabytes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model's folder")
    model = parser.parse_args().model
    molecules = pd.read_csv(data_dir() / "HIV.csv").sample(frac=1, random_state=0)
    with TemporaryDirectory() as scratch:
        few, many = (measure(model, molecules, rows, Path(scratch)) for rows in (10_000, 100_000))
    print(f"ratio: {many / few:.2f}")

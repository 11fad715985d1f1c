"""Time per atom and peak memory on HIV.csv from MOLTUNE_DATA_DIR, ten times the size of Lipophilicity."""

import argparse
import resource
import statistics
import sys
import time

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from workload import MODEL, Dataset, Shape, load, run, seconds

from moltune.data.builtin import data_dir
from moltune.data.graphs import featurise
from moltune.errors import MoltuneError
from moltune.models.runtime import Runtime, choose_runtime
from moltune.models.training import start_fits, warm_up

TYPICAL = Shape(192, 192, 32)
LARGEST = Shape(256, 512, 256)  # of the default space


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    runtime = choose_runtime("cpu", parser.parse_args().backend)
    warm_up(MODEL, runtime)
    small, large = load("lipophilicity"), load_hiv()

    before, on_large, after = (atom_seconds(dataset, runtime) for dataset in (small, large, small))
    on_small = statistics.mean([before, after])
    print(f"{runtime.backend} on {runtime.hardware}, {TYPICAL}, microseconds per atom and epoch:")
    print(f"  Lipophilicity {on_small * 1e6:.1f}, HIV {on_large * 1e6:.1f} ({on_large / on_small:.2f}x)")

    # Memory does not grow with the number of steps, so a part of an epoch shows the peak.
    train, valid, _ = large.split()
    fits = start_fits(MODEL, *large, train[:2048], LARGEST.params(), range(3), 1, runtime)
    fits.train_epoch()
    fits.predict(valid)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory, with three fits at {LARGEST}: {peak / 1e9:.2f} GB")


def load_hiv() -> Dataset:
    path = data_dir() / "HIV.csv"
    if not path.exists():
        raise MoltuneError(f"{path} is missing: put MoleculeNet's HIV.csv there.")
    table = pd.read_csv(path)
    with rdBase.BlockLogs():
        table = table[[Chem.MolFromSmiles(smiles) is not None for smiles in table["smiles"]]]
    started = time.process_time()
    graphs = featurise(table["smiles"].tolist())
    print(f"Featurised {len(graphs)} molecules in {time.process_time() - started:.0f} s")
    return Dataset(graphs, table[["HIV_active"]].to_numpy(np.float64))


def atom_seconds(dataset: Dataset, runtime: Runtime) -> float:
    rows = dataset.split()[0]
    fits = start_fits(MODEL, *dataset, rows, TYPICAL.params(), [0], 1, runtime)
    return seconds(fits.train_epoch, runtime.device) / dataset.graphs.sizes[rows].sum()


if __name__ == "__main__":
    run(main)

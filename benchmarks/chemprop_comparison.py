"""Test RMSE and CPU time of `moltune tune`, default Chemprop and a descriptor forest, on shared splits.

Chemprop needs an environment of its own; pass its command as --chemprop. Finished runs are kept in --work.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import psutil
from rdkit import Chem
from rdkit.Chem import Descriptors
from sklearn.ensemble import RandomForestRegressor

from moltune.data.split import PARTS
from moltune.data.stored import StoredMolecules
from moltune.experiment.spec import DatasetSpec
from moltune.problems.molecules import read_dataset

SPLITS = {"freesolv": 3, "esol": 3, "lipophilicity": 1}


def write_split(dataset, seed, path):
    stored = StoredMolecules.of(read_dataset(DatasetSpec(name=dataset), "random"), False, [seed])
    table = pd.DataFrame({"smiles": stored.smiles, "y": stored.matrix[:, 0], "part": ""})
    for part, rows in zip(PARTS, stored.split(seed), strict=True):
        table.loc[rows, "part"] = part
    table.assign(chemprop_part=table["part"].replace("valid", "val")).to_csv(path, index=False)


def cpu_seconds(command, folder):
    """Of the command and all that it starts. Idle threads would spin, so each process gets one."""
    before = sum(psutil.Process().cpu_times()[2:4])
    with (folder / "log.txt").open("a") as log:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log, check=True)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def rmse(predicted, labels):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(labels)) ** 2)))


def chemprop(folder, options):
    arguments = "train -i data.csv -s smiles --target-columns y --splits-column chemprop_part -o chemprop"
    seconds = cpu_seconds([options.chemprop, *arguments.split()], folder)
    predicted = pd.read_csv(folder / "chemprop" / "model_0" / "test_predictions.csv")["y"]
    return {"rmse": rmse(predicted, pd.read_csv(folder / "data.csv").query("part == 'test'")["y"]), "cpu": seconds}


def tune(folder, options):
    arguments = f"tune data.csv --target y --split-column part --trials {options.trials} --out model"
    seconds = cpu_seconds([sys.executable, "-m", "moltune", *arguments.split()], folder)
    scores = pd.read_csv(folder / "model" / "scores.csv", index_col="model")["score"]
    return {"rmse": scores["tuned"], "untuned": scores["untuned"], "cpu": seconds}


def forest(folder, options):
    """scikit-learn's defaults with 500 trees, on every RDKit descriptor."""
    table = pd.read_csv(folder / "data.csv")
    values = pd.DataFrame(Descriptors.CalcMolDescriptors(Chem.MolFromSmiles(text)) for text in table["smiles"])
    features = np.nan_to_num(values.to_numpy(float)).clip(-1e30, 1e30)
    train, test = (table["part"] == part for part in ("train", "test"))
    model = RandomForestRegressor(500, random_state=0, n_jobs=-1).fit(features[train], table["y"][train])
    return {"rmse": rmse(model.predict(features[test]), table["y"][test])}


def result(contender, dataset, seed, options):
    folder = options.work / f"{dataset}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "data.csv").exists():
        write_split(dataset, seed, folder / "data.csv")
    if not (kept := folder / f"{contender.__name__}.json").exists():
        (folder / "moltune.db").unlink(missing_ok=True)  # A resumed search would seem cheaper than it is.
        kept.write_text(json.dumps(contender(folder, options)))
    return json.loads(kept.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chemprop", default="chemprop")
    parser.add_argument("--work", type=Path, default=Path("reports/chemprop-comparison"))
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--datasets", nargs="+", choices=SPLITS, default=list(SPLITS))
    options = parser.parse_args()
    for dataset in options.datasets:
        runs = [
            {each.__name__: result(each, dataset, seed, options) for each in (chemprop, tune, forest)}
            for seed in range(SPLITS[dataset])
        ]
        for name, measures in runs[0].items():
            for measure in measures:
                values = [run[name][measure] for run in runs]
                each = ", ".join(f"{value:.3f}" for value in values)
                print(f"{dataset:14} {name:9} {measure:8} {fmean(values):8.3f}  ({each})", flush=True)


if __name__ == "__main__":
    main()

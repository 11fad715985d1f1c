"""What the benchmarks of the model share: datasets, settings and a clock."""

import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from moltune.data.builtin import builtin
from moltune.data.graphs import MoleculeGraphs, featurise
from moltune.errors import MoltuneError

MODEL = "graphconv"


class Shape(NamedTuple):
    filters: int
    dense_units: int
    batch_size: int
    learning_rate: float = 0.0015

    def __str__(self) -> str:
        return f"{self.filters} / {self.dense_units} / {self.batch_size}"

    def params(self) -> dict[str, Any]:
        return self._asdict()


class Dataset(NamedTuple):
    graphs: MoleculeGraphs
    labels: np.ndarray  # (molecules, 1)

    def split(self, seed: int = 0) -> list[np.ndarray]:
        """Train, valid and test rows, 80/10/10, by a plain permutation that other tools can repeat."""
        count = len(self.labels)
        return np.split(np.random.default_rng(seed).permutation(count), [int(0.8 * count), int(0.9 * count)])


def load(name: str) -> Dataset:
    source = builtin(name)
    table = pd.read_csv(source.path())
    return Dataset(featurise(table["smiles"].str.strip().tolist()), table[[source.target]].to_numpy(float))


def seconds(work: Callable[[], object], device: str) -> float:
    """The process's CPU time on a CPU, and the wall clock on a GPU."""
    if device == "cpu":
        started = time.process_time()
        work()
        return time.process_time() - started
    torch.cuda.synchronize(device)
    started = time.perf_counter()
    work()
    torch.cuda.synchronize(device)
    return time.perf_counter() - started


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except MoltuneError as error:
        sys.exit(f"error: {error}")

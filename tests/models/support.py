"""Molecules, and ways to build each engine on them, for the tests of the model."""

import csv
from functools import cache
from importlib.resources import files
from pkgutil import resolve_name

import numpy as np
import pytest

from moltune.data.graphs import featurise
from moltune.models import graphconv
from moltune.models.batching import Schedule, trained_degrees
from moltune.models.engine import Ensemble, Lesson
from moltune.models.runtime import choose_runtime, dgl_obstacle, gpu_count
from moltune.models.training import start_fits

# Widths that are not whole vectors, so that the CPU engine's padding is in play.
PARAMS = {"filters": 20, "dense_units": 24, "batch_size": 8, "learning_rate": 0.002}

BONDLESS = ["O", "C", "[Na+].[Cl-]"]
TIED = ["c1ccccc1", "CC(C)(C)C", "ClC(Cl)(Cl)Cl", "C1CCCCC1", "CC", "CC"]
HIGH_DEGREE = ["FS(F)(F)(F)(F)F", "F[Re](F)(F)(F)(F)(F)F", "[U]" + "(F)" * 11 + "F"]

needs_dgl = pytest.mark.skipif(dgl_obstacle("cpu") is not None, reason=f"{dgl_obstacle('cpu')}")
needs_gpu = pytest.mark.skipif(gpu_count() == 0, reason="no CUDA GPU is visible")

ENGINES = {
    "dgl": ("moltune.models.dgl_engine:DglEngine", "cpu"),
    "kernels": ("moltune.models.cpu.engine:GraphConvEngine", "cpu"),
    "stacked": ("moltune.models.stacked_engine:StackedEngine", "cpu"),
    "cuda": ("moltune.models.stacked_engine:StackedEngine", "cuda:0"),
}
DGL, CUDA = pytest.param("dgl", marks=needs_dgl), pytest.param("cuda", marks=needs_gpu)
every_engine = pytest.mark.parametrize("name", [DGL, "kernels", "stacked", CUDA])

RUNTIMES = [
    pytest.param(("cpu", "dgl"), id="dgl", marks=needs_dgl),
    pytest.param(("cpu", "fused"), id="fused"),
    pytest.param(("cuda", "fused"), id="cuda", marks=needs_gpu),
]
every_runtime = pytest.mark.parametrize("where", RUNTIMES)


@cache
def freesolv():
    rows = list(csv.DictReader(files("moltune.data").joinpath("freesolv.csv").read_text().splitlines()))
    return [row["smiles"] for row in rows], np.array([[float(row["expt"])] for row in rows])


def awkward_molecules():
    return BONDLESS + TIED + HIGH_DEGREE + freesolv()[0][:28]


def ensemble(smiles, dtype, device="cpu", fits=2, targets=2, params=PARAMS):
    """Every weight is disturbed: zero biases and unit gains would hide mistakes."""
    graphs = featurise(smiles)
    degrees = trained_degrees(graphs, np.arange(len(graphs)))
    rng = np.random.default_rng(0)
    weights = [graphconv.initial_weights(params, len(degrees), targets, rng) for _ in range(fits)]
    for fit in weights:
        for key, array in fit.items():
            fit[key] = (array + rng.uniform(-0.1, 0.1, array.shape)).astype(np.float32).astype(dtype)
        fit["norm1.weight"][::3] *= -1  # a negative gain turns the maximum into a minimum
    return Ensemble(graphconv, weights, degrees, graphs, device)


def lesson(molecules, batch_size=4, fits=2, targets=2, epochs=1):
    labels = np.random.default_rng(1).normal(size=(molecules, targets)).astype(np.float32)
    schedule = Schedule(np.arange(molecules), batch_size, tuple(range(fits)), epochs)
    return Lesson(labels, np.ones_like(labels), schedule, 0.001)


def build(name, smiles, dtype, **options):
    engine, device = ENGINES[name]
    choose_runtime(device, "fused")
    return resolve_name(engine)(ensemble(smiles, dtype, device, **options))


def trained(where, smiles, labels, train_rows=None, seeds=(0,), epochs=2, **params):
    rows = np.arange(len(smiles)) if train_rows is None else np.asarray(train_rows)
    labels = np.asarray(labels, dtype=float).reshape(len(smiles), -1)
    runtime = choose_runtime(*where)
    fits = start_fits("graphconv", featurise(smiles), labels, rows, PARAMS | params, seeds, epochs, runtime)
    for _ in range(epochs):
        fits.train_epoch()
    return fits

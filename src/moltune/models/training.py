"""Train several fits of a model in step, and predict with them."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np

from moltune.data.graphs import MoleculeGraphs, featurise
from moltune.errors import MoltuneError
from moltune.models.batching import Schedule, prediction_batches, trained_degrees
from moltune.models.engine import Engine, Ensemble, Lesson
from moltune.models.network import Network
from moltune.models.registry import MODELS
from moltune.models.runtime import Runtime
from moltune.models.weights import Weights


class Predictor:
    """Some fits of one model, over one set of molecules."""

    def __init__(
        self, kind: str, ensemble: Ensemble, label_mean: np.ndarray, label_scale: np.ndarray, runtime: Runtime
    ) -> None:
        self._engine = build_engine(kind, ensemble, runtime.backend)
        self._graphs = ensemble.graphs
        self._count = len(ensemble.weights)
        self._degrees = ensemble.degrees
        self._label_mean = label_mean
        self._label_scale = label_scale

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Predictions in the data's units, (fits, rows, targets). A diverged fit gives NaN or infinity."""
        if len(rows) == 0:
            return np.empty((self._count, 0, len(self._label_mean)))
        batches = prediction_batches(self._graphs, np.array(rows, dtype=np.int64))
        standardised = np.concatenate([self._engine.predict(batch) for batch in batches], axis=1)
        return standardised * self._label_scale + self._label_mean

    def weights(self) -> list[Weights]:
        """For each fit, all that `load_fits` needs on any backend."""
        shared = {"degrees": self._degrees, "label_mean": self._label_mean, "label_scale": self._label_scale}
        return [weights | shared for weights in self._engine.weights()]


class Fits(Predictor):
    """Fits in training."""

    def __init__(
        self,
        kind: str,
        ensemble: Ensemble,
        labels: np.ndarray,
        schedule: Schedule,
        learning_rate: float,
        runtime: Runtime,
    ) -> None:
        known = np.asarray(labels[schedule.rows], dtype=np.float64)
        mean, spread = known.mean(axis=0), known.std(axis=0)
        scale = np.where(spread > 0, spread, 1.0)
        super().__init__(kind, ensemble, mean, scale, runtime)
        standardised = np.zeros(labels.shape, np.float32)
        standardised[schedule.rows] = (known - mean) / scale
        self._trainer = self._engine.trainer(Lesson(standardised, schedule, learning_rate))
        self._epochs = schedule.epochs
        self._epochs_done = 0

    def train_epoch(self) -> None:
        """Advance every fit by one epoch."""
        if self._epochs_done == self._epochs:
            raise RuntimeError(f"these fits were started for {self._epochs} epochs")
        self._trainer.train_epoch(self._epochs_done)
        self._epochs_done += 1


def start_fits(
    kind: str,
    graphs: MoleculeGraphs,
    labels: np.ndarray,
    train_rows: np.ndarray,
    params: Mapping[str, Any],
    seeds: Sequence[int],
    epochs: int,
    runtime: Runtime,
) -> Fits:
    """One untrained fit per seed. Of `labels`, (molecules, targets), only the training rows are read."""
    rows = np.array(train_rows, dtype=np.int64)
    if len(rows) < 2:
        raise MoltuneError(f"training needs at least 2 molecules, not {len(rows)}")
    network = load_network(kind)
    degrees = trained_degrees(graphs, rows)
    weights = [
        network.initial_weights(params, len(degrees), labels.shape[1], np.random.default_rng(seed)) for seed in seeds
    ]
    ensemble = Ensemble(network, weights, degrees, graphs, runtime.device)
    schedule = Schedule(rows, params["batch_size"], tuple(seeds), epochs)
    return Fits(kind, ensemble, labels, schedule, params["learning_rate"], runtime)


def load_fits(kind: str, graphs: MoleculeGraphs, saved: Sequence[Weights], runtime: Runtime) -> Predictor:
    """Predict for any molecules with what one call of `weights()` gave, on any backend."""
    shared = {name: saved[0][name] for name in ("degrees", "label_mean", "label_scale")}
    weights = [{name: array for name, array in fit.items() if name not in shared} for fit in saved]
    ensemble = Ensemble(load_network(kind), weights, shared["degrees"], graphs, runtime.device)
    return Predictor(kind, ensemble, shared["label_mean"], shared["label_scale"], runtime)


def warm_up(kind: str, runtime: Runtime) -> None:
    """Pay for imports and compilation now, by training on a few molecules, so that no trial does."""
    graphs = featurise(["C", "CCO", "CC(C)=O", "c1ccccc1N"])
    rows = np.arange(len(graphs))
    space = MODELS[kind].default_space
    params = {name: span["choices"][0] if "choices" in span else span["low"] for name, span in space.items()}
    fits = start_fits(kind, graphs, rows[:, None], rows, params, [0], 1, runtime)
    fits.train_epoch()
    fits.predict(rows)


def load_network(kind: str) -> Network:
    return cast(Network, import_module(MODELS[kind].module))


def build_engine(kind: str, ensemble: Ensemble, backend: str) -> Engine:
    """Engines are imported on demand: one needs DGL, and another compiles kernels."""
    cpu_engine = MODELS[kind].cpu_engine
    if backend == "dgl":
        return resolve_name("moltune.models.dgl_engine:DglEngine")(ensemble)
    if ensemble.device == "cpu" and cpu_engine:
        return resolve_name(cpu_engine)(ensemble)
    return resolve_name("moltune.models.stacked_engine:StackedEngine")(ensemble)

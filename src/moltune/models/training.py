"""Train several fits of a model in step, and predict with them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np

from moltune.data.descriptors import describe
from moltune.data.graphs import MoleculeGraphs, featurise
from moltune.errors import MoltuneError
from moltune.models.batching import Schedule, prediction_batches, trained_degrees
from moltune.models.engine import Engine, Ensemble, Lesson
from moltune.models.network import Network
from moltune.models.registry import MODELS
from moltune.models.runtime import Runtime
from moltune.models.scaling import Scaling
from moltune.models.weights import Weights


class Predictor:
    """Some fits of one model, over one set of molecules."""

    def __init__(self, kind: str, ensemble: Ensemble, scaling: Scaling, runtime: Runtime) -> None:
        self._engine = build_engine(kind, replace(ensemble, graphs=scaling.inputs(ensemble.graphs)), runtime.backend)
        self._graphs = ensemble.graphs
        self._count = len(ensemble.weights)
        self._degrees = ensemble.degrees
        self._scaling = scaling

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Values in the data's units or probabilities, (fits, rows, targets). A diverged fit gives none finite."""
        if len(rows) == 0:
            return np.empty((self._count, 0, len(self._scaling.label_mean)))
        batches = prediction_batches(self._graphs, np.array(rows, dtype=np.int64))
        return self._scaling.outputs(np.concatenate([self._engine.predict(batch) for batch in batches], axis=1))

    def weights(self) -> list[Weights]:
        """For each fit, all that `load_fits` needs on any backend."""
        shared = {"degrees": self._degrees, **self._scaling._asdict()}
        return [weights | shared for weights in self._engine.weights()]


class Fits(Predictor):
    """Fits in training."""

    def __init__(self, kind: str, ensemble: Ensemble, scaling: Scaling, lesson: Lesson, runtime: Runtime) -> None:
        super().__init__(kind, ensemble, scaling, runtime)
        self._trainer = self._engine.trainer(lesson)
        self._epochs = lesson.schedule.epochs
        self._epochs_done = 0

    def train_epoch(self) -> None:
        """Advance every fit by one epoch."""
        if self._epochs_done == self._epochs:
            raise RuntimeError(f"these fits were started for {self._epochs} epochs")
        self._trainer.train_epoch(self._epochs_done)
        self._epochs_done += 1


def model_inputs(kind: str, smiles: Sequence[str]) -> MoleculeGraphs:
    """All that this kind of model reads of some molecules."""
    graphs = featurise(smiles)
    return replace(graphs, descriptors=describe(smiles)) if MODELS[kind].descriptors else graphs


def start_fits(
    kind: str,
    graphs: MoleculeGraphs,
    labels: np.ndarray,
    train_rows: np.ndarray,
    params: Mapping[str, Any],
    seeds: Sequence[int],
    epochs: int,
    runtime: Runtime,
    *,
    classify: bool = False,
) -> Fits:
    """One untrained fit per seed. Of `labels`, (molecules, targets), only the training rows are read; NaN is none."""
    rows = np.array(train_rows, dtype=np.int64)
    if len(rows) < 2:
        raise MoltuneError(f"training needs at least 2 molecules, not {len(rows)}")
    network = load_network(kind)
    degrees = trained_degrees(graphs, rows)
    weights = [
        network.initial_weights(params, len(degrees), labels.shape[1], np.random.default_rng(seed)) for seed in seeds
    ]
    scaling = Scaling.fit(labels[rows], graphs.descriptors[rows], classify)
    standardised = np.full(labels.shape, np.nan, np.float32)
    standardised[rows] = scaling.labels(labels[rows])
    lesson = Lesson(
        np.nan_to_num(standardised),
        np.isfinite(standardised).astype(np.float32),
        Schedule(rows, params["batch_size"], tuple(seeds), epochs),
        params["learning_rate"],
        params.get("weight_decay", 0.0),
        MODELS[kind].one_cycle,
        classify,
    )
    return Fits(kind, Ensemble(network, weights, degrees, graphs, runtime.device), scaling, lesson, runtime)


def load_fits(kind: str, graphs: MoleculeGraphs, saved: Sequence[Weights], runtime: Runtime) -> Predictor:
    """Predict for any molecules with what one call of `weights()` gave, on any backend."""
    shared = ("degrees", *Scaling._fields)
    degrees, *scaling = (saved[0][name] for name in shared)
    weights = [{name: array for name, array in fit.items() if name not in shared} for fit in saved]
    ensemble = Ensemble(load_network(kind), weights, degrees, graphs, runtime.device)
    return Predictor(kind, ensemble, Scaling(*scaling), runtime)


def warm_up(kind: str, runtime: Runtime) -> None:
    """Pay for imports and compilation now, by training on a few molecules, so that no trial does."""
    graphs = model_inputs(kind, ["C", "CCO", "CC(C)=O", "c1ccccc1N"])
    rows = np.arange(len(graphs))
    fits = start_fits(kind, graphs, rows[:, None], rows, MODELS[kind].default_setting, [0], 1, runtime)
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

"""The fused backend for GraphConv on a CPU. It uses one thread; more cores take more workers."""

import numpy as np

from moltune.data.graphs import ranges
from moltune.models.batching import degree_slots
from moltune.models.cpu import kernels
from moltune.models.cpu.batch import Batcher
from moltune.models.cpu.environments import environments_of
from moltune.models.cpu.parameters import Parameters, Sizes
from moltune.models.cpu.passes import Passes
from moltune.models.engine import ADAM_BETAS, ADAM_EPSILON, Ensemble, Lesson
from moltune.models.weights import Weights, is_trainable


class GraphConvEngine:
    def __init__(self, ensemble: Ensemble) -> None:
        graphs = ensemble.graphs
        self._sizes = Sizes.of(ensemble.weights[0])
        self._dtype = ensemble.weights[0]["head.bias"].dtype
        self.environments = environments_of(graphs)
        slots = degree_slots(graphs.degrees, ensemble.degrees)
        self.batch = Batcher(graphs, self.environments, slots, len(ensemble.degrees))
        self.passes = Passes(self._sizes, self.environments.inputs, self._dtype)
        self.fits = [self.zeros() for _ in ensemble.weights]
        for fit, weights in zip(self.fits, ensemble.weights, strict=True):
            fit.load(weights)

    def trainer(self, lesson: Lesson) -> "GraphConvTrainer":
        return GraphConvTrainer(self, lesson)

    @np.errstate(all="ignore")  # A diverged fit overflows.
    def predict(self, rows: np.ndarray) -> np.ndarray:
        batch = self.batch(rows)
        padded = [self.passes.forward(fit, batch, training=False) + fit.head_biases for fit in self.fits]
        return np.stack(padded)[:, :, : self._sizes.targets]

    def weights(self) -> list[Weights]:
        return [fit.export() for fit in self.fits]

    def zeros(self) -> Parameters:
        return Parameters(self._sizes, self._dtype)


class GraphConvTrainer:
    def __init__(self, engine: GraphConvEngine, lesson: Lesson) -> None:
        self._engine = engine
        self._lesson = lesson
        self._gradients = engine.zeros()
        self._moments = [(engine.zeros().vectors, engine.zeros().vectors) for _ in engine.fits]
        self._live = self._live_vectors()

    def train_epoch(self, epoch: int) -> None:
        lesson, rates = self._lesson, self._lesson.rates(epoch)
        # One fit's whole epoch at a time, so that its weights stay in cache.
        for index, (fit, moments) in enumerate(zip(self._engine.fits, self._moments, strict=True)):
            batches = lesson.schedule.batches(index, epoch)
            for step, (rows, rate) in enumerate(zip(batches, rates, strict=True), start=epoch * len(batches) + 1):
                self._backward(fit, rows)
                kernels.adam_step(
                    fit.vectors,
                    self._gradients.vectors,
                    *moments,
                    self._live,
                    step,
                    rate,
                    ADAM_BETAS,
                    ADAM_EPSILON,
                )

    def gradients(self, rows: np.ndarray) -> list[Weights]:
        found = []
        for fit in self._engine.fits:
            self._backward(fit, rows)
            found.append({name: array for name, array in self._gradients.export().items() if is_trainable(name)})
        return found

    def _backward(self, fit: Parameters, rows: np.ndarray) -> None:
        batch = self._engine.batch(rows)
        self._engine.passes.forward(fit, batch, training=True)
        self._engine.passes.backward(fit, batch, self._lesson, rows, self._gradients)

    def _live_vectors(self) -> np.ndarray:
        """What Adam can move. Most of conv1 belongs to features that no training atom of a degree has."""
        inputs = self._engine.environments.inputs
        conv1 = self._engine.batch(self._lesson.schedule.rows).conv1
        dead = self._engine.zeros()
        dead.conv1.matrices.fill(1)
        for slot, environments in enumerate(np.split(conv1.environments, conv1.group_start[1:-1])):
            entries = ranges(inputs.start[environments], np.diff(inputs.start)[environments])
            dead.conv1.matrices[slot, inputs.columns[entries]] = 0
        return np.flatnonzero(dead.vectors[:, 0] == 0)

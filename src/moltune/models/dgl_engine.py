"""The dgl backend: autograd over DGL's operations, one fit after another."""

import numpy as np
import torch
from torch import Tensor

from moltune.models.batching import degree_slots
from moltune.models.dgl_batch import DglBatch
from moltune.models.engine import Ensemble, Lesson
from moltune.models.tensors import adam, loss, set_rate, to_arrays, to_gradients, to_tensors
from moltune.models.weights import Weights


class DglEngine:
    def __init__(self, ensemble: Ensemble) -> None:
        self.network = ensemble.network
        self.fits = [to_tensors(weights, ensemble.device) for weights in ensemble.weights]
        self._graphs = ensemble.graphs
        self._slots = degree_slots(self._graphs.degrees, ensemble.degrees)
        self._type_features = self.tensor(self._graphs.type_features)

    def trainer(self, lesson: Lesson) -> "DglTrainer":
        return DglTrainer(self, lesson)

    @torch.no_grad()
    def predict(self, rows: np.ndarray) -> np.ndarray:
        batch = self.batch(rows, training=False)
        return torch.stack([self.network.forward(fit, batch) for fit in self.fits]).cpu().numpy()

    def weights(self) -> list[Weights]:
        return [to_arrays(fit) for fit in self.fits]

    def batch(self, rows: np.ndarray, training: bool) -> DglBatch:
        return DglBatch(self._graphs, self._type_features, self._slots, rows, training)

    def tensor(self, array: np.ndarray) -> Tensor:
        """The array on the weights' device, in their dtype."""
        return torch.from_numpy(array).to(next(iter(self.fits[0].values())))


class DglTrainer:
    def __init__(self, engine: DglEngine, lesson: Lesson) -> None:
        self._engine = engine
        self._lesson = lesson
        self._optimisers = [adam(fit, lesson) for fit in engine.fits]

    def train_epoch(self, epoch: int) -> None:
        for fit, optimiser in enumerate(self._optimisers):
            for rows, rate in zip(self._lesson.schedule.batches(fit, epoch), self._lesson.rates(epoch), strict=True):
                set_rate(optimiser, rate)
                self._backward(fit, rows)
                optimiser.step()

    def gradients(self, rows: np.ndarray) -> list[Weights]:
        for fit in range(len(self._optimisers)):
            self._backward(fit, rows)
        return [to_gradients(fit) for fit in self._engine.fits]

    def _backward(self, fit: int, rows: np.ndarray) -> None:
        engine, lesson = self._engine, self._lesson
        self._optimisers[fit].zero_grad()
        predicted = engine.network.forward(engine.fits[fit], engine.batch(rows, training=True))
        labels, known = engine.tensor(lesson.labels[rows]), engine.tensor(lesson.known[rows])
        loss(predicted, labels, known, lesson.classify).backward()

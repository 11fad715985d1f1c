"""The fused backend on a GPU, and on a CPU for a model without an engine of its own.

A step of so small a network is bound by kernel launches. All fits therefore train as one batched
model, on data that stays on the device, and on CUDA the whole step is replayed as one graph.
"""

import warnings

import numpy as np
import torch
from torch import Tensor

from moltune.models.engine import Ensemble, Lesson
from moltune.models.stacked_batch import DeviceGraphs, StackedBatch
from moltune.models.tensors import adam, loss, set_rate, to_arrays, to_gradients, to_tensors
from moltune.models.weights import Weights

REHEARSALS = 3


class StackedEngine:
    def __init__(self, ensemble: Ensemble) -> None:
        stacked = {name: np.stack([fit[name] for fit in ensemble.weights]) for name in ensemble.weights[0]}
        self.tensors = to_tensors(stacked, ensemble.device)
        self.fits = len(ensemble.weights)
        self.device = torch.device(ensemble.device)
        self.sizes = ensemble.graphs.sizes
        self.graphs = DeviceGraphs(ensemble.graphs, ensemble.degrees, like=next(iter(self.tensors.values())))
        self._network = ensemble.network

    def trainer(self, lesson: Lesson) -> "StackedTrainer":
        return StackedTrainer(self, lesson)

    @torch.no_grad()
    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.forward(*self.shared_batch(rows), training=False).cpu().numpy()

    def weights(self) -> list[Weights]:
        return self.unstack(to_arrays(self.tensors))

    def forward(self, rows: Tensor, capacity: int, training: bool) -> Tensor:
        """(fits, molecules) -> (fits, molecules, targets)."""
        return self._network.forward(self.tensors, StackedBatch(self.graphs, rows, capacity, training))

    def shared_batch(self, rows: np.ndarray) -> tuple[Tensor, int]:
        """The same molecules for every fit, and the capacity that just holds them."""
        return torch.tensor(rows, device=self.device).repeat(self.fits, 1), int(self.sizes[rows].sum())

    def unstack(self, stacked: Weights) -> list[Weights]:
        return [{name: array[fit] for name, array in stacked.items()} for fit in range(self.fits)]


class StackedTrainer:
    def __init__(self, engine: StackedEngine, lesson: Lesson) -> None:
        self._engine = engine
        self._schedule = schedule = lesson.schedule
        self._optimiser = adam(engine.tensors, lesson)
        self._lesson = lesson
        with_blank = np.pad([lesson.labels, lesson.known], ((0, 0), (0, 1), (0, 0)))
        self._labels, self._known = torch.tensor(with_blank).to(engine.graphs.type_features)
        # The batches of all epochs are known, so the capacity is that of the largest and no more.
        self._capacity = max(
            int(np.add.reduceat(engine.sizes[schedule.order(fit, epoch)], schedule.bounds[:-1]).max())
            for fit in range(engine.fits)
            for epoch in range(schedule.epochs)
        )
        self._rows = self._padded_batches(0)[0].clone()
        self._graph = self._capture() if engine.device.type == "cuda" else None

    def train_epoch(self, epoch: int) -> None:
        for rows, rate in zip(self._padded_batches(epoch), self._lesson.rates(epoch), strict=True):
            set_rate(self._optimiser, rate)
            self._rows.copy_(rows)
            if self._graph is None:
                self.step()
            else:
                self._graph.replay()

    def gradients(self, rows: np.ndarray) -> list[Weights]:
        self._backward(*self._engine.shared_batch(rows))
        return self._engine.unstack(to_gradients(self._engine.tensors))

    def step(self) -> None:
        """One Adam step on the batch now in place."""
        self._backward(self._rows, self._capacity)
        self._optimiser.step()

    def rehearse(self) -> None:
        """Take a few steps and undo them: what torch sets up lazily must exist before a capture."""
        initial = {name: tensor.detach().clone() for name, tensor in self._engine.tensors.items()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            for _ in range(REHEARSALS):
                self.step()
        self._optimiser.zero_grad()
        for name, tensor in self._engine.tensors.items():
            tensor.detach().copy_(initial[name])
        for state in self._optimiser.state.values():
            for tensor in state.values():
                tensor.zero_()

    def _capture(self) -> torch.cuda.CUDAGraph:
        with torch.cuda.device(self._engine.device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.rehearse()
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side):
                self.step()
        return graph

    def _backward(self, rows: Tensor, capacity: int) -> None:
        self._optimiser.zero_grad()
        predicted = self._engine.forward(rows, capacity, training=True)
        loss(predicted, self._labels[rows], self._known[rows], self._lesson.classify).backward()

    def _padded_batches(self, epoch: int) -> Tensor:
        """(steps, fits, molecules), filled up with the blank molecule."""
        lengths = np.diff(self._schedule.bounds)
        filled = np.arange(lengths.max()) < lengths[:, None]
        rows = np.full((len(lengths), self._engine.fits, lengths.max()), self._engine.graphs.blank)
        for fit in range(self._engine.fits):
            rows[:, fit][filled] = self._schedule.order(fit, epoch)
        return torch.from_numpy(rows).to(self._engine.device, non_blocking=True)

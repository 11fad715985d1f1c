"""The baseline: GraphConv as one would first write it, with no care for speed and no needless waste.

Each molecule's graph is built once, with self-loops. A step joins the graphs, masks atoms by degree and
uses torch's default Adam. Only the degrees in the training set have weights.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from workload import Dataset, Shape

from moltune.data.features import ATOM_FEATURES
from moltune.data.graphs import MoleculeGraphs
from moltune.models.batching import Schedule, trained_degrees
from moltune.models.weights import NORM_EPSILON

Molecule = tuple[Tensor, Tensor, Tensor]  # atom features, edge sources, edge targets


class DglGraphs:
    def __init__(self, molecules: list[Molecule], device: str) -> None:
        import dgl

        self._dgl, self._device = dgl, device
        self._graphs = [dgl.graph((source, target), num_nodes=len(x)) for x, source, target in molecules]
        for graph, (x, _, _) in zip(self._graphs, molecules, strict=True):
            graph.ndata["x"] = x

    def select(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Make these molecules the batch, and return its atoms' features and degrees."""
        self._batch = self._dgl.batch([self._graphs[row] for row in rows]).to(self._device)
        return self._batch.ndata["x"], self._batch.in_degrees() - 1

    def over_neighbourhoods(self, x: Tensor, reduce: str) -> Tensor:
        function = self._dgl.function
        self._batch.ndata["h"] = x
        self._batch.update_all(function.copy_u("h", "m"), getattr(function, reduce)("m", "out"))
        return self._batch.ndata["out"]

    def over_molecules(self, x: Tensor, reduce: str) -> Tensor:
        self._batch.ndata["h"] = x
        return self._dgl.readout_nodes(self._batch, "h", op=reduce)


class EagerGraphs:
    """The same in torch alone, for where DGL cannot run."""

    def __init__(self, molecules: list[Molecule], device: str) -> None:
        self._molecules, self._device = molecules, device

    def select(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        features, sources, targets = zip(*(self._molecules[row] for row in rows), strict=True)
        sizes = torch.tensor([len(x) for x in features])
        shift = (sizes.cumsum(0) - sizes).repeat_interleave(torch.tensor([len(ends) for ends in sources]))
        self._source = (torch.cat(sources) + shift).to(self._device)
        self._target = (torch.cat(targets) + shift).to(self._device)
        self._owner, self._count = torch.repeat_interleave(sizes).to(self._device), len(rows)
        return torch.cat(features).to(self._device), torch.bincount(self._target) - 1

    def over_neighbourhoods(self, x: Tensor, reduce: str) -> Tensor:
        return _scatter(x.index_select(0, self._source), self._target, len(x), reduce)

    def over_molecules(self, x: Tensor, reduce: str) -> Tensor:
        return _scatter(x, self._owner, self._count, reduce)


def _scatter(x: Tensor, index: Tensor, rows: int, reduce: str) -> Tensor:
    out = x.new_zeros(rows, x.shape[1])
    if reduce == "sum":
        return out.index_add(0, index, x)
    return out.scatter_reduce(0, index[:, None].expand_as(x), x, "amax", include_self=False)


class Block(nn.Module):
    def __init__(self, degrees: list[int], inputs: int, width: int) -> None:
        super().__init__()
        self.degrees = degrees
        self.own = nn.ModuleList(nn.Linear(inputs, width) for _ in degrees)
        self.others = nn.ModuleList(nn.Linear(inputs, width, bias=False) for _ in degrees)
        self.norm = nn.BatchNorm1d(width, NORM_EPSILON)

    def forward(self, graphs: DglGraphs | EagerGraphs, x: Tensor, atom_degrees: Tensor) -> Tensor:
        summed = graphs.over_neighbourhoods(x, "sum") - x
        out = x.new_zeros(len(x), self.norm.num_features)
        for degree, own, others in zip(self.degrees, self.own, self.others, strict=True):
            mask = atom_degrees == degree
            if mask.any():
                out[mask] = own(x[mask]) + others(summed[mask])
        return graphs.over_neighbourhoods(self.norm(out.relu()), "max")


class PlainNetwork(nn.Module):
    def __init__(self, degrees: list[int], shape: Shape) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(degrees, inputs, shape.filters) for inputs in (ATOM_FEATURES, shape.filters))
        self.dense = nn.Linear(shape.filters, shape.dense_units)
        self.norm = nn.BatchNorm1d(shape.dense_units, NORM_EPSILON)
        self.head = nn.Linear(2 * shape.dense_units, 1)

    def forward(self, graphs: DglGraphs | EagerGraphs, rows: np.ndarray) -> Tensor:
        x, atom_degrees = graphs.select(rows)
        for block in self.blocks:
            x = block(graphs, x, atom_degrees)
        x = self.norm(self.dense(x).relu())
        readout = torch.cat([graphs.over_molecules(x, "sum"), graphs.over_molecules(x, "max")], dim=1)
        return self.head(readout.tanh())


class PlainLoop:
    def __init__(self, dataset: Dataset, rows: np.ndarray, shape: Shape, device: str, use_dgl: bool) -> None:
        self._graphs = (DglGraphs if use_dgl else EagerGraphs)(_molecules(dataset.graphs), device)
        self._network = PlainNetwork(trained_degrees(dataset.graphs, rows).tolist(), shape).to(device)
        self._optimiser = torch.optim.Adam(self._network.parameters(), shape.learning_rate)
        known = dataset.labels[rows]
        self._labels = torch.tensor((dataset.labels - known.mean()) / known.std(), dtype=torch.float32).to(device)
        self._schedule, self._epoch = Schedule(rows, shape.batch_size, (0,), 1), 0

    def train_epoch(self) -> None:
        for rows in self._schedule.batches(0, self._epoch):
            self._optimiser.zero_grad()
            nn.functional.mse_loss(self._network(self._graphs, rows), self._labels[rows]).backward()
            self._optimiser.step()
        self._epoch += 1


def _molecules(graphs: MoleculeGraphs) -> list[Molecule]:
    features = torch.from_numpy(graphs.type_features[graphs.atom_types])
    sources = torch.from_numpy(graphs.neighbours)
    targets = torch.repeat_interleave(torch.from_numpy(graphs.degrees))
    molecules = []
    for first, stop in pairwise(graphs.atom_start):
        bonds = slice(graphs.neighbour_start[first], graphs.neighbour_start[stop])
        loops = torch.arange(stop - first)
        source, target = (torch.cat([ends[bonds] - first, loops]) for ends in (sources, targets))
        molecules.append((features[first:stop], source, target))
    return molecules

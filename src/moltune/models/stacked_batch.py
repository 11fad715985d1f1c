"""The graph operations in plain torch, on one padded batch for each of several fits.

Shapes depend only on the batch's capacity and nothing waits for the device, so that a step can be
captured as a CUDA graph. Nothing adds floats atomically, so that its results repeat exactly.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from moltune.data.graphs import MoleculeGraphs, ranges
from moltune.models.batching import degree_slots
from moltune.models.network import Tensors
from moltune.models.weights import NORM_EPSILON, NORM_MOMENTUM


class DeviceGraphs:
    """A dataset on the device. The extra molecule `blank` has no atoms, and pads short batches."""

    def __init__(self, graphs: MoleculeGraphs, degrees: np.ndarray, like: Tensor) -> None:
        centres = np.repeat(np.arange(len(graphs.degrees)), graphs.degrees)
        columns = ranges(np.ones_like(graphs.degrees), graphs.degrees)
        # Steps from an atom to itself and to each neighbour. Spare columns lead back to the atom.
        steps = np.zeros((len(graphs.degrees), graphs.degrees.max() + 1), np.int32)
        steps[centres, columns] = graphs.neighbours - centres
        # Beside the steps to neighbours. Spare columns get an extra type, so that the table is never empty.
        bond_types = np.full_like(steps[:, 1:], len(graphs.bond_features))
        bond_types[centres, columns - 1] = graphs.bond_types

        self.blank = len(graphs)
        self.slot_count = len(degrees)
        self.type_features = torch.tensor(graphs.type_features).to(like)
        self.bond_features = torch.tensor(np.pad(graphs.bond_features, ((0, 1), (0, 0)))).to(like)
        self.descriptors = torch.tensor(np.pad(graphs.descriptors, ((0, 1), (0, 0)))).to(like)
        self.bond_types = torch.tensor(bond_types, device=like.device)
        self.steps = torch.tensor(steps, device=like.device)
        self.atom_types = torch.tensor(graphs.atom_types, device=like.device)
        self.slots = torch.tensor(degree_slots(graphs.degrees, degrees), device=like.device)
        self.atom_start = torch.tensor(graphs.atom_start, device=like.device)
        self.sizes = torch.tensor(np.append(graphs.sizes, 0), device=like.device)


class StackedBatch:
    """A GraphBatch of `rows`, (fits, molecules), whose tensors are (fits, capacity or molecules, width).

    Padding atoms have no bonds, belong to no molecule and have no share in batch norm.
    """

    def __init__(self, graphs: DeviceGraphs, rows: Tensor, capacity: int, training: bool) -> None:
        fits, molecules = rows.shape
        device, dtype = rows.device, graphs.type_features.dtype
        places = torch.arange(capacity, device=device).repeat(fits, 1)
        sizes = graphs.sizes[rows]
        stops = sizes.cumsum(dim=1)
        owner = torch.searchsorted(stops, places, right=True)  # `molecules` for padding
        real = owner < molecules
        to_dataset = (graphs.atom_start[rows] - (stops - sizes)).gather(1, owner.clamp(max=molecules - 1))
        atoms = (places + to_dataset) * real
        steps = (graphs.steps[atoms] * real[..., None]).flatten(0, 1)

        self.features = graphs.type_features[graphs.atom_types[atoms]]
        self._graphs, self._rows, self._dataset_atoms = graphs, rows, atoms
        self._training = training
        self._owner = owner
        self._atoms = stops[:, -1:].to(dtype)
        self._share = (real / self._atoms)[..., None]
        self._in_slot = (graphs.slots[atoms][..., None] == torch.arange(graphs.slot_count, device=device)).to(dtype)
        self._in_molecule = (torch.arange(molecules, device=device)[:, None] == owner[:, None]).to(dtype)
        self._neighbourhoods = torch.arange(fits * capacity, device=device)[:, None] + steps
        self._is_bond = (steps[:, 1:, None] != 0).to(dtype)

    @property
    def descriptors(self) -> Tensor:
        return self._graphs.descriptors[self._rows]

    @property
    def sizes(self) -> Tensor:
        return self._graphs.sizes[self._rows].clamp(min=1)[..., None].to(self.features.dtype)

    @cached_property
    def _bond_features(self) -> Tensor:
        """(fits, capacity * most bonds of an atom, BOND_FEATURES)."""
        return self._graphs.bond_features[self._graphs.bond_types[self._dataset_atoms].flatten(1)]

    def linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        return torch.baddbmm(weights[f"{layer}.bias"][:, None], x, weights[f"{layer}.weight"])

    def degree_linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        # One product with zeros for the other degrees: spare arithmetic is cheaper than kernel launches.
        spread = (self._in_slot[..., None] * x[:, :, None]).flatten(2)
        biases = self._in_slot @ weights[f"{layer}.bias"]
        return torch.baddbmm(biases, spread, weights[f"{layer}.weight"].flatten(1, 2))

    def batch_norm(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        running_mean, running_var = weights[f"{layer}.running_mean"], weights[f"{layer}.running_var"]
        mean = (x * self._share).sum(dim=1) if self._training else running_mean
        centred = x - mean[:, None]
        variance = (centred.square() * self._share).sum(dim=1) if self._training else running_var
        if self._training:
            running_mean.lerp_(mean.detach(), NORM_MOMENTUM)
            running_var.lerp_(variance.detach() * (self._atoms / (self._atoms - 1)), NORM_MOMENTUM)
        scale = weights[f"{layer}.weight"] * (variance + NORM_EPSILON).rsqrt()
        return torch.addcmul(weights[f"{layer}.bias"][:, None], centred, scale[:, None])

    def neighbour_sum(self, x: Tensor) -> Tensor:
        return _NeighbourSum.apply(x.flatten(0, 1), self._neighbourhoods[:, 1:], self._is_bond).view_as(x)

    def gated_neighbour_sum(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        gates = self.linear(self._bond_features, weights, layer).view(*self._is_bond.shape[:2], x.shape[-1])
        return _NeighbourSum.apply(x.flatten(0, 1), self._neighbourhoods[:, 1:], gates * self._is_bond).view_as(x)

    def neighbourhood_max(self, x: Tensor) -> Tensor:
        return _NeighbourhoodMax.apply(x.flatten(0, 1), self._neighbourhoods, self._is_bond).view_as(x)

    def molecule_sum(self, x: Tensor) -> Tensor:
        return self._in_molecule @ x

    def molecule_max(self, x: Tensor) -> Tensor:
        """The mean of the atoms that reach the maximum, whose gradient needs no scatter."""
        with torch.no_grad():
            owner = self._owner[..., None].expand_as(x)
            best = x.new_zeros(len(x), self._in_molecule.shape[1] + 1, x.shape[2])
            best.scatter_reduce_(1, owner, x, "amax", include_self=False)
            wins = (x == best.gather(1, owner)).to(x.dtype)
            winners = self.molecule_sum(wins).clamp_(min=1)
        return self.molecule_sum(x * wins) / winners


class _NeighbourSum(torch.autograd.Function):
    """A bond has the same gate in both directions, so the gradient is the same sum."""

    @staticmethod
    def forward(context: Any, x: Tensor, neighbours: Tensor, gates: Tensor) -> Tensor:
        gathered = _rows_of(x, neighbours)
        context.save_for_backward(neighbours, gates, gathered if context.needs_input_grad[2] else None)
        return (gathered * gates).sum(dim=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        neighbours, gates, gathered = context.saved_tensors
        of_gates = None if gathered is None else gathered * gradient[:, None]
        return (_rows_of(gradient, neighbours) * gates).sum(dim=1), None, of_gates


def _rows_of(x: Tensor, index: Tensor) -> Tensor:
    """x[index], which on a CPU is several times slower."""
    return x.index_select(0, index.flatten()).view(*index.shape, x.shape[1])


class _NeighbourhoodMax(torch.autograd.Function):
    """Each atom collects the gradient of the neighbourhoods that it won, which are among its own."""

    @staticmethod
    def forward(context: Any, x: Tensor, neighbourhoods: Tensor, is_bond: Tensor) -> Tensor:
        best, column = x[neighbourhoods].max(dim=1)
        context.save_for_backward(neighbourhoods, is_bond, neighbourhoods.gather(1, column))
        return best

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        neighbourhoods, is_bond, winner = context.saved_tensors
        won = gradient[neighbourhoods] * (winner[neighbourhoods] == neighbourhoods[:, :1, None])
        return won[:, 0] + (won[:, 1:] * is_bond).sum(dim=1), None, None

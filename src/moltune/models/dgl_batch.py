"""The graph operations in DGL, on batches sliced from the packed arrays."""

import os
from functools import cached_property

# Without this, importing DGL prints a notice and writes to the home folder.
os.environ["DGLBACKEND"] = "pytorch"

import dgl
import numpy as np
import torch
from torch import Tensor

from moltune.data.graphs import MoleculeGraphs, offsets, ranges
from moltune.models.network import Tensors
from moltune.models.weights import NORM_EPSILON, NORM_MOMENTUM


class DglBatch:
    """A GraphBatch whose atoms are sorted by degree, so that each degree's product is one slice."""

    def __init__(
        self,
        graphs: MoleculeGraphs,
        type_features: Tensor,
        slots: np.ndarray,
        rows: np.ndarray,
        training: bool,
    ) -> None:
        self._training = training
        self._device = type_features.device
        by_molecule = graphs.atoms_of(rows)
        order = np.argsort(slots[by_molecule], kind="stable")
        atoms = by_molecule[order]
        position = np.empty_like(order)
        position[order] = np.arange(len(order))

        degrees = graphs.degrees[atoms]
        self._graphs, self._rows = graphs, rows
        self._bond_rows = ranges(graphs.neighbour_start[atoms], degrees)
        neighbours = position[graphs.neighbours[self._bond_rows] + np.repeat(order - atoms, degrees)]
        bond_start = offsets(degrees)
        self._bond_start, self._neighbours = bond_start, neighbours

        self.features = type_features[self._tensor(graphs.atom_types[atoms])]
        self._atoms_per_slot = np.bincount(slots[atoms])
        self._bonds = self._graph(bond_start, neighbours, len(atoms))
        self._molecules = self._graph(offsets(graphs.sizes[rows]), position, len(atoms))

    @property
    def descriptors(self) -> Tensor:
        return self._tensor(self._graphs.descriptors[self._rows]).to(self.features.dtype)

    @property
    def sizes(self) -> Tensor:
        return self._tensor(self._graphs.sizes[self._rows, None]).to(self.features.dtype)

    def linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        return torch.addmm(weights[f"{layer}.bias"], x, weights[f"{layer}.weight"])

    def degree_linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        groups = x.split(self._atoms_per_slot.tolist())
        per_degree = zip(weights[f"{layer}.bias"], groups, weights[f"{layer}.weight"], strict=False)
        return torch.cat([torch.addmm(bias, group, matrix) for bias, group, matrix in per_degree])

    def batch_norm(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        return torch.nn.functional.batch_norm(
            x,
            weights[f"{layer}.running_mean"],
            weights[f"{layer}.running_var"],
            weights[f"{layer}.weight"],
            weights[f"{layer}.bias"],
            self._training,
            NORM_MOMENTUM,
            NORM_EPSILON,
        )

    def neighbour_sum(self, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_sum(self._bonds, x)

    def gated_neighbour_sum(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        return dgl.ops.u_mul_e_sum(self._bonds, x, self.linear(self._bond_features, weights, layer))

    def neighbourhood_max(self, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_max(self._neighbourhoods, x)

    def molecule_sum(self, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_sum(self._molecules, x)

    def molecule_max(self, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_max(self._molecules, x)

    @cached_property
    def _bond_features(self) -> Tensor:
        features = self._graphs.bond_features[self._graphs.bond_types[self._bond_rows]]
        return self._tensor(features).to(self.features.dtype)

    @cached_property
    def _neighbourhoods(self) -> dgl.DGLGraph:
        atoms = np.arange(len(self._bond_start))
        with_self = np.insert(self._neighbours, self._bond_start[:-1], atoms[:-1])
        return self._graph(self._bond_start + atoms, with_self, len(atoms) - 1)

    def _graph(self, start: np.ndarray, sources: np.ndarray, atoms: int) -> dgl.DGLGraph:
        """A graph in which node i receives from the atoms sources[start[i]:start[i + 1]]."""
        columns = (self._tensor(start), self._tensor(sources), self._tensor(np.arange(len(sources))))
        return dgl.create_block(("csc", columns), num_src_nodes=atoms, num_dst_nodes=len(start) - 1)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def probe(device: str) -> None:
    """Raise if DGL cannot pass a message on this device."""
    graph = dgl.graph(([0], [1])).to(device)
    dgl.ops.copy_u_sum(graph, torch.ones(2, 1, device=device))

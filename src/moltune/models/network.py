"""What a model provides, and the operations that every backend gives it in return."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from moltune.models.weights import Weights

Tensors = Mapping[str, Tensor]


class GraphBatch(Protocol):
    """A batch of molecules with a backend's operations on it.

    A backend chooses the order of atoms, and may add padding and a leading axis of fits. A network
    therefore works on the last axis only, and leaves all else to these operations.
    """

    features: Tensor  # (atoms, ATOM_FEATURES)

    @property
    def descriptors(self) -> Tensor:
        """(molecules, descriptors), scaled by rank."""

    @property
    def sizes(self) -> Tensor:
        """(molecules, 1): the number of atoms, and at least 1."""

    def linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        """(rows, inputs) -> (rows, outputs), for atoms or for molecules."""

    def degree_linear(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        """(atoms, inputs) -> (atoms, outputs), with the matrix and bias of each atom's degree."""

    def batch_norm(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        """(atoms, width) -> (atoms, width). In training it also updates the running statistics."""

    def neighbour_sum(self, x: Tensor) -> Tensor:
        """(atoms, width) -> (atoms, width), without the atom itself."""

    def gated_neighbour_sum(self, x: Tensor, weights: Tensors, layer: str) -> Tensor:
        """Like neighbour_sum, with each neighbour multiplied by a linear layer of its bond's features."""

    def neighbourhood_max(self, x: Tensor) -> Tensor:
        """(atoms, width) -> (atoms, width), with the atom itself."""

    def molecule_sum(self, x: Tensor) -> Tensor:
        """(atoms, width) -> (molecules, width)."""

    def molecule_max(self, x: Tensor) -> Tensor:
        """(atoms, width) -> (molecules, width)."""


class Network(Protocol):
    """A model's module."""

    def initial_weights(
        self, params: Mapping[str, Any], degrees: int, targets: int, rng: np.random.Generator
    ) -> Weights:
        """Fresh weights, for a training set with this many distinct atom degrees."""

    def forward(self, weights: Tensors, batch: GraphBatch) -> Tensor:
        """Standardised predictions or logits, (molecules, targets)."""

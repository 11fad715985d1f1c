"""GraphConv's weights in one flat buffer, with every width padded to whole vectors.

The padding is zero, gets zero gradients and so stays zero.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from moltune.models.cpu.simd import LANES
from moltune.models.weights import Weights

CACHE_LINE = 64


class Sizes(NamedTuple):
    degrees: int
    features: int
    filters: int
    dense_units: int
    targets: int

    @classmethod
    def of(cls, weights: Weights) -> "Sizes":
        degrees, inputs, filters = weights["conv1.weight"].shape
        return cls(degrees, inputs // 2, filters, len(weights["dense.bias"]), len(weights["head.bias"]))


class Block(NamedTuple):
    """A linear layer and the batch norm after it."""

    matrices: np.ndarray  # (groups, inputs, width)
    biases: np.ndarray  # (groups, width)
    norm: np.ndarray  # (2, width): gain, offset
    running: np.ndarray  # (2, width): mean, variance


class Parameters:
    """Zeros at first. Gradients use the same layout."""

    def __init__(self, sizes: Sizes, dtype: np.dtype) -> None:
        self._sizes = sizes
        filters, dense_units, targets = (
            padded(sizes.filters),
            padded(sizes.dense_units),
            padded(sizes.targets),
        )
        shapes = [
            *_block_shapes(sizes.degrees, 2 * sizes.features, filters),
            *_block_shapes(sizes.degrees, 2 * filters, filters),
            *_block_shapes(1, filters, dense_units),
            (1, 2 * dense_units, targets),
            (1, targets),
        ]
        stops = np.cumsum([prod(shape) for shape in shapes])
        self.vectors = aligned_zeros(stops[-1] // LANES, LANES, dtype)
        parts = np.split(self.vectors.reshape(-1), stops[:-1])
        arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.conv1, self.conv2, self.dense = Block(*arrays[:4]), Block(*arrays[4:8]), Block(*arrays[8:12])
        self.head_matrices, self.head_biases = arrays[12:]

    def load(self, weights: Weights) -> None:
        for name, view, _ in self._views():
            view[...] = weights[name].reshape(view.shape)

    def export(self) -> Weights:
        return {name: view.copy().reshape(shape) for name, view, shape in self._views()}

    def _views(self) -> Iterator[tuple[str, np.ndarray, tuple[int, ...]]]:
        """Each weight's name, its unpadded place in the buffer, and its shape outside."""
        degrees, features, filters, dense_units, targets = self._sizes
        for layer, block, inputs in (("conv1", self.conv1, features), ("conv2", self.conv2, filters)):
            yield f"{layer}.weight", _halves(block.matrices, inputs, filters), (degrees, 2 * inputs, filters)
            yield f"{layer}.bias", block.biases[:, :filters], (degrees, filters)
        yield "dense.weight", self.dense.matrices[0, :filters, :dense_units], (filters, dense_units)
        yield "dense.bias", self.dense.biases[0, :dense_units], (dense_units,)
        yield "head.weight", _halves(self.head_matrices, dense_units, targets), (2 * dense_units, targets)
        yield "head.bias", self.head_biases[0, :targets], (targets,)
        norms = (
            ("norm1", self.conv1, filters),
            ("norm2", self.conv2, filters),
            ("norm3", self.dense, dense_units),
        )
        for layer, block, width in norms:
            names = ("weight", "bias", "running_mean", "running_var")
            for name, row in zip(names, (*block.norm, *block.running), strict=True):
                yield f"{layer}.{name}", row[:width], (width,)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def aligned_zeros(rows: int, width: int, dtype: np.dtype) -> np.ndarray:
    """Zeros whose vectors never straddle a cache line."""
    size = rows * width * dtype.itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(rows, width)


def _block_shapes(groups: int, inputs: int, width: int) -> list[tuple[int, ...]]:
    return [(groups, inputs, width), (groups, width), (2, width), (2, width)]


def _halves(matrices: np.ndarray, inputs: int, outputs: int) -> np.ndarray:
    """Matrices whose input is two vectors side by side, each padded on its own."""
    return matrices.reshape(len(matrices), 2, -1, matrices.shape[-1])[:, :, :inputs, :outputs]

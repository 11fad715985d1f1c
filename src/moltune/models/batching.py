"""Which molecules go together, and which weights each atom uses. The same on every backend."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from moltune.data.features import MAX_DEGREE
from moltune.data.graphs import MoleculeGraphs

PREDICTION_ATOMS = 2048


@dataclass(frozen=True)
class Schedule:
    """The batches of every epoch, as a pure function of each fit's seed."""

    rows: np.ndarray
    batch_size: int
    seeds: tuple[int, ...]
    epochs: int

    @property
    def bounds(self) -> list[int]:
        """Where the batches of an epoch start, and where the last one stops.

        Batch norm needs a fair sample, so a batch has at least two molecules, and a remainder of less
        than half a batch joins the batch before it.
        """
        size = max(self.batch_size, 2)
        last_start = max(len(self.rows) - max((size + 1) // 2, 2), 0)
        return [*range(0, last_start + 1, size), len(self.rows)]

    def order(self, fit: int, epoch: int) -> np.ndarray:
        stream = np.random.SeedSequence(self.seeds[fit], spawn_key=(epoch,))
        return np.random.default_rng(stream).permutation(self.rows)

    def batches(self, fit: int, epoch: int) -> list[np.ndarray]:
        order = self.order(fit, epoch)
        return [order[start:stop] for start, stop in pairwise(self.bounds)]


def prediction_batches(graphs: MoleculeGraphs, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows in order, about PREDICTION_ATOMS atoms at a time."""
    batch_of_row = np.cumsum(graphs.sizes[rows]) // PREDICTION_ATOMS
    yield from np.split(rows, np.flatnonzero(np.diff(batch_of_row)) + 1)


def trained_degrees(graphs: MoleculeGraphs, rows: np.ndarray) -> np.ndarray:
    """The atom degrees that get weights of their own: those in the training molecules."""
    return np.flatnonzero(np.bincount(np.minimum(graphs.degrees[graphs.atoms_of(rows)], MAX_DEGREE)))


def degree_slots(atom_degrees: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """For each atom, the position in `trained` of the degree nearest to its own."""
    nearest = np.abs(np.arange(MAX_DEGREE + 1)[:, None] - trained).argmin(axis=1)
    return nearest[np.minimum(atom_degrees, MAX_DEGREE)]

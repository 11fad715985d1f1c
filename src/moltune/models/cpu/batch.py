"""One batch as the distinct environments in it, level by level."""

from typing import NamedTuple

import numpy as np

from moltune.data.graphs import MoleculeGraphs
from moltune.models.cpu.environments import Environments
from moltune.models.cpu.simd import kernel


class Rows(NamedTuple):
    """The rows of one layer's output."""

    environments: np.ndarray  # (rows,), each row's number in the dataset's Level
    counts: np.ndarray  # (rows,), atoms of the batch in each
    group_start: np.ndarray  # (groups + 1,), runs of rows that share a matrix
    start: np.ndarray  # (rows + 1,), into members
    members: np.ndarray  # rows of the layer below


class Batch(NamedTuple):
    conv1: Rows
    pool1: Rows
    conv2: Rows
    pool2: Rows
    molecule_start: np.ndarray  # (molecules + 1,), into molecule_members
    molecule_members: np.ndarray  # for each atom, its row of pool2


class Batcher:
    def __init__(self, graphs: MoleculeGraphs, environments: Environments, slots: np.ndarray, slot_count: int) -> None:
        self._atom_start = graphs.atom_start
        self._slots = slots
        self._slot_count = slot_count
        self._levels = (environments.conv1, environments.pool1, environments.conv2, environments.pool2)
        self._row_of = [np.zeros(len(level.start), np.int64) for level in self._levels]
        self._atom_type_rows = np.arange(len(graphs.type_features))

    def __call__(self, molecules: np.ndarray) -> Batch:
        atoms, molecule_start, by_slot, slot_start = _atoms(molecules, self._atom_start, self._slots, self._slot_count)
        convolving, pooling = (by_slot, slot_start), (atoms, np.array([0, len(atoms)]))
        layers, row_below = [], self._atom_type_rows
        for level, row_of, groups in zip(self._levels, self._row_of, (convolving, pooling) * 2, strict=True):
            layers.append(Rows(*_distinct_rows(*groups, *level, row_of, row_below)))
            row_below = row_of
        conv1, pool1, conv2, pool2 = layers
        return Batch(conv1, pool1, conv2, pool2, molecule_start, row_below[self._levels[-1].of_atom[atoms]])


@kernel
def _atoms(molecules: np.ndarray, atom_start: np.ndarray, slots: np.ndarray, slot_count: int) -> tuple[np.ndarray, ...]:
    """The batch's atoms by molecule and by degree slot, each with the starts of its runs."""
    molecule_start = np.zeros(len(molecules) + 1, np.int64)
    slot_start = np.zeros(slot_count + 1, np.int64)
    for i, molecule in enumerate(molecules):
        molecule_start[i + 1] = molecule_start[i] + atom_start[molecule + 1] - atom_start[molecule]
        for atom in range(atom_start[molecule], atom_start[molecule + 1]):
            slot_start[slots[atom] + 1] += 1
    for slot in range(slot_count):
        slot_start[slot + 1] += slot_start[slot]
    atoms, by_slot = np.empty(molecule_start[-1], np.int64), np.empty(molecule_start[-1], np.int64)
    next_free = slot_start.copy()
    for i, molecule in enumerate(molecules):
        for atom in range(atom_start[molecule], atom_start[molecule + 1]):
            atoms[molecule_start[i] + atom - atom_start[molecule]] = atom
            by_slot[next_free[slots[atom]]] = atom
            next_free[slots[atom]] += 1
    return atoms, molecule_start, by_slot, slot_start


@kernel
def _distinct_rows(
    atoms: np.ndarray,
    atom_group_start: np.ndarray,
    of_atom: np.ndarray,
    level_start: np.ndarray,
    level_members: np.ndarray,
    row_of: np.ndarray,
    row_below: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The fields of Rows. Also fills in `row_of` for the environments met."""
    environments, counts = np.empty(len(atoms), np.int64), np.zeros(len(atoms), np.int64)
    group_start, start = np.zeros(len(atom_group_start), np.int64), np.zeros(len(atoms) + 1, np.int64)
    rows = 0
    for group in range(len(atom_group_start) - 1):
        for i in range(atom_group_start[group], atom_group_start[group + 1]):
            environment = of_atom[atoms[i]]
            row = row_of[environment]
            # row_of is never cleared: an entry from an earlier batch fails this check.
            if row >= rows or environments[row] != environment:
                row = row_of[environment] = rows
                environments[row] = environment
                start[row + 1] = start[row] + level_start[environment + 1] - level_start[environment]
                rows += 1
            counts[row] += 1
        group_start[group + 1] = rows
    members = np.empty(start[rows], np.int64)
    for row in range(rows):
        shift = level_start[environments[row]] - start[row]
        for i in range(start[row], start[row + 1]):
            members[i] = row_below[level_members[i + shift]]
    return environments[:rows], counts[:rows], group_start, start[: rows + 1], members

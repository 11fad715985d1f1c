"""Atoms that a layer of GraphConv cannot tell apart.

After k graph operations an atom's value depends only on the atoms within k bonds. Molecules are
symmetric and share fragments, so a batch has far fewer distinct environments than atoms. The engine
computes each once and weights it by its count, which changes nothing but the rounding.
"""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from moltune.data.graphs import MoleculeGraphs, offsets, ranges


class Level(NamedTuple):
    """The distinct outputs of one graph operation, each made from members of the level below."""

    of_atom: np.ndarray  # (atoms,)
    start: np.ndarray  # (environments + 1,), into members
    members: np.ndarray


class SparseRows(NamedTuple):
    start: np.ndarray  # (rows + 1,), into the other two
    columns: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Environments:
    conv1: Level
    pool1: Level
    conv2: Level
    pool2: Level
    inputs: SparseRows  # for each environment of conv1, the atom's features beside its neighbours' sum


_known: WeakKeyDictionary[MoleculeGraphs, Environments] = WeakKeyDictionary()


def environments_of(graphs: MoleculeGraphs) -> Environments:
    """Worked out once, and kept for as long as the graphs are."""
    if graphs not in _known:
        conv1 = _convolution_level(graphs, graphs.atom_types)
        pool1 = _pooling_level(graphs, conv1.of_atom)
        conv2 = _convolution_level(graphs, pool1.of_atom)
        pool2 = _pooling_level(graphs, conv2.of_atom)
        _known[graphs] = Environments(conv1, pool1, conv2, pool2, _inputs(graphs, conv1))
    return _known[graphs]


def _convolution_level(graphs: MoleculeGraphs, below: np.ndarray) -> Level:
    """The members are the atom itself, then its neighbours in sorted order."""
    base = len(below)
    centres = np.repeat(np.arange(base), graphs.degrees)
    neighbours = np.sort(centres * base + below[graphs.neighbours]) % base
    return _distinct(graphs.degrees + 1, np.insert(neighbours, graphs.neighbour_start[:-1], below))


def _pooling_level(graphs: MoleculeGraphs, below: np.ndarray) -> Level:
    """A maximum ignores order and repeats, so the members are a set."""
    base = len(below)
    centres = np.repeat(np.arange(base), graphs.degrees + 1)
    pairs = np.sort(centres * base + np.insert(below[graphs.neighbours], graphs.neighbour_start[:-1], below))
    centres, members = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], base)
    return _distinct(np.bincount(centres), members)


def _distinct(lengths: np.ndarray, members: np.ndarray) -> Level:
    """Number the distinct lists among those of all atoms, by numbering ever longer prefixes."""
    start = offsets(lengths)[:-1]
    prefix = np.zeros(len(lengths), np.int64)
    for position in range(lengths.max()):
        longer = np.flatnonzero(lengths > position)
        keys = prefix[longer] * len(lengths) + members[start[longer] + position]
        prefix[longer] = prefix.max() + 1 + np.unique(keys, return_inverse=True)[1]
    _, example, of_atom = np.unique(prefix, return_index=True, return_inverse=True)
    return Level(of_atom, offsets(lengths[example]), members[ranges(start[example], lengths[example])])


def _inputs(graphs: MoleculeGraphs, conv1: Level) -> SparseRows:
    own = graphs.type_features[conv1.members[conv1.start[:-1]]]
    everyone = np.add.reduceat(graphs.type_features[conv1.members], conv1.start[:-1])
    dense = np.hstack([own, everyone - own])
    rows, columns = np.nonzero(dense)
    return SparseRows(offsets(np.bincount(rows)), columns.copy(), dense[rows, columns])

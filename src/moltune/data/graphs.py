"""A dataset's molecular graphs, packed into a few arrays."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rdkit import Chem, rdBase

from moltune.data.features import (
    ATOM_FEATURES,
    BOND_FEATURES,
    AtomType,
    BondType,
    atom_type,
    bond_type,
    encode,
    encode_bond,
)
from moltune.errors import MoltuneError


@dataclass(frozen=True, eq=False)
class MoleculeGraphs:
    """Atoms are numbered through the whole dataset, molecule after molecule."""

    type_features: np.ndarray  # (atom types, ATOM_FEATURES)
    atom_types: np.ndarray  # (atoms,), rows of type_features
    atom_start: np.ndarray  # (molecules + 1,), each molecule's first atom
    neighbour_start: np.ndarray  # (atoms + 1,), each atom's first entry in neighbours
    neighbours: np.ndarray  # (2 * bonds,), atoms
    bond_features: np.ndarray  # (bond types, BOND_FEATURES)
    bond_types: np.ndarray  # (2 * bonds,), beside neighbours; rows of bond_features
    descriptors: np.ndarray  # (molecules, descriptors); it has no columns unless a model needs them

    def __len__(self) -> int:
        return len(self.atom_start) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """Atoms in each molecule."""
        return np.diff(self.atom_start)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Neighbours of each atom."""
        return np.diff(self.neighbour_start)

    def atoms_of(self, rows: np.ndarray) -> np.ndarray:
        """The atoms of these molecules, in order."""
        return ranges(self.atom_start[rows], self.sizes[rows])


def featurise(smiles: Sequence[str]) -> MoleculeGraphs:
    types: dict[AtomType, int] = {}
    bond_kinds: dict[BondType, int] = {}
    atom_types, neighbours, bond_types = array("q"), array("q"), array("q")
    atom_start, neighbour_start = array("q", [0]), array("q", [0])
    with rdBase.BlockLogs():
        for text in smiles:
            molecule = Chem.MolFromSmiles(text)
            if molecule is None or molecule.GetNumAtoms() == 0:
                raise MoltuneError(f"{text!r} is not the SMILES of a molecule")
            first, rings = len(atom_types), molecule.GetRingInfo()
            for index in range(molecule.GetNumAtoms()):
                atom = molecule.GetAtomWithIdx(index)
                atom_types.append(types.setdefault(atom_type(atom), len(types)))
                for bond in atom.GetBonds():
                    neighbours.append(first + bond.GetOtherAtomIdx(index))
                    bond_types.append(bond_kinds.setdefault(bond_type(bond, rings), len(bond_kinds)))
                neighbour_start.append(len(neighbours))
            atom_start.append(len(atom_types))
    return MoleculeGraphs(
        type_features=np.array([encode(kind) for kind in types], dtype=np.float32).reshape(-1, ATOM_FEATURES),
        atom_types=np.array(atom_types),
        atom_start=np.array(atom_start),
        neighbour_start=np.array(neighbour_start),
        neighbours=np.array(neighbours),
        bond_features=np.array([encode_bond(kind) for kind in bond_kinds], np.float32).reshape(-1, BOND_FEATURES),
        bond_types=np.array(bond_types),
        descriptors=np.empty((len(smiles), 0), np.float32),
    )


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(lengths)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """range(start, start + length) for each pair, laid end to end."""
    bounds = offsets(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)

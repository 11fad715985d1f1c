"""The 75 atom features of DeepChem's GraphConv, and bond features for the models that use them."""

from typing import NamedTuple

import numpy as np
from rdkit import Chem

ELEMENTS = (
    "C", "N", "O", "S", "F", "Si", "P", "Cl", "Br", "Mg", "Na", "Ca", "Fe", "As", "Al",
    "I", "B", "V", "K", "Tl", "Yb", "Sb", "Sn", "Ag", "Pd", "Co", "Se", "Ti", "Zn", "H",
    "Li", "Ge", "Cu", "Au", "Ni", "Cd", "In", "Mn", "Zr", "Cr", "Pt", "Hg", "Pb", "other",
)  # fmt: skip
HYBRIDISATIONS = tuple(Chem.HybridizationType.names[name] for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2"))
MAX_DEGREE = 10
MAX_IMPLICIT_VALENCE = 6
MAX_HYDROGENS = 4
ATOM_FEATURES = 75
BOND_ORDERS = tuple(Chem.BondType.names[name] for name in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC", "OTHER"))
RING_SIZES = (0, 3, 4, 5, 6, 7)  # 0 outside any ring; the last stands for larger rings too
BOND_FEATURES = 12


class AtomType(NamedTuple):
    """All that the features say about an atom. A dataset has few distinct ones."""

    element: str
    degree: int
    implicit_valence: int
    charge: int
    radical_electrons: int
    hybridisation: Chem.HybridizationType
    aromatic: bool
    hydrogens: int


def atom_type(atom: Chem.Atom) -> AtomType:
    return AtomType(
        atom.GetSymbol(),
        atom.GetDegree(),
        atom.GetValence(Chem.ValenceType.IMPLICIT),
        atom.GetFormalCharge(),
        atom.GetNumRadicalElectrons(),
        atom.GetHybridization(),
        atom.GetIsAromatic(),
        atom.GetTotalNumHs(),
    )


def encode(atom: AtomType) -> np.ndarray:
    """The feature vector, (ATOM_FEATURES,)."""
    return np.array(
        [
            *_one_hot(atom.element, ELEMENTS),
            *_one_hot(atom.degree, range(MAX_DEGREE + 1)),
            *_one_hot(atom.implicit_valence, range(MAX_IMPLICIT_VALENCE + 1)),
            atom.charge,
            atom.radical_electrons,
            *_one_hot(atom.hybridisation, HYBRIDISATIONS),
            atom.aromatic,
            *_one_hot(atom.hydrogens, range(MAX_HYDROGENS + 1)),
        ],
        dtype=np.float32,
    )


class BondType(NamedTuple):
    order: Chem.BondType
    conjugated: bool
    smallest_ring: int


def bond_type(bond: Chem.Bond, rings: Chem.RingInfo) -> BondType:
    return BondType(bond.GetBondType(), bond.GetIsConjugated(), rings.MinBondRingSize(bond.GetIdx()))


def encode_bond(bond: BondType) -> np.ndarray:
    """The feature vector, (BOND_FEATURES,)."""
    features = [*_one_hot(bond.order, BOND_ORDERS), bond.conjugated, *_one_hot(bond.smallest_ring, RING_SIZES)]
    return np.array(features, dtype=np.float32)


def _one_hot(value: object, choices: tuple | range) -> list[bool]:
    """A value that is not among the choices falls in the last bucket."""
    bucket = value if value in choices else choices[-1]
    return [bucket == choice for choice in choices]

"""Parse one SMILES strictly, and name the structure and scaffold that it stands for."""

import re

from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

MAX_ATOMS = 1000
MAX_CHARACTERS = 20_000
_SMILES_AND_CXSMILES_SUFFIX = re.compile(r"\S+(\s+\|[^|]*\|)?")


def parse(smiles: str) -> Chem.Mol:
    """The molecule, or a ValueError that says why there is none."""
    if not smiles:
        raise ValueError("is empty")
    if len(smiles) > MAX_CHARACTERS:
        raise ValueError(f"is longer than the limit of {MAX_CHARACTERS:,} characters")
    if not _SMILES_AND_CXSMILES_SUFFIX.fullmatch(smiles):
        raise ValueError("has a space in it, and RDKit would read only the part before the space")
    if not smiles.isascii():
        raise ValueError("has a character that SMILES does not use")
    with rdBase.BlockLogs():
        # Counted before sanitising, which is slow on huge ring systems.
        unchecked = Chem.MolFromSmiles(smiles, sanitize=False)
        if unchecked is None:
            raise ValueError("does not parse as SMILES")
        if unchecked.GetNumHeavyAtoms() > MAX_ATOMS:
            raise ValueError(f"has more than the limit of {MAX_ATOMS:,} heavy atoms")
        molecule = Chem.MolFromSmiles(smiles)
        if molecule is None:
            causes = [problem.Message() for problem in Chem.DetectChemistryProblems(unchecked)]
            raise ValueError(f"is not a valid molecule ({'; '.join(causes) or 'RDKit rejects it'})")
    if molecule.GetNumAtoms() > MAX_ATOMS:  # Hydrogens that RDKit cannot fold into a neighbour.
        raise ValueError(f"has more than the limit of {MAX_ATOMS:,} atoms")
    return molecule


def structure(molecule: Chem.Mol) -> str:
    return Chem.MolToSmiles(molecule)


def skeleton(molecule: Chem.Mol) -> str:
    """The structure without stereochemistry or isotopes: what a network that ignores them sees."""
    return Chem.MolToSmiles(molecule, isomericSmiles=False)


def scaffold(molecule: Chem.Mol) -> str:
    """The Bemis-Murcko scaffold. All acyclic molecules share the empty one."""
    return skeleton(MurckoScaffold.GetScaffoldForMol(molecule))

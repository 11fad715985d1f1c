import numpy as np
import pytest

from moltune.data.features import ATOM_FEATURES
from moltune.data.graphs import featurise
from moltune.errors import MoltuneError

DEGREE, VALENCE, CHARGE, RADICALS, HYBRIDISATION, AROMATIC, HYDROGENS = 44, 55, 62, 63, 64, 69, 70


@pytest.mark.parametrize(
    ("smiles", "expected"),
    [
        ("CO", {0: 1, DEGREE + 1: 1, VALENCE + 3: 1, HYBRIDISATION + 2: 1, HYDROGENS + 3: 1}),
        ("n1ccccc1", {1: 1, DEGREE + 2: 1, VALENCE: 1, HYBRIDISATION + 1: 1, AROMATIC: 1, HYDROGENS: 1}),
        ("[O-]C", {2: 1, DEGREE + 1: 1, VALENCE: 1, CHARGE: -1, HYBRIDISATION + 2: 1, HYDROGENS: 1}),
        ("[CH3]", {0: 1, DEGREE: 1, VALENCE: 1, RADICALS: 1, HYBRIDISATION + 2: 1, HYDROGENS + 3: 1}),
        ("[U]" + "(F)" * 11 + "F", {43: 1, DEGREE + 10: 1, VALENCE: 1, HYBRIDISATION + 4: 1, HYDROGENS: 1}),
    ],
)
def test_the_first_atoms_features(smiles, expected):
    graphs = featurise([smiles])
    features = graphs.type_features[graphs.atom_types[0]]
    assert features.shape == (ATOM_FEATURES,)
    assert {int(column): features[column] for column in np.flatnonzero(features)} == expected


def test_molecules_are_packed_in_order_with_salts_as_written():
    graphs = featurise(["CCO", "[Na+].[Cl-]", "CC"])
    assert len(graphs) == 3
    assert graphs.sizes.tolist() == [3, 2, 2]
    assert graphs.degrees.tolist() == [1, 2, 1, 0, 0, 1, 1]
    assert graphs.neighbours.tolist() == [1, 0, 2, 1, 6, 5]
    assert graphs.atoms_of(np.array([2, 0])).tolist() == [5, 6, 0, 1, 2]


@pytest.mark.parametrize("smiles", ["C1CC", ""])
def test_what_is_not_a_molecule_is_refused(smiles):
    with pytest.raises(MoltuneError, match="not the SMILES"):
        featurise(["C", smiles])

import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from rdkit import Chem

from moltune.data.graphs import featurise
from moltune.errors import MoltuneError
from moltune.models import batching
from moltune.models.registry import MODELS, ModelKind
from moltune.models.runtime import choose_runtime
from moltune.models.training import load_fits, start_fits, warm_up
from tests.models.support import (
    BONDLESS,
    HIGH_DEGREE,
    PARAMS,
    RUNTIMES,
    every_runtime,
    freesolv,
    trained,
)

SMILES, LABELS = freesolv()[0][:40], freesolv()[1][:40]
ROWS = np.arange(40)


def predict_new(fits, smiles, where):
    loaded = load_fits("graphconv", featurise(smiles), fits.weights(), choose_runtime(*where))
    return loaded.predict(np.arange(len(smiles)))


@every_runtime
def test_it_learns_hydration_energies_of_unseen_molecules(where):
    smiles, labels = freesolv()
    train, test = np.split(np.random.default_rng(0).permutation(len(smiles)), [512])
    fits = trained(where, smiles, labels, train, epochs=15, filters=48, dense_units=64, batch_size=32)
    assert np.sqrt(np.mean((fits.predict(test) - labels[test]) ** 2)) < 0.65 * labels[test].std()


@every_runtime
def test_atom_order_changes_no_prediction(where):
    rewritten = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=1)[0] for smiles in SMILES]
    assert sum(a != b for a, b in zip(SMILES, rewritten, strict=True)) > 20
    fits = trained(where, SMILES, LABELS)
    np.testing.assert_allclose(predict_new(fits, rewritten, where), fits.predict(ROWS), atol=1e-4)


@every_runtime
def test_the_rest_of_the_batch_changes_no_prediction(where, monkeypatch):
    fits = trained(where, SMILES, LABELS)
    together = fits.predict(ROWS)
    alone = np.concatenate([fits.predict(np.array([row])) for row in ROWS], axis=1)
    np.testing.assert_allclose(alone, together, atol=1e-4)
    monkeypatch.setattr(batching, "PREDICTION_ATOMS", 30)
    shuffled = np.array([7, 7, *ROWS[::-1], 3])
    np.testing.assert_allclose(fits.predict(shuffled), together[:, shuffled], atol=1e-4)
    assert fits.predict(ROWS[:0]).shape == (1, 0, 1)


@every_runtime
def test_labels_outside_the_training_rows_are_not_read(where):
    hidden = np.where(ROWS[:, None] < 30, LABELS, np.nan)
    np.testing.assert_array_equal(*(trained(where, SMILES, y, ROWS[:30]).predict(ROWS) for y in (LABELS, hidden)))


@every_runtime
def test_predictions_are_in_each_targets_own_units(where):
    labels = np.hstack([LABELS, LABELS**2])
    plain, rescaled = (trained(where, SMILES, y, epochs=1).predict(ROWS) for y in (labels, labels * [1, 1024]))
    assert plain.shape == (1, 40, 2)
    np.testing.assert_allclose(rescaled, plain * [1, 1024])
    assert trained(where, SMILES, LABELS + 1000).predict(ROWS).mean() == pytest.approx(1000, abs=15)


@every_runtime
def test_a_fit_depends_on_its_own_seed_alone(where):
    three = trained(where, SMILES, LABELS, seeds=[5, 2**32 - 1, 7]).predict(ROWS)
    one = trained(where, SMILES, LABELS, seeds=[2**32 - 1]).predict(ROWS)
    # Stacked fits share their padding, and so their rounding.
    np.testing.assert_allclose(three[1], one[0], rtol=0, atol=0 if where[0] == "cpu" else 0.1)
    assert np.abs(three[0] - three[1]).max() > 1


@every_runtime
def test_training_leaves_global_random_state_alone(where):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    trained(where, SMILES, LABELS)
    assert states() == before


@every_runtime
def test_predicting_does_not_change_training(where):
    fits = start_fits("graphconv", featurise(SMILES), LABELS, ROWS, PARAMS, [0], 2, choose_runtime(*where))
    for _ in range(2):
        fits.predict(ROWS)
        fits.train_epoch()
    np.testing.assert_array_equal(fits.predict(ROWS), trained(where, SMILES, LABELS).predict(ROWS))
    with pytest.raises(RuntimeError, match="2 epochs"):
        fits.train_epoch()


@every_runtime
def test_another_process_gets_the_same_bits(where):
    expected = trained(where, SMILES, LABELS).predict(ROWS).tobytes().hex()
    program = (
        "from tests.models.test_training import *;"
        f"print(trained({where}, SMILES, LABELS).predict(ROWS).tobytes().hex())"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == expected


@every_runtime
@pytest.mark.parametrize("elsewhere", RUNTIMES)
def test_weights_load_on_every_backend(where, elsewhere):
    fits = trained(where, SMILES, LABELS, seeds=[0, 1])
    np.testing.assert_allclose(predict_new(fits, SMILES[:9], elsewhere), fits.predict(ROWS[:9]), atol=1e-4)


@every_runtime
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_diverged_fit_predicts_nothing_finite(where):
    assert not np.isfinite(trained(where, SMILES, LABELS, learning_rate=1e30).predict(ROWS)).any()


@every_runtime
@pytest.mark.parametrize(
    ("smiles", "batch_size"),
    [
        pytest.param(BONDLESS, 1, id="no bonds at all"),
        pytest.param(["C", "O", "N", "S", "[Ne]"], 4, id="five lone atoms in fours"),
        pytest.param([*HIGH_DEGREE, "CCO"], 2, id="beyond the feature table"),
        pytest.param(["CCO", "OCC", "CCN"], 512, id="batch larger than the data"),
    ],
)
def test_odd_training_sets_are_fitted(where, smiles, batch_size):
    labels = np.arange(len(smiles))
    fits = trained(where, smiles, labels, epochs=60, batch_size=batch_size, learning_rate=0.01)
    alone = np.concatenate([fits.predict(np.array([row])).ravel() for row in labels])
    assert np.corrcoef(alone, labels)[0, 1] > 0.5


@every_runtime
def test_degrees_unseen_in_training_have_no_weights_and_predict_within_reach(where):
    strangers = BONDLESS + HIGH_DEGREE
    labels = np.vstack([LABELS, np.full((len(strangers), 1), np.nan)])
    train = [row for row in ROWS if featurise([SMILES[row]]).sizes[0] > 1]
    fits = trained(where, SMILES + strangers, labels, train, epochs=10)
    (weights,) = fits.weights()
    assert weights["degrees"].tolist() == [1, 2, 3, 4] and len(weights["conv2.weight"]) == 4
    assert np.abs(fits.predict(np.arange(40, len(labels))) - LABELS.mean()).max() < 6 * LABELS.std()


@every_runtime
def test_constant_training_labels_are_not_divided_by_zero(where):
    assert np.isfinite(trained(where, SMILES, np.full(40, 3.0)).predict(ROWS)).all()


def test_one_training_row_is_refused():
    with pytest.raises(MoltuneError, match="at least 2 molecules"):
        trained(("cpu", "fused"), SMILES, LABELS, [0])


@every_runtime
def test_a_new_model_is_one_module_and_one_registry_entry(where, monkeypatch):
    space = {"batch_size": {"low": 8, "high": 8}, "learning_rate": {"choices": [0.01]}}
    kind = ModelKind("tests.models.atom_counts", space, {"batch_size": 8, "learning_rate": 0.01})
    monkeypatch.setitem(MODELS, "atom_counts", kind)
    runtime, graphs = choose_runtime(*where), featurise(SMILES)
    warm_up("atom_counts", runtime)
    sizes = graphs.sizes[:, None]
    fits = start_fits("atom_counts", graphs, sizes, ROWS, {"batch_size": 8, "learning_rate": 0.01}, [0], 30, runtime)
    for _ in range(30):
        fits.train_epoch()
    assert np.corrcoef(fits.predict(ROWS).ravel(), graphs.sizes)[0, 1] > 0.8

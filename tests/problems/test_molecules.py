from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from moltune.data.stored import StoredMolecules
from moltune.experiment.spec import DatasetSpec, ModelSpec
from moltune.models.registry import MODELS
from moltune.problems.base import Compute
from moltune.problems.molecule_scoring import Scorer
from moltune.problems.registry import build_problem
from moltune.seeds import derive_seed

SETTING = {"batch_size": 64, "learning_rate": 0.003, "filters": 16, "dense_units": 16}


@pytest.fixture(scope="module")
def freesolv():
    dataset = build_problem(ModelSpec()).read(DatasetSpec(name="freesolv"), "random", [0])
    return StoredMolecules.decode(dataset.content)


def opened(stored, **options):
    return build_problem(ModelSpec(epochs=3, report_every=2, **options)).open(stored.encode(), Compute("cpu"))


@pytest.mark.parametrize(("kind", "setting"), [("graphconv", SETTING), ("mpnn", MODELS["mpnn"].default_setting)])
def test_test_labels_change_no_trial(freesolv, kind, setting):
    labels = np.array(freesolv.labels)
    labels[freesolv.split(0).test] += 100
    honest, tampered = opened(freesolv, kind=kind), opened(replace(freesolv, labels=labels.tolist()), kind=kind)
    curve = list(honest.trial(setting, 0, 1))
    assert [step for step, _ in curve] == [2, 3]
    assert list(tampered.trial(setting, 0, 1)) == curve
    (before,), (after,) = (evaluator.final_fits(setting, 0, [1]) for evaluator in (honest, tampered))
    assert (before.train, before.valid, before.model) == (after.train, after.valid, after.model)
    assert after.test > 90 > before.test


def test_a_trials_value_is_the_mean_of_its_fits_in_the_datas_units(freesolv):
    evaluator = opened(freesolv, fits_per_trial=2)
    *_, (_, value) = evaluator.trial(SETTING, 0, 7)
    fits = evaluator.final_fits(SETTING, 0, [derive_seed(7, fit) for fit in range(2)])
    assert fits[0] != fits[1]
    assert value == pytest.approx(np.mean([fit.valid for fit in fits]))
    in_joules = opened(replace(freesolv, labels=(4096 * np.array(freesolv.labels)).tolist()), fits_per_trial=2)
    assert list(in_joules.trial(SETTING, 0, 7))[-1][1] == pytest.approx(4096 * value)


def test_roc_auc_equals_scikit_learns_with_ties_gaps_and_one_class_targets():
    rng = np.random.default_rng(0)
    labels, predicted = rng.integers(2, size=(60, 3)).astype(float), rng.random((2, 60, 3)).round(1)
    labels[:25, 1], labels[:, 2] = np.nan, 0
    expected = (
        roc_auc_score(labels[:, 0], predicted[0, :, 0]) + roc_auc_score(labels[25:, 1], predicted[0, 25:, 1])
    ) / 2
    predicted[1, 0, 0] = np.nan
    np.testing.assert_allclose(Scorer(True, labels).overall(predicted, labels), [expected, np.nan])


def test_targets_in_different_units_count_alike():
    labels = np.array([[-1, -1000], [1, 1000], [np.nan, np.nan]])
    predicted = labels[None] + [0.5, 100]
    assert Scorer(False, labels).overall(predicted, labels) == pytest.approx([0.3])

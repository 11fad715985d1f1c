from dataclasses import replace

import numpy as np
import pytest

from moltune.experiment.spec import DatasetSpec, ModelSpec
from moltune.problems.base import Compute
from moltune.problems.molecules import StoredMolecules
from moltune.problems.registry import build_problem
from moltune.seeds import derive_seed

SETTING = {"batch_size": 64, "learning_rate": 0.003, "filters": 16, "dense_units": 16}


@pytest.fixture(scope="module")
def freesolv():
    dataset = build_problem(ModelSpec()).read(DatasetSpec(name="freesolv"), "random", [0])
    return StoredMolecules.decode(dataset.content)


def opened(stored, **options):
    return build_problem(ModelSpec(epochs=3, report_every=2, **options)).open(stored.encode(), Compute("cpu"))


def test_test_labels_change_no_trial(freesolv):
    labels = np.array(freesolv.labels)
    labels[freesolv.split(0).test] += 100
    honest, tampered = opened(freesolv), opened(replace(freesolv, labels=labels.tolist()))
    curve = list(honest.trial(SETTING, 0, 1))
    assert [step for step, _ in curve] == [2, 3]
    assert list(tampered.trial(SETTING, 0, 1)) == curve
    (before,), (after,) = (evaluator.final_fits(SETTING, 0, [1]) for evaluator in (honest, tampered))
    assert (before.train, before.valid) == (after.train, after.valid)
    assert after.test > 90 > before.test


def test_a_trials_value_is_the_mean_of_its_fits_in_the_datas_units(freesolv):
    evaluator = opened(freesolv, fits_per_trial=2)
    *_, (_, value) = evaluator.trial(SETTING, 0, 7)
    fits = evaluator.final_fits(SETTING, 0, [derive_seed(7, fit) for fit in range(2)])
    assert fits[0] != fits[1]
    assert value == pytest.approx(np.mean([fit.valid for fit in fits]))
    in_joules = opened(replace(freesolv, labels=(4096 * np.array(freesolv.labels)).tolist()), fits_per_trial=2)
    assert list(in_joules.trial(SETTING, 0, 7))[-1][1] == pytest.approx(4096 * value)

"""Every engine computes the reference network, and so they agree with one another."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from moltune.models.cpu.engine import GraphConvEngine
from tests.models import reference
from tests.models.support import (
    BONDLESS,
    HIGH_DEGREE,
    PARAMS,
    TIED,
    awkward_molecules,
    build,
    ensemble,
    every_engine,
    lesson,
)

SMILES = awkward_molecules()
LESSON = lesson(len(SMILES), batch_size=4)
BATCHES = {
    "all": np.arange(len(SMILES)),
    "bondless": np.array([SMILES.index(smiles) for smiles in BONDLESS]),
    "tied": np.array([SMILES.index(smiles) for smiles in TIED[:-1]]),
    "high degree": np.array([SMILES.index(smiles) for smiles in HIGH_DEGREE]),
}
TOLERANCE = {np.float32: 2e-4, np.float64: 1e-9}

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])
every_batch = pytest.mark.parametrize("batch", BATCHES)


@cache
def expected_gradients(batch):
    return [reference.gradients(ensemble(SMILES, np.float64), fit, LESSON.labels, BATCHES[batch]) for fit in (0, 1)]


@cache
def expected_weights():
    return [reference.weights_after_epoch(ensemble(SMILES, np.float64), fit, LESSON) for fit in (0, 1)]


@every_engine
@both_precisions
@every_batch
def test_outputs(name, dtype, batch):
    rows = BATCHES[batch]
    expected = [reference.predictions(ensemble(SMILES, np.float64), fit, rows) for fit in (0, 1)]
    np.testing.assert_allclose(build(name, SMILES, dtype).predict(rows), expected, atol=TOLERANCE[dtype] / 10)


@every_engine
@both_precisions
@every_batch
def test_gradients(name, dtype, batch):
    found = build(name, SMILES, dtype).trainer(LESSON).gradients(BATCHES[batch])
    for actual, expected in zip(found, expected_gradients(batch), strict=True):
        assert actual.keys() == expected.keys()
        largest = max(np.abs(array).max() for array in expected.values())
        for key, array in expected.items():
            np.testing.assert_allclose(actual[key], array, rtol=0, atol=TOLERANCE[dtype] * largest, err_msg=key)


@every_engine
@both_precisions
def test_ten_adam_steps(name, dtype):
    assert len(LESSON.schedule.batches(0, 0)) == 10
    engine = build(name, SMILES, dtype)
    engine.trainer(LESSON).train_epoch(0)
    # A captured Adam counts its steps in float32.
    tolerance = 1e-8 if dtype == np.float64 and name != "cuda" else 2e-5
    for actual, expected in zip(engine.weights(), expected_weights(), strict=True):
        for key, array in expected.items():
            np.testing.assert_allclose(actual[key], array, rtol=0, atol=tolerance, err_msg=key)


@every_engine
def test_a_second_epoch_continues_adam(name):
    """The first epoch's moments and step count carry over, as they do in torch's own optimiser."""
    engines = [build(which, SMILES, np.float64) for which in (name, "kernels" if name != "kernels" else "stacked")]
    for engine in engines:
        trainer = engine.trainer(lesson(len(SMILES), batch_size=16, epochs=2))
        trainer.train_epoch(0)
        trainer.train_epoch(1)
    np.testing.assert_allclose(*(engine.predict(BATCHES["all"]) for engine in engines), rtol=0, atol=1e-5)


def test_hand_written_gradients_match_finite_differences():
    start, rows, step = ensemble(SMILES, np.float64, fits=1), BATCHES["all"], 1e-7
    gradients = GraphConvEngine(start).trainer(lesson(len(SMILES), fits=1)).gradients(rows)[0]

    def loss(key, change):
        engine = GraphConvEngine(replace(start, weights=[start.weights[0] | {key: start.weights[0][key] + change}]))
        (fit,) = engine.fits
        predicted = engine.passes.forward(fit, engine.batch(rows), training=True) + fit.head_biases
        return np.mean((predicted[:, :2] - LESSON.labels[rows]) ** 2)

    for key, gradient in gradients.items():
        direction = np.random.default_rng(0).normal(size=gradient.shape)
        slope = (loss(key, step * direction) - loss(key, -step * direction)) / (2 * step)
        assert slope == pytest.approx(np.sum(gradient * direction), rel=1e-5, abs=1e-7), key


def test_kernels_at_widths_beyond_one_cache_block():
    wide = {"params": PARAMS | {"filters": 272, "dense_units": 528}, "fits": 1}
    (actual,), (expected,) = (
        build(name, SMILES, np.float64, **wide).trainer(lesson(len(SMILES), fits=1)).gradients(BATCHES["all"])
        for name in ("kernels", "stacked")
    )
    for key, array in expected.items():
        np.testing.assert_allclose(actual[key], array, rtol=0, atol=1e-9, err_msg=key)


@every_engine
def test_weights_come_out_as_they_went_in(name):
    for actual, expected in zip(
        build(name, SMILES, np.float32).weights(), ensemble(SMILES, np.float32).weights, strict=True
    ):
        assert actual.keys() == expected.keys()
        for key, array in expected.items():
            np.testing.assert_array_equal(actual[key], array, strict=True)

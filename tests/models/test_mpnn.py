"""The bond-aware network, and the losses and schedule that came with it, on every engine."""

from dataclasses import replace
from functools import cache
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from rdkit import Chem
from sklearn.metrics import roc_auc_score

from moltune.data.descriptors import NAMES, describe, quantiles_of, rank_scaled
from moltune.models import mpnn
from moltune.models.engine import Ensemble
from moltune.models.registry import MODELS
from moltune.models.runtime import choose_runtime
from moltune.models.training import load_fits, model_inputs, start_fits
from tests.models import reference
from tests.models.support import (
    BONDLESS,
    CUDA,
    DGL,
    ENGINES,
    HIGH_DEGREE,
    RUNTIMES,
    awkward_molecules,
    build,
    ensemble,
    every_engine,
    every_runtime,
    freesolv,
    lesson,
)
from tests.models.test_stacked import recorded_steps

SMILES = awkward_molecules()
ROWS = np.arange(len(SMILES))
SETTING = MODELS["mpnn"].default_setting | {"width": 12, "depth": 2, "dense_units": 10}


@cache
def start():
    graphs, rng = model_inputs("mpnn", SMILES), np.random.default_rng(0)
    graphs = replace(graphs, descriptors=rank_scaled(graphs.descriptors, quantiles_of(graphs.descriptors)))
    fits = [mpnn.initial_weights(SETTING, 0, 2, rng) for _ in range(2)]
    fits = [{key: array + rng.uniform(-0.1, 0.1, array.shape) for key, array in fit.items()} for fit in fits]
    return Ensemble(mpnn, fits, np.arange(11), graphs, "cpu")


def engine(name):
    path, device = ENGINES[name]
    choose_runtime(device, "fused")
    return resolve_name(path)(replace(start(), device=device))


def with_gaps(classify, **changes):
    full = lesson(len(SMILES))
    known = (np.random.default_rng(2).random(full.labels.shape) < 0.6).astype(np.float32)
    known[:3] = 0
    labels = (full.labels > 0 if classify else full.labels) * known
    return replace(full, labels=labels, known=known, classify=classify, **changes)


def plain_loss(predicted, taught, rows):
    known = taught.known[rows] == 1
    guesses, labels = predicted[known], torch.tensor(taught.labels[rows][known], dtype=torch.float64)
    if taught.classify:
        return -(labels * guesses.sigmoid().log() + (1 - labels) * (1 - guesses.sigmoid()).log()).mean()
    return (guesses - labels).square().mean()


def bond_by_bond(weights, graphs, rows):
    """The network in training mode, written out with no batch operation."""

    def linear(x, layer):
        return torch.as_tensor(x).double() @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    atoms = graphs.atoms_of(rows).tolist()
    x = linear(graphs.type_features[graphs.atom_types[atoms]], "embed")
    for block in range(SETTING["depth"]):
        messages = torch.zeros_like(x)
        for place, atom in enumerate(atoms):
            for bond in range(graphs.neighbour_start[atom], graphs.neighbour_start[atom + 1]):
                gate = linear(graphs.bond_features[graphs.bond_types[bond]], f"gate{block}")
                messages[place] += gate * x[atoms.index(graphs.neighbours[bond])]
        z = linear(torch.hstack([x, messages]), f"update{block}")
        z = (z - z.mean(0)) / (z.var(0, correction=0) + 1e-3).sqrt()
        x = x + (z * weights[f"norm{block}.weight"] + weights[f"norm{block}.bias"]).relu()
    pooled = [torch.cat([m.sum(0) / 20, m.mean(0), m.amax(0)]) for m in x.split(graphs.sizes[rows].tolist())]
    return linear(
        linear(torch.hstack([torch.stack(pooled), torch.tensor(graphs.descriptors[rows])]), "dense").relu(), "head"
    )


def assert_gradients(found, weights):
    for key, actual in found.items():
        np.testing.assert_allclose(actual, weights[key].grad, rtol=0, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("name", [DGL, "stacked", CUDA])
@pytest.mark.parametrize("classify", [False, True])
def test_gradients_match_the_network_written_bond_by_bond(name, classify):
    taught, weights = with_gaps(classify), reference.tensors(start().weights[1])
    plain_loss(bond_by_bond(weights, start().graphs, ROWS), taught, ROWS).backward()
    found = engine(name).trainer(taught).gradients(ROWS)[1]
    assert "gate1.weight" in found
    assert_gradients(found, weights)


@pytest.mark.parametrize("name", [DGL, "stacked", CUDA])
def test_an_epoch_follows_one_cycle_with_weight_decay(name):
    taught, weights = with_gaps(False, one_cycle=True, weight_decay=0.5), reference.tensors(start().weights[0])
    trainable = {key: tensor for key, tensor in weights.items() if tensor.requires_grad}
    optimiser = torch.optim.AdamW(trainable.values(), weight_decay=0.5)
    shares = [0.5, *np.arange(8.5, 0, -1) / 9]
    for rows, share in zip(taught.schedule.batches(0, 0), shares, strict=True):
        optimiser.param_groups[0]["lr"] = share * taught.learning_rate
        optimiser.zero_grad()
        plain_loss(bond_by_bond(weights, start().graphs, rows), taught, rows).backward()
        optimiser.step()
    trained = engine(name)
    trained.trainer(taught).train_epoch(0)
    for key, tensor in trainable.items():
        np.testing.assert_allclose(trained.weights()[0][key], tensor.detach(), rtol=0, atol=2e-6, err_msg=key)


@every_engine
@pytest.mark.parametrize("classify", [False, True])
def test_graphconv_learns_classes_and_skips_missing_labels(name, classify):
    taught, initial = with_gaps(classify), ensemble(SMILES, np.float64)
    weights = reference.tensors(initial.weights[0])
    plain_loss(reference.forward(weights, initial.graphs, initial.degrees, ROWS, True)[0], taught, ROWS).backward()
    trainer = build(name, SMILES, np.float64).trainer(taught)
    assert_gradients(trainer.gradients(ROWS)[0], weights)
    assert not any(gradient.any() for gradient in trainer.gradients(ROWS[:3])[0].values())


def test_its_step_can_be_captured_on_a_gpu():
    first, *others = recorded_steps(engine("stacked"))
    assert others and all(step == first for step in others)
    used = {name.partition(".")[0].rstrip("_") for name, _ in first}
    assert not used & {"_local_scalar_dense", "nonzero", "lift_fresh", "index_add", "scatter_add", "index_put"}


def trained(where, kind, smiles, labels, rows, epochs, classify=False, **setting):
    setting = MODELS[kind].default_setting | setting
    inputs, runtime = model_inputs(kind, smiles), choose_runtime(*where)
    fits = start_fits(kind, inputs, labels, rows, setting, [0], epochs, runtime, classify=classify)
    for _ in range(epochs):
        fits.train_epoch()
    return fits


@every_runtime
@pytest.mark.parametrize("kind", MODELS)
def test_it_classifies_unseen_molecules_from_half_the_labels(where, kind):
    smiles, energies = (part[:300] for part in freesolv())
    truth = np.hstack([energies < -4, energies > -1]).astype(float)
    labels = np.where(np.random.default_rng(0).random(truth.shape) < 0.5, truth, np.nan)
    (predicted,) = trained(where, kind, smiles, labels, np.arange(220), 12, True, batch_size=32).predict(
        np.arange(220, 300)
    )
    assert 0 <= predicted.min() < 0.3 < 0.7 < predicted.max() <= 1
    assert roc_auc_score(truth[220:], predicted) > 0.85


@every_runtime
@pytest.mark.parametrize("elsewhere", RUNTIMES)
def test_a_saved_fit_ignores_atom_order_and_companions_on_any_backend(where, elsewhere):
    labels = np.random.default_rng(0).normal(size=(len(SMILES), 1))
    fits = trained(where, "mpnn", SMILES, labels, ROWS, 5, batch_size=8)
    rewritten = [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=1)[0] for smiles in SMILES]
    runtime = choose_runtime(*elsewhere)
    for rows in np.split(ROWS, [1, 3, 20]):  # The first two parts have no bonds.
        loaded = load_fits("mpnn", model_inputs("mpnn", [rewritten[row] for row in rows]), fits.weights(), runtime)
        np.testing.assert_allclose(loaded.predict(np.arange(len(rows))), fits.predict(ROWS)[:, rows], atol=1e-4)


@every_runtime
@pytest.mark.parametrize("smiles", [[*BONDLESS, "N", "S"], [*HIGH_DEGREE, "CCO", "C"]], ids=["bondless", "high degree"])
def test_five_odd_molecules_in_fours_are_fitted(where, smiles):
    fits = trained(where, "mpnn", smiles, np.arange(5.0)[:, None], np.arange(5), 60, batch_size=4)
    np.testing.assert_allclose(fits.predict(np.arange(5)).ravel(), np.arange(5), atol=0.5)


def test_descriptors_are_scaled_by_their_rank_in_training():
    training = np.column_stack([np.arange(65.0) ** 3, np.arange(65) >= 49, np.full(65, np.nan)]).astype(np.float32)
    new = np.array([[32**3, 0, 5], [-1, 1, np.nan], [1e9, np.nan, 0]], np.float32)
    np.testing.assert_allclose(rank_scaled(new, quantiles_of(training)), [[0, -0.25, 0], [-1, 0.765625, 0], [1, 0, 0]])
    assert describe(["CCO"])[0, NAMES.index("MolWt")] == pytest.approx(46.069)

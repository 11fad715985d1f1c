"""Residual message passing in which each bond gates what crosses it, with descriptors in the head."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from moltune.data.descriptors import NAMES
from moltune.data.features import ATOM_FEATURES, BOND_FEATURES
from moltune.models.network import GraphBatch, Tensors
from moltune.models.weights import Weights, linear_weights, norm_weights

TYPICAL_ATOMS = 20  # brings a molecule's sum to the scale of its mean


def initial_weights(params: Mapping[str, Any], degrees: int, targets: int, rng: np.random.Generator) -> Weights:
    width, dense_units = params["width"], params["dense_units"]
    weights = linear_weights("embed", ATOM_FEATURES, width, rng)
    for block in range(params["depth"]):
        weights |= linear_weights(f"gate{block}", BOND_FEATURES, width, rng)
        weights[f"gate{block}.bias"] += 1  # Gates start open.
        weights |= linear_weights(f"update{block}", 2 * width, width, rng)
        weights |= norm_weights(f"norm{block}", width)
    weights |= linear_weights("dense", 3 * width + len(NAMES), dense_units, rng)
    weights |= linear_weights("head", dense_units, targets, rng)
    weights["head.weight"].fill(0)  # An untrained fit predicts the mean.
    return weights


def forward(weights: Tensors, batch: GraphBatch) -> Tensor:
    """Atoms, bonds and descriptors -> standardised predictions or logits, (molecules, targets)."""
    x = batch.linear(batch.features, weights, "embed")
    for block in range(sum(name.endswith(".running_mean") for name in weights)):
        messages = batch.gated_neighbour_sum(x, weights, f"gate{block}")
        update = batch.linear(torch.cat([x, messages], dim=-1), weights, f"update{block}")
        x = x + batch.batch_norm(update, weights, f"norm{block}").relu()
    total = batch.molecule_sum(x)
    readout = torch.cat([total / TYPICAL_ATOMS, total / batch.sizes, batch.molecule_max(x), batch.descriptors], dim=-1)
    return batch.linear(batch.linear(readout, weights, "dense").relu(), weights, "head")

"""The GraphConv of DeepChem (Duvenaud et al. 2015, Altae-Tran et al. 2017), which is not Kipf's layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from moltune.data.features import ATOM_FEATURES
from moltune.models.network import GraphBatch, Tensors
from moltune.models.weights import Weights, glorot, linear_weights, norm_weights


def initial_weights(params: Mapping[str, Any], degrees: int, targets: int, rng: np.random.Generator) -> Weights:
    filters, dense_units = params["filters"], params["dense_units"]
    return {
        **_convolution_weights("conv1", degrees, ATOM_FEATURES, filters, rng),
        **norm_weights("norm1", filters),
        **_convolution_weights("conv2", degrees, filters, filters, rng),
        **norm_weights("norm2", filters),
        **linear_weights("dense", filters, dense_units, rng),
        **norm_weights("norm3", dense_units),
        **linear_weights("head", 2 * dense_units, targets, rng),
    }


def forward(weights: Tensors, batch: GraphBatch) -> Tensor:
    """Atom features (atoms, ATOM_FEATURES) -> standardised predictions (molecules, targets)."""
    x = batch.features
    for convolution, norm in (("conv1", "norm1"), ("conv2", "norm2")):
        x = batch.degree_linear(torch.cat([x, batch.neighbour_sum(x)], dim=-1), weights, convolution)
        x = batch.neighbourhood_max(batch.batch_norm(x.relu(), weights, norm))
    x = batch.batch_norm(batch.linear(x, weights, "dense").relu(), weights, "norm3")
    readout = torch.cat([batch.molecule_sum(x), batch.molecule_max(x)], dim=-1)
    return batch.linear(readout.tanh(), weights, "head")


def _convolution_weights(layer: str, degrees: int, inputs: int, outputs: int, rng: np.random.Generator) -> Weights:
    """For each degree, the atom's matrix above its neighbours': (degrees, 2 * inputs, outputs)."""
    return {
        f"{layer}.weight": glorot((degrees, 2, inputs, outputs), rng).reshape(degrees, 2 * inputs, outputs),
        f"{layer}.bias": np.zeros((degrees, outputs), np.float32),
    }

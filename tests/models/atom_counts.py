"""The smallest possible model, to show what a new one needs."""

from moltune.data.features import ATOM_FEATURES
from moltune.models.weights import linear_weights


def initial_weights(params, degrees, targets, rng):
    return linear_weights("head", ATOM_FEATURES, targets, rng)


def forward(weights, batch):
    return batch.linear(batch.molecule_sum(batch.features), weights, "head")

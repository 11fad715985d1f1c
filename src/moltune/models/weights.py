"""Weights as named NumPy arrays, the form that all backends share."""

import numpy as np

Weights = dict[str, np.ndarray]

NORM_EPSILON = 1e-3
NORM_MOMENTUM = 0.1


def linear_weights(layer: str, inputs: int, outputs: int, rng: np.random.Generator) -> Weights:
    return {
        f"{layer}.weight": glorot((inputs, outputs), rng),
        f"{layer}.bias": np.zeros(outputs, np.float32),
    }


def norm_weights(layer: str, width: int) -> Weights:
    return {
        f"{layer}.weight": np.ones(width, np.float32),
        f"{layer}.bias": np.zeros(width, np.float32),
        f"{layer}.running_mean": np.zeros(width, np.float32),
        f"{layer}.running_var": np.ones(width, np.float32),
    }


def glorot(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Glorot-uniform matrices; the last two axes are inputs and outputs."""
    limit = np.sqrt(6 / (shape[-2] + shape[-1]))
    return rng.uniform(-limit, limit, shape).astype(np.float32)


def is_trainable(name: str) -> bool:
    return not name.endswith((".running_mean", ".running_var"))

"""Weights as torch tensors, for the engines that use autograd."""

import torch

from moltune.models.engine import ADAM_BETAS, ADAM_EPSILON
from moltune.models.network import Tensors
from moltune.models.weights import Weights, is_trainable


def to_tensors(weights: Weights, device: str) -> Tensors:
    return {
        name: torch.tensor(array, device=device, requires_grad=is_trainable(name)) for name, array in weights.items()
    }


def to_arrays(tensors: Tensors) -> Weights:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_gradients(tensors: Tensors) -> Weights:
    return to_arrays({name: tensor.grad for name, tensor in tensors.items() if tensor.grad is not None})


def adam(tensors: Tensors, learning_rate: float) -> torch.optim.Adam:
    trainable = [tensor for tensor in tensors.values() if tensor.requires_grad]
    return torch.optim.Adam(
        trainable, learning_rate, ADAM_BETAS, ADAM_EPSILON, fused=True, capturable=trainable[0].is_cuda
    )

"""Weights, the loss and Adam in torch, for the engines that use autograd."""

import torch
from torch import Tensor

from moltune.models.engine import ADAM_BETAS, ADAM_EPSILON, Lesson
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


def loss(predicted: Tensor, labels: Tensor, known: Tensor, classify: bool) -> Tensor:
    """The mean over known labels. No weight is shared, so a sum over stacked fits gives each its own gradient."""
    if classify:
        each = torch.nn.functional.binary_cross_entropy_with_logits(predicted, labels, reduction="none")
    else:
        each = (predicted - labels).square()
    return ((each * known).sum(dim=(-2, -1)) / known.sum(dim=(-2, -1)).clamp(min=1)).sum()


def adam(tensors: Tensors, lesson: Lesson) -> torch.optim.AdamW:
    trainable = [tensor for tensor in tensors.values() if tensor.requires_grad]
    on_gpu = trainable[0].is_cuda
    # A captured step would keep a plain number for ever.
    rate = torch.tensor(lesson.learning_rate, device=trainable[0].device) if on_gpu else lesson.learning_rate
    return torch.optim.AdamW(
        trainable, rate, ADAM_BETAS, ADAM_EPSILON, lesson.weight_decay, fused=True, capturable=on_gpu
    )


def set_rate(optimiser: torch.optim.AdamW, rate: float) -> None:
    (group,) = optimiser.param_groups
    group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate

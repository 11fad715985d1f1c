"""The kinds of model that an experiment can name. Reading this imports none of their code."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelKind:
    module: str  # satisfies moltune.models.network.Network
    default_space: dict[str, dict[str, Any]]  # training itself reads batch_size, learning_rate and weight_decay
    default_setting: dict[str, Any]  # the untuned model
    epochs: int = 100
    one_cycle: bool = False  # whether the learning rate rises and falls
    descriptors: bool = False  # whether the network reads them
    cpu_engine: str | None = None  # "module:class" of a faster engine for the fused backend on a CPU


MODELS: dict[str, ModelKind] = {
    "graphconv": ModelKind(
        module="moltune.models.graphconv",
        default_space={
            "batch_size": {"low": 32, "high": 256, "step": 32},
            "learning_rate": {"low": 0.0001, "high": 0.0016, "step": 0.0001},
            "filters": {"low": 32, "high": 256, "step": 32},
            "dense_units": {"low": 64, "high": 512, "step": 64},
        },
        default_setting={"batch_size": 96, "learning_rate": 0.001, "filters": 64, "dense_units": 128},
        cpu_engine="moltune.models.cpu.engine:GraphConvEngine",
    ),
    "mpnn": ModelKind(
        module="moltune.models.mpnn",
        default_space={
            "batch_size": {"low": 32, "high": 96, "step": 32},
            "learning_rate": {"low": 0.001, "high": 0.01, "log": True},
            "weight_decay": {"low": 0.01, "high": 1.0, "log": True},
            "width": {"low": 32, "high": 128, "step": 32},
            "depth": {"low": 2, "high": 5},
            "dense_units": {"low": 64, "high": 256, "step": 64},
        },
        default_setting={
            "batch_size": 32,
            "learning_rate": 0.003,
            "weight_decay": 0.2,
            "width": 64,
            "depth": 3,
            "dense_units": 128,
        },
        epochs=40,
        one_cycle=True,
        descriptors=True,
    ),
}

"""The kinds of model that an experiment can name. Reading this imports none of their code."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelKind:
    module: str  # satisfies moltune.models.network.Network
    default_space: dict[str, dict[str, Any]]  # all positive; training itself reads batch_size and learning_rate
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
        cpu_engine="moltune.models.cpu.engine:GraphConvEngine",
    ),
}

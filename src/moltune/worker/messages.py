"""What a worker and its evaluating process say to each other."""

from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial

from moltune.experiment.space import Params
from moltune.experiment.spec import Experiment
from moltune.problems.base import Compute, Environment, Metric


@dataclass(frozen=True)
class Open:
    """Get ready to work on one optimiser and dataset. Answered by `Opened` or `Unable`."""

    key: str
    experiment: Experiment
    label: str
    content: bytes
    compute: Compute


@dataclass(frozen=True)
class Opened:
    environment: Environment
    versions: dict[str, str]


@dataclass(frozen=True)
class Unable:
    """This worker lacks something. The work is not at fault."""

    reason: str


@dataclass(frozen=True)
class Task:
    key: str
    experiment: Experiment
    study_seed: int
    split_seed: int


@dataclass(frozen=True)
class RunTrial(Task):
    label: str
    metric: Metric
    number: int
    history: list[FrozenTrial]
    seconds_left: float | None


@dataclass(frozen=True)
class RunFinalFits(Task):
    params: Params
    fits: range
    keep_models: bool


@dataclass(frozen=True)
class Sampled:
    params: Params
    sampler_state: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class Reported:
    step: int
    value: float


@dataclass(frozen=True)
class Crashed:
    """The evaluating process died or ran out of memory. Another attempt may succeed."""

    reason: str


@dataclass(frozen=True)
class Postponed:
    """The sampler is waiting for other trials."""

"""Rows of our tables, as the rest of the package sees them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from optuna.trial import TrialState

from moltune.experiment.spec import Experiment
from moltune.problems.base import Metric

# Blocks are fixed so that a GPU trains the same fits together whoever claims them.
FITS_PER_BLOCK = 5
MAX_MODEL_BYTES = 128 * 2**20  # The weights of a larger fit are not kept.


class StudyState(StrEnum):
    SEARCHING = "searching"
    FITTING = "fitting"
    DONE = "done"
    FAILED = "failed"


class Kind(StrEnum):
    TRIAL = "trial"
    FINAL = "final"


class Outcome(StrEnum):
    COMPLETE = "complete"
    PRUNED = "pruned"
    OUT_OF_TIME = "out of time"
    FAILED = "failed"

    @property
    def optuna_state(self) -> TrialState:
        return {"complete": TrialState.COMPLETE, "failed": TrialState.FAIL}.get(self, TrialState.PRUNED)


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    seconds: float
    value: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    sampler_state: dict[str, Any] = field(default_factory=dict)
    models: dict[int, bytes] = field(default_factory=dict)  # by the number of the final fit

    @classmethod
    def failure(cls, reason: str, seconds: float) -> "Result":
        return cls(Outcome.FAILED, seconds, details={"reason": reason[:1000]})


@dataclass(frozen=True)
class StoredExperiment:
    id: int
    spec: Experiment
    metric: Metric
    datasets: dict[str, dict[str, Any]]
    cancelled: bool
    created_at: float


@dataclass(frozen=True)
class Study:
    id: int
    experiment_id: int
    dataset: str
    optimizer: str
    repeat: int
    state: str
    best_number: int | None

    @property
    def is_over(self) -> bool:
        return self.state in (StudyState.DONE, StudyState.FAILED)

    def title(self, experiment: Experiment) -> str:
        return study_title(experiment, self.dataset, self.optimizer, self.repeat)


def study_title(experiment: Experiment, dataset: str, optimizer: str, repeat: int) -> str:
    return f"{dataset} / {optimizer}" + (f" / repeat {repeat}" if experiment.repeats > 1 else "")


@dataclass(frozen=True)
class Work:
    id: int
    study_id: int
    kind: str
    number: int
    trial_id: int | None
    available_at: float | None
    worker: str | None
    attempt: int
    crashes: int
    expiries: int
    started_at: float | None
    seconds: float | None
    outcome: str | None
    value: float | None
    details: dict[str, Any]

    def is_held(self, now: float) -> bool:
        return self.worker is not None and self.available_at is not None and self.available_at > now

    def fits(self, experiment: Experiment) -> range:
        return range(self.number, min(self.number + FITS_PER_BLOCK, experiment.model.final_fits))

    def title(self, experiment: Experiment, study: Study) -> str:
        if self.kind == Kind.TRIAL:
            what = f"trial {self.number}"
        else:
            what = f"final fits {self.number}-{self.fits(experiment)[-1]}"
        return f"{experiment.name} / {study.title(experiment)}, {what}"

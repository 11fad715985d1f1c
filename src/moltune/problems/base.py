"""The contract between a problem and the service."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from moltune.experiment.space import Params, Space
from moltune.experiment.spec import DatasetSpec
from moltune.registry import Settings


class Metric(NamedTuple):
    name: str
    maximize: bool = False

    def loss(self, value: Any) -> Any:
        """The value, turned so that lower is better."""
        return -value if self.maximize else value


class Scores(NamedTuple):
    train: float
    valid: float
    test: float
    model: bytes | None = None  # what was trained, if it can be exported


@dataclass(frozen=True)
class Dataset:
    """Checked data. Workers get `content` from the database; `notes` go to the report."""

    content: bytes
    rows: int
    notes: Sequence[str] = ()
    metric: Metric | None = None  # where the data calls for another than the problem's


@dataclass(frozen=True)
class Compute:
    """What a worker was asked to train on. `slot` numbers the workers of one process."""

    device: str = "auto"
    backend: str = "auto"
    slot: int = 0


@dataclass(frozen=True)
class Environment:
    """What a worker does train on."""

    device: str
    backend: str
    hardware: str
    notice: str | None = None


class Evaluator(Protocol):
    """One dataset, ready to train on. Its results may depend only on the arguments."""

    environment: Environment

    def trial(self, params: Params, split_seed: int, seed: int) -> Iterator[tuple[int, float]]:
        """Yield (step, validation score) as training goes. The score at `Problem.steps` is the trial's value."""

    def final_fits(self, params: Params, split_seed: int, seeds: Sequence[int]) -> list[Scores]:
        """Train once per seed. Nothing else may look at the test rows."""


class Problem(Settings):
    """A subclass's fields are the keys of the `[model]` table."""

    trial_seconds: ClassVar[float | None] = None  # the default of `[budget] trial_seconds`

    kind: str

    @property
    @abstractmethod
    def metric(self) -> Metric: ...

    @property
    @abstractmethod
    def steps(self) -> int:
        """The step at which a trial is complete."""

    @abstractmethod
    def default_space(self) -> dict[str, Any]:
        """Every hyperparameter, written as in a `[space]` table. Its values also fix each one's type."""

    def check_space(self, space: Space) -> None:
        """Raise MoltuneError for values that could never be trained with."""

    @abstractmethod
    def read(self, dataset: DatasetSpec, split_kind: str, split_seeds: Sequence[int]) -> Dataset:
        """Read and check the data, where the experiment is submitted."""

    @abstractmethod
    def open(self, content: bytes, compute: Compute) -> Evaluator:
        """Do on a worker all that is not to be charged to a trial: imports, featurising, compiling."""

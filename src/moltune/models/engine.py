"""The contract between training and the code that does a backend's arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from moltune.data.graphs import MoleculeGraphs
from moltune.models.batching import Schedule
from moltune.models.network import Network
from moltune.models.weights import Weights

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
WARM_UP = 0.1  # the share of one cycle in which the rate rises


@dataclass(frozen=True)
class Ensemble:
    """Some fits of one network, and the molecules that they will see."""

    network: Network
    weights: Sequence[Weights]  # one per fit; their dtype is the dtype of all arithmetic
    degrees: np.ndarray  # the atom degrees that have weights
    graphs: MoleculeGraphs
    device: str


@dataclass(frozen=True)
class Lesson:
    """What the fits learn, and how."""

    labels: np.ndarray  # (molecules, targets), standardised or 0 and 1; zero where not known
    known: np.ndarray  # like labels: 1 for each label that counts, else 0
    schedule: Schedule
    learning_rate: float
    weight_decay: float = 0.0  # decoupled, as in AdamW
    one_cycle: bool = False
    classify: bool = False  # the loss is then cross-entropy on logits, and otherwise squared error

    def rates(self, epoch: int) -> list[float]:
        """The learning rate of each step of an epoch. One cycle rises from 0 to the peak, and falls back to 0."""
        steps = len(self.schedule.bounds) - 1
        done = (epoch * steps + np.arange(steps) + 0.5) / (self.schedule.epochs * steps)
        shape = np.minimum(done / WARM_UP, (1 - done) / (1 - WARM_UP)) if self.one_cycle else np.ones(steps)
        return (self.learning_rate * shape).tolist()


class Trainer(Protocol):
    def train_epoch(self, epoch: int) -> None:
        """One Adam step on the mean loss of each batch's known labels, for every fit."""

    def gradients(self, rows: np.ndarray) -> list[Weights]:
        """Each fit's gradient on one batch. It moves the running statistics, but takes no step."""


class Engine(Protocol):
    """Built from an Ensemble, whose weights it copies."""

    def trainer(self, lesson: Lesson) -> Trainer:
        """A trainer that updates this engine's weights."""

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Standardised predictions for one batch, (fits, rows, targets)."""

    def weights(self) -> list[Weights]:
        """A copy of each fit's weights."""

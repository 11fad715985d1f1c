"""The tables of an experiment file. Stored as JSON with every default filled in."""

import unicodedata
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)

from moltune.experiment.space import Space, Value, as_list
from moltune.registry import Settings
from moltune.seeds import derive_seed

MAX_STUDIES = 10_000


def _printable(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("must be one line of printable text")
    return text


Label = Annotated[str, Field(max_length=100), AfterValidator(_printable)]


def _named(entry: Any) -> Any:
    """A bare name is short for a table with only that name."""
    return {"name": entry} if isinstance(entry, str) else entry


class DatasetSpec(Settings):
    name: Label
    path: str | None = None
    openml: int | None = Field(None, ge=1)
    smiles: str | None = None
    target: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    all_targets: bool = False
    split_column: str | None = None
    skip_invalid: bool = False


class SplitSpec(Settings):
    kind: Literal["random", "scaffold"] = "random"
    seed: int | None = Field(None, ge=0)  # pins one split for every repeat


class Budget(Settings):
    trials: int | None = Field(None, ge=1, le=100_000)
    seconds: PositiveFloat | None = None
    parallel_trials: int = Field(1, ge=1)
    trial_seconds: PositiveFloat | None = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.trials is None and self.seconds is None:
            raise ValueError("give trials, seconds or both")
        return self


class ModelSpec(Settings):
    """The keys beyond these two belong to the kind, which checks them."""

    model_config = ConfigDict(extra="allow")

    kind: str = "graphconv"
    final_fits: int = Field(30, ge=0, le=10_000)


class PrunerSpec(Settings):
    name: str
    options: dict[str, Any] = Field(default_factory=dict)


class OptimizerSpec(Settings):
    name: str
    label: Label
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _label_defaults_to_name(cls, entry: Any) -> Any:
        entry = _named(entry)
        return {"label": entry.get("name", "unnamed")} | entry if isinstance(entry, dict) else entry


class Experiment(Settings):
    name: str
    seed: int = 0
    repeats: int = Field(1, ge=1)
    optimizers: list[OptimizerSpec] = Field(["random", "tpe", "cmaes"], min_length=1, validate_default=True)
    pruner: Annotated[PrunerSpec, BeforeValidator(_named)] = PrunerSpec(name="median")
    datasets: list[Annotated[DatasetSpec, BeforeValidator(_named)]] = Field(min_length=1)
    split: SplitSpec = SplitSpec()
    budget: Budget
    model: ModelSpec = ModelSpec()
    space: Space = Field(default_factory=dict)
    first_trial: dict[str, Value] = Field(default_factory=dict)
    published: str | None = None

    @field_validator("name")
    @classmethod
    def _usable_as_a_folder(cls, name: str) -> str:
        name = unicodedata.normalize("NFC", name)
        if not (0 < len(name) <= 100 and name[0].isalnum() and all(c.isalnum() or c in "._- " for c in name)):
            raise ValueError("use up to 100 letters, digits, spaces, '.', '_' and '-', starting with a letter or digit")
        return name

    @model_validator(mode="after")
    def _distinct_and_bounded(self) -> Self:
        for what, names in [
            ("optimizers have the label", self.labels),
            ("datasets have the name", self.dataset_names),
        ]:
            name, count = Counter(names).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{count} {what} {name!r}; each needs its own")
        if self.repeats * len(self.optimizers) * len(self.datasets) > MAX_STUDIES:
            raise ValueError(f"repeats x optimizers x datasets is above the limit of {MAX_STUDIES:,} searches")
        return self

    @property
    def labels(self) -> list[str]:
        return [optimizer.label for optimizer in self.optimizers]

    @property
    def dataset_names(self) -> list[str]:
        return [dataset.name for dataset in self.datasets]

    def optimizer(self, label: str) -> OptimizerSpec:
        return self.optimizers[self.labels.index(label)]

    def split_seed(self, dataset: str, repeat: int) -> int:
        return derive_seed(self.seed, "split", dataset, repeat) if self.split.seed is None else self.split.seed

    def study_seed(self, dataset: str, label: str, repeat: int) -> int:
        return derive_seed(self.seed, "study", dataset, label, repeat)

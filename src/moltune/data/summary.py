"""What a person should know about a file of molecules before trusting results from it."""

from dataclasses import dataclass
from statistics import fmean
from typing import Self

from moltune.data.molecules import Molecules


@dataclass(frozen=True)
class TargetSummary:
    name: str
    labels: int
    low: float
    high: float
    mean: float  # for classes, the share of 1
    distinct: int


@dataclass(frozen=True)
class Summary:
    rows: int
    usable: int
    unlabelled: int
    invalid: list[str]
    duplicates: int  # structures on several rows
    conflicts: list[str]
    task: str  # "regression" or "classification"
    targets: list[TargetSummary]

    @classmethod
    def of(cls, found: Molecules) -> Self:
        known = [found.known(target) for target in range(len(found.targets))]
        return cls(
            found.rows,
            len(found.labels),
            found.unlabelled,
            found.invalid,
            len(found.repeats()),
            list(found.conflicts()),
            "classification" if found.classify else "regression",
            [
                TargetSummary(name, len(labels), min(labels), max(labels), fmean(labels), len(set(labels)))
                for name, labels in zip(found.targets, known, strict=True)
                if labels
            ],
        )

    def overview(self) -> list[str]:
        return [
            f"Rows: {self.rows}, of which {self.usable} usable, {len(self.invalid)} invalid "
            f"and {self.unlabelled} without a label.",
            f"Task: {self.task}.",
            f"Duplicates: {self.duplicates} structures on several rows, {len(self.conflicts)} with differing labels.",
            *map(self._describe, self.targets),
        ]

    def notes(self) -> list[str]:
        """The overview, then every skipped row and every conflict."""
        return [*self.overview(), *(f"Skipped. {row}" for row in self.invalid), *self.conflicts]

    def _describe(self, target: TargetSummary) -> str:
        start = f"Target {target.name}: {target.labels} labels"
        if self.task == "classification":
            return f"{start}, {round(target.mean * target.labels)} of them 1 ({target.mean:.1%})."
        hint = " It has only two values; to treat them as classes, write them as 0 and 1." * (target.distinct == 2)
        return f"{start} from {target.low:g} to {target.high:g}, mean {target.mean:.4g}.{hint}"

"""A report before it has a format. All text in it is plain; each format escapes it in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONG_TABLE = 40


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    prominent: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the leading columns; the rest are numbers, set to the right

    @property
    def is_long(self) -> bool:
        return len(self.rows) > _LONG_TABLE


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    caption: str
    draw: Callable[[], "Figure"]


Block = Heading | Paragraph | Bullets | Table | Plot


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    appendix: Sequence[Block]  # for the files, not the terminal


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e5 else f"{value:.3g}"


def t_value(t: float | None) -> str:
    return "-" if t is None else f"{t:.2f}"


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def setting_value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

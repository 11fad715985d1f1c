"""Find the header of a file, and its columns by name."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from statistics import mode

from moltune.data.files import Reading, Row, readings
from moltune.data.numbers import is_number
from moltune.errors import MoltuneError, unknown

MAX_ROWS = 500_000
HEADER_WINDOW = 100  # rows in which the header must come


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: Iterable[Row]  # can be read only once, until `whole` has made a list of them
    delimiter: str | None

    def column(self, name: str) -> int:
        """The column of that name; case and spacing count only where they tell two columns apart."""
        exact = [index for index, cell in enumerate(self.header) if cell == name]
        found = exact or [index for index, cell in enumerate(self.header) if plain(cell) == plain(name)]
        if not found:
            raise MoltuneError(f"{self.path}: {unknown('column', name, filter(None, self.header))}")
        if len(found) > 1:
            raise MoltuneError(f"{self.path}: {len(found)} columns are named {name!r}. Rename all but one.")
        return found[0]

    def cells(self, column: int) -> list[str]:
        return [row.cells[column].strip() if column < len(row.cells) else "" for row in self.rows]

    def overflow(self, row: Row) -> str | None:
        """What is wrong with a row that has more cells than the header, and so may have shifted."""
        if not any(cell.strip() for cell in row.cells[len(self.header) :]):
            return None
        return (
            f"{len(row.cells)} cells under {len(self.header)} column names; "
            "a cell that holds the separator, such as a decimal comma, needs quotes"
        )


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().lower()


def names_rows(header: str) -> bool:
    """Whether a column is a row number or an identifier, and so neither a label nor a feature."""
    return re.fullmatch(r"(.* )?c?id|no\.?|num|number|index|#|unnamed: \d+|", plain(header)) is not None


def invalid_rows(path: Path, rows: int, faults: list[str]) -> MoltuneError:
    return MoltuneError(
        f"{path} has invalid rows ({len(faults)} of {rows}):\n  "
        + "\n  ".join(faults)
        + "\nCorrect them, or go on without them: --skip-invalid, or skip_invalid = true in an experiment."
    )


def open_table(path: Path, is_key: Callable[[str], bool], key_name: str) -> Table:
    """Find the table whose header has a cell that `is_key` accepts. `key_name` words that cell in errors."""
    starts = [_Start(reading) for reading in readings(path)]
    found = [(start, index) for start in starts if (index := start.header_index(is_key)) is not None]
    if not found:
        raise _no_header(path, starts, key_name)
    if len(found) > 1 and found[0][0].reading.sheet is not None:
        sheets = ", ".join(repr(start.reading.sheet) for start, _ in found)
        raise MoltuneError(f"{path}: sheets {sheets} all have a {key_name}. Save the one you want by itself.")
    start, index = max(found, key=lambda pair: len(pair[0].first[pair[1]].cells))
    if start.error:
        raise start.error
    header = [cell.strip() for cell in start.first[index].cells]
    while not header[-1]:
        header.pop()
    return Table(path, header, chain(start.first[index + 1 :], start.rest), start.reading.delimiter)


def whole(table: Table) -> Table:
    rows = list(islice(table.rows, MAX_ROWS + 1))
    if not rows:
        raise MoltuneError(f"{table.path} has a header, but no rows under it.")
    if len(rows) > MAX_ROWS:
        raise MoltuneError(f"{table.path} has more than the limit of {MAX_ROWS:,} rows.")
    return replace(table, rows=rows)


class _Start:
    """The first rows of one reading, enough to judge whether it is the right one."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.rest: Iterator[Row] = (row for row in reading.rows if any(cell.strip() for cell in row.cells))
        self.first: list[Row] = []
        self.error: MoltuneError | None = None
        try:
            for row in islice(self.rest, HEADER_WINDOW):
                self.first.append(row)
        except MoltuneError as error:  # Quotes make sense under the right delimiter only.
            self.error = error

    def header_index(self, is_key: Callable[[str], bool]) -> int | None:
        keyed = [any(is_key(cell.strip()) for cell in row.cells) for row in self.first] + [False]
        # A title may hold the key word too: of neighbouring candidates the last is the header.
        return next((index for index in range(len(self.first)) if keyed[index] and not keyed[index + 1]), None)

    def likely_header(self) -> list[str]:
        if not self.first:
            return []
        width = mode(len(row.cells) for row in self.first)
        return next([cell.strip() for cell in row.cells] for row in self.first if len(row.cells) == width)


def _no_header(path: Path, starts: list[_Start], key_name: str) -> MoltuneError:
    cells = max((start.likely_header() for start in starts), key=len)
    if not cells:
        return starts[0].error or MoltuneError(f"{path} is empty.")
    if any(is_number(cell) for cell in cells):
        return MoltuneError(f"{path} has no header row: it starts with data, {cells[:5]}. Add column names.")
    return MoltuneError(f"{path} has no {key_name}. Its columns: {', '.join(cells)}.")

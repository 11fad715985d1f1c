"""Read a file of molecules and labels, and find everything that is wrong with it at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from moltune.data import smiles as chemistry
from moltune.data.numbers import NumberColumn, is_blank, is_number
from moltune.data.split import PARTS
from moltune.data.table import Table, invalid_rows, names_rows, open_table, plain, whole
from moltune.errors import MoltuneError

_SMILES_HEADER = re.compile(r"((canonical|isomeric|standardi[sz]ed|std|rdkit|cx) ?)?smiles( string)?|smi")
MAX_TARGETS = 1000
_CLASSES_HINT = "Write two classes as 0 and 1."


@dataclass
class Molecules:
    """The usable rows of a file, and an account of the others."""

    path: Path
    targets: list[str]
    rows: int  # all of the file's
    lines: list[int] = field(default_factory=list)
    smiles: list[str] = field(default_factory=list)
    labels: list[list[float | None]] = field(default_factory=list)  # molecules x targets
    structures: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)  # rows of one group stay on one side of a split
    parts: list[str] = field(default_factory=list)  # from the split column, if there is one
    invalid: list[str] = field(default_factory=list)
    unlabelled: int = 0

    def known(self, target: int) -> list[float]:
        return [label for row in self.labels if (label := row[target]) is not None]

    def is_binary(self, target: int) -> bool:
        return set(self.known(target)) == {0, 1}

    @property
    def classify(self) -> bool:
        return all(map(self.is_binary, range(len(self.targets))))

    def repeats(self) -> list[list[int]]:
        """The rows of each structure that has several."""
        rows = defaultdict(list)
        for row, structure in enumerate(self.structures):
            rows[structure].append(row)
        return [group for group in rows.values() if len(group) > 1]

    def conflicts(self) -> Iterator[str]:
        """One sentence for each structure whose rows disagree."""
        for rows in self.repeats():
            clashes = []
            for target, name in enumerate(self.targets):
                known = {row: label for row in rows if (label := self.labels[row][target]) is not None}
                if len(set(known.values())) > 1:
                    labels = ", ".join(f"{label:g} on line {self.lines[row]}" for row, label in known.items())
                    clashes.append(f"{labels} for {name}" if len(self.targets) > 1 else labels)
            if clashes:
                yield f"{self.structures[rows[0]]} is labelled {'; '.join(clashes)}."

    def require_usable(self, skip_invalid: bool) -> None:
        if self.invalid and not skip_invalid:
            raise invalid_rows(self.path, self.rows, self.invalid)
        if self.parts and (leaks := self._leaks()):
            raise MoltuneError(
                f"{self.path}: the split column puts one structure on two sides, which would flatter the scores:\n  "
                + "\n  ".join(leaks)
            )
        for target, name in enumerate(self.targets):
            if len(values := set(self.known(target))) < 2 <= len(self.labels):
                what = f"every {name!r} is {values.pop():g}" if values else f"{name!r} has no labels"
                raise MoltuneError(f"{self.path}: {what}; there is nothing to learn.")
        binary = [name for target, name in enumerate(self.targets) if self.is_binary(target)]
        if binary and not self.classify:
            other = next(name for name in self.targets if name not in binary)
            raise MoltuneError(
                f"{self.path}: {binary[0]!r} holds classes (0 and 1) and {other!r} does not. Train on each kind apart."
            )

    def _leaks(self) -> list[str]:
        return [
            f"{self.structures[rows[0]]} is in "
            + ", ".join(f"{self.parts[row]} on line {self.lines[row]}" for row in rows)
            for rows in self.repeats()
            if len({self.parts[row] for row in rows}) > 1
        ]


def read_molecules(
    path: Path,
    smiles: str | None = None,
    targets: Sequence[str] = (),
    *,
    all_targets: bool = False,
    split_column: str | None = None,
    by_scaffold: bool = False,
) -> Molecules:
    """Invalid rows are listed in the result, whose `require_usable` refuses them."""
    start, smiles_at = open_molecules(path, smiles)
    table = whole(start)
    split_at = table.column(split_column) if split_column else None
    targets_at = _target_columns(table, targets, all_targets, {smiles_at, split_at})
    columns: list[tuple[int, Callable[[str], Any]]] = [(smiles_at, chemistry.parse)]
    columns += [(column, NumberColumn(table.cells(column), table.delimiter).read) for column in targets_at]
    if split_at is not None:
        columns.append((split_at, _part))
    cells = {column: table.cells(column) for column, _ in columns}

    found = Molecules(path, [table.header[column] for column in targets_at], len(cells[smiles_at]))
    for index, row in enumerate(table.rows):
        values, faults = [], list(filter(None, [table.overflow(row)]))
        for column, read in columns:
            cell = cells[column][index]
            try:
                values.append(read(cell))
            except ValueError as error:
                faults.append(f"{table.header[column]} {cell[:80]!r} {error}")
        if faults:
            found.invalid.append(f"Line {row.line}: {'; '.join(faults)}.")
            continue
        molecule, labels, part = values[0], values[1 : 1 + len(targets_at)], values[1 + len(targets_at) :]
        if all(label is None for label in labels):
            found.unlabelled += 1
            continue
        found.lines.append(row.line)
        found.smiles.append(cells[smiles_at][index])
        found.labels.append(labels)
        found.structures.append(chemistry.structure(molecule))
        found.groups.append(chemistry.scaffold(molecule) if by_scaffold else chemistry.skeleton(molecule))
        found.parts += part
    return found


def open_molecules(path: Path, name: str | None) -> tuple[Table, int]:
    """The table, with its rows still unread, and its SMILES column."""
    if name:
        table = open_table(path, lambda cell: plain(cell) == plain(name), f"column {name!r}")
        return table, table.column(name)
    table = open_table(path, _names_smiles, "SMILES column (name it with --smiles, or smiles in an experiment)")
    names = [cell for cell in table.header if _names_smiles(cell)]
    if len(names) > 1 and "smiles" not in map(plain, names):
        raise MoltuneError(
            f"{path} has several SMILES columns: {', '.join(names)}. Name one: --smiles, or smiles in an experiment."
        )
    return table, table.column(names[0] if len(names) == 1 else "smiles")


def _names_smiles(cell: str) -> bool:
    return _SMILES_HEADER.fullmatch(plain(cell)) is not None


def _target_columns(table: Table, names: Sequence[str], every: bool, taken: set[int | None]) -> list[int]:
    if names and every:
        raise MoltuneError("either name the targets or ask for all of them, not both.")
    columns = list(dict.fromkeys(map(table.column, names))) or _numeric_columns(table, taken)
    if not columns:
        raise MoltuneError(
            f"{table.path} has no column of numbers to learn. Its columns: {', '.join(table.header)}. {_CLASSES_HINT}"
        )
    if len(columns) > 1 and not (names or every):
        raise MoltuneError(
            f"{table.path} has several possible targets: {', '.join(repr(table.header[c]) for c in columns)}. "
            "Choose with --target or --all-targets (target or all_targets in an experiment)."
        )
    if len(columns) > MAX_TARGETS:
        raise MoltuneError(f"{table.path} has more than the limit of {MAX_TARGETS:,} targets.")
    for column in columns:
        name = table.header[column]
        table.column(name)  # Refuses a name that two columns have.
        filled = [
            (row.line, cell) for row, cell in zip(table.rows, table.cells(column), strict=True) if not is_blank(cell)
        ]
        if filled and not any(is_number(cell) for _, cell in filled):
            line, cell = filled[0]
            raise MoltuneError(
                f"{table.path}: {name!r} holds no numbers; line {line} has {cell[:80]!r}. {_CLASSES_HINT}"
            )
    return columns


def _numeric_columns(table: Table, taken: set[int | None]) -> list[int]:
    columns = []
    for column, name in enumerate(table.header):
        filled = [cell for cell in table.cells(column) if not is_blank(cell)]
        if 2 * sum(map(is_number, filled)) >= len(filled) > 0 and column not in taken and not names_rows(name):
            columns.append(column)
    return columns


def _part(cell: str) -> str:
    if cell.lower() not in PARTS:
        raise ValueError(f"is not one of {', '.join(PARTS)}")
    return cell.lower()

"""Read a file of molecules and labels, and find everything that is wrong with it at once."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from moltune.data import smiles as chemistry
from moltune.data.numbers import NumberColumn, is_blank, is_number
from moltune.data.split import PARTS
from moltune.data.table import Table, invalid_rows, names_rows, plain, read_table
from moltune.errors import MoltuneError

_SMILES_HEADER = re.compile(r"((canonical|isomeric|standardi[sz]ed|std|rdkit|cx) ?)?smiles( string)?|smi")


@dataclass
class Molecules:
    """The usable rows of a file, and an account of the others."""

    target: str
    lines: list[int] = field(default_factory=list)
    smiles: list[str] = field(default_factory=list)
    labels: list[float] = field(default_factory=list)
    structures: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)  # rows of one group stay on one side of a split
    parts: list[str] = field(default_factory=list)  # from the split column, if there is one
    invalid: list[str] = field(default_factory=list)
    unlabelled: int = 0

    def notes(self) -> list[str]:
        """What a reader of the results should know about the file."""
        notes = []
        if self.unlabelled:
            notes.append(f"Rows left out for having no label: {self.unlabelled}.")
        if self.invalid:
            notes += [f"Invalid rows skipped: {len(self.invalid)}.", *self.invalid]
        repeats = _repeated(self.structures)
        conflicts = [rows for rows in repeats if len({self.labels[row] for row in rows}) > 1]
        if repeats:
            notes.append(f"Structures on several rows: {len(repeats)}, {len(conflicts)} with differing labels.")
        for rows in conflicts:
            labels = ", ".join(f"{self.labels[row]:g} on line {self.lines[row]}" for row in rows)
            notes.append(f"{self.structures[rows[0]]} is labelled {labels}.")
        return notes

    def leaks(self) -> list[str]:
        """The structures that the split column puts on more than one side."""
        return [
            f"{self.structures[rows[0]]} is in "
            + ", ".join(f"{self.parts[row]} on line {self.lines[row]}" for row in rows)
            for rows in _repeated(self.structures)
            if len({self.parts[row] for row in rows}) > 1
        ]


def _repeated(keys: list[str]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [group for group in rows.values() if len(group) > 1]


def read_molecules(
    path: Path,
    smiles: str | None = None,
    target: str | None = None,
    *,
    split_column: str | None = None,
    skip_invalid: bool = False,
    by_scaffold: bool = False,
) -> Molecules:
    table, smiles_at = _table_with_smiles(path, smiles)
    split_at = table.column(split_column) if split_column else None
    target_at = table.column(target) if target else _only_numeric_column(table, {smiles_at, split_at})
    label_cells = table.cells(target_at)
    numbers = NumberColumn(label_cells, table.delimiter)
    columns: list[tuple[int, Callable[[str], Any]]] = [(smiles_at, chemistry.parse), (target_at, numbers.read)]
    if split_at is not None:
        columns.append((split_at, _part))
    cells = {column: table.cells(column) for column, _ in columns}

    found = Molecules(table.header[target_at])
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
        molecule, label, *part = values
        if label is None:
            found.unlabelled += 1
            continue
        found.lines.append(row.line)
        found.smiles.append(cells[smiles_at][index])
        found.labels.append(label)
        found.structures.append(chemistry.structure(molecule))
        found.groups.append(chemistry.scaffold(molecule) if by_scaffold else chemistry.skeleton(molecule))
        found.parts += part

    if found.invalid and not skip_invalid:
        raise invalid_rows(table, found.invalid)
    if found.parts and (leaks := found.leaks()):
        raise MoltuneError(
            f"{path}: column {split_column!r} puts one structure on two sides, which would flatter the scores:\n  "
            + "\n  ".join(leaks)
        )
    if len(found.labels) > 1 and len(set(found.labels)) == 1:
        raise MoltuneError(f"{path}: every {found.target!r} is {found.labels[0]:g}; there is nothing to learn.")
    return found


def _table_with_smiles(path: Path, name: str | None) -> tuple[Table, int]:
    if name:
        table = read_table(path, lambda cell: plain(cell) == plain(name), f"column {name!r}")
        return table, table.column(name)
    table = read_table(path, _names_smiles, "SMILES column (name it with the smiles setting)")
    names = [cell for cell in table.header if _names_smiles(cell)]
    if len(names) > 1 and "smiles" not in map(plain, names):
        raise MoltuneError(f"{path} has several SMILES columns: {', '.join(names)}. Name one as smiles.")
    return table, table.column(names[0] if len(names) == 1 else "smiles")


def _names_smiles(cell: str) -> bool:
    return _SMILES_HEADER.fullmatch(plain(cell)) is not None


def _only_numeric_column(table: Table, taken: set[int | None]) -> int:
    candidates = []
    for column, name in enumerate(table.header):
        filled = [cell for cell in table.cells(column) if not is_blank(cell)]
        numeric = 2 * sum(map(is_number, filled)) >= len(filled) > 0
        if numeric and column not in taken and not names_rows(name):
            candidates.append(column)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        names = ", ".join(repr(table.header[column]) for column in candidates)
        raise MoltuneError(f"{table.path} has several possible targets: {names}. Name one as target.")
    raise MoltuneError(f"{table.path} has no column of numbers to learn. Its columns: {', '.join(table.header)}.")


def _part(cell: str) -> str:
    if cell.lower() not in PARTS:
        raise ValueError(f"is not one of {', '.join(PARTS)}")
    return cell.lower()

"""Predict for a file, a chunk of rows at a time."""

import csv
import gzip
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from moltune.atomic import replacing
from moltune.data.molecules import open_molecules
from moltune.data.numbers import is_number
from moltune.data.table import Table
from moltune.errors import MoltuneError
from moltune.prediction.model import CHUNK, Model
from moltune.spreadsheet import as_text


@dataclass(frozen=True)
class Predicted:
    rows: int
    failed: int  # rows with a reason in place of a prediction
    columns: list[str]  # those that were added


def predict_file(
    model: Model, source: Path, out: Path, smiles: str | None, progress: Callable[[int, int], None]
) -> Predicted:
    """`progress` is told the rows done and the rows in all."""
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".sdf", ".sd") or out.is_dir():
        raise MoltuneError(f"cannot write {out}: predictions go to a .csv or .tsv file.")
    # Counting first also finds a broken file before hours are spent on its start.
    total = sum(1 for _ in open_molecules(source, smiles)[0].rows)
    if out.exists() and out.samefile(source):
        raise MoltuneError(f"{out} is the input file. Write the predictions to another.")
    table, smiles_at = open_molecules(source, smiles)
    added = [_unused(name, table.header) for name in model.columns]
    done = failed = 0
    opener = gzip.open if out.suffix.lower() == ".gz" else open
    with replacing(out) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerow([*_as_typed(table, table.header), *map(as_text, added)])
        for chunk in iter(lambda: list(islice(table.rows, CHUNK)), []):
            rows = list(_output_rows(model, replace(table, rows=chunk), smiles_at))
            writer.writerows(rows)
            done, failed = done + len(rows), failed + sum(bool(row[-1]) for row in rows)
            progress(done, total)
    return Predicted(done, failed, added)


def _output_rows(model: Model, table: Table, smiles_at: int) -> Iterator[list[str]]:
    width = len(table.header)
    predictions = model.predict(table.cells(smiles_at)).itertuples(index=False)
    for row, (*values, error) in zip(table.rows, predictions, strict=True):
        numbers = ["" if math.isnan(value) else f"{value:.7g}" for value in values]
        if overflow := table.overflow(row):
            numbers, error = [""] * len(values), f"{overflow}; left over: {row.cells[width:]}"
        cells = (row.cells + [""] * width)[:width]
        yield [*_as_typed(table, cells), *numbers, f"line {row.line}: {error}" if error else ""]


def _as_typed(table: Table, cells: list[str]) -> list[str]:
    """A CSV's cells mean the same in ours. Text from a workbook or an SD file must not turn into a formula."""
    return cells if table.delimiter else [cell if is_number(cell) else as_text(cell) for cell in cells]


def _unused(name: str, taken: Sequence[str]) -> str:
    return next(new for number in count(1) if (new := name if number == 1 else f"{name}_{number}") not in taken)

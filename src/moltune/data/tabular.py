"""Tables of features with a class to predict: a user's file, scikit-learn's own sets, or OpenML's."""

import io
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from moltune.data.builtin import data_dir
from moltune.data.numbers import NumberColumn, is_blank, is_number
from moltune.data.split import number_groups
from moltune.data.table import Table, invalid_rows, names_rows, open_table, plain, whole
from moltune.errors import MoltuneError, unknown

BUNDLED = ("iris", "wine", "breast_cancer", "digits")
OPENML_NAMES = {
    40670: "dna",
    151: "electricity",
    1476: "gas-drift",
    1486: "nomao",
    32: "pendigits",
    1501: "semeion",
}
MOST_CATEGORIES = 100
FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Tabular:
    features: np.ndarray  # rows x columns; NaN where a cell is blank
    classes: np.ndarray

    def encode(self) -> bytes:
        np.save(buffer := io.BytesIO(), np.column_stack([self.features, self.classes]).astype("<f8"))
        return buffer.getvalue()

    @classmethod
    def decode(cls, content: bytes) -> "Tabular":
        table = np.load(io.BytesIO(content), allow_pickle=False)
        return cls(table[:, :-1], table[:, -1].astype(int))

    def groups(self) -> np.ndarray:
        """Rows with the same features share a number, and stay on one side of every split."""
        return np.array(number_groups([row.tobytes() for row in self.features]))


def bundled(name: str) -> Tabular:
    from sklearn import datasets

    if name not in BUNDLED:
        raise MoltuneError(f"{unknown('dataset', name, BUNDLED)} Any other needs a path or an openml id.")
    return Tabular(*getattr(datasets, f"load_{name}")(return_X_y=True))


def openml_file(data_id: int) -> Path:
    """A CSV with the label in a column named `class`, downloaded unless the data folder has it."""
    from sklearn.datasets import fetch_openml

    path = data_dir() / f"{OPENML_NAMES.get(data_id, f'openml-{data_id}')}.csv.gz"
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            features, label = fetch_openml(data_id=data_id, data_home=folder, return_X_y=True, as_frame=True)
            features.rename(columns={"class": "class feature"}).assign(**{"class": label}).to_csv(
                partial := Path(folder, path.name), index=False
            )
            partial.replace(path)
    except (OSError, ValueError) as error:
        raise MoltuneError(
            f"could not download OpenML dataset {data_id} ({error}). Save it as {path}, with its label in "
            "a column named class, or set MOLTUNE_DATA_DIR to a folder that has it."
        ) from error
    return path


def read_tabular(path: Path, target: str, *, skip_invalid: bool) -> tuple[Tabular, list[str]]:
    """The table, and notes on what was left out of it."""
    wanted = f"column {target!r} (name the label as target)"
    table = whole(open_table(path, lambda cell: plain(cell) == plain(target), wanted))
    target_at = table.column(target)
    faults = [list(filter(None, [table.overflow(row)])) for row in table.rows]
    others = [column for column in range(len(table.header)) if column != target_at]
    identifiers = [column for column in others if names_rows(table.header[column])]
    blocks = [_feature(table, column, faults) for column in others if column not in identifiers]
    if not blocks:
        raise MoltuneError(f"{path} has no feature columns.")
    invalid = [f"Line {row.line}: {'; '.join(own)}." for row, own in zip(table.rows, faults, strict=True) if own]
    if invalid and not skip_invalid:
        raise invalid_rows(path, len(faults), invalid)

    labels = [
        f"{float(cell.replace(',', '.')):.15g}" if _is_plain_number(cell) else cell for cell in table.cells(target_at)
    ]
    # "NA" can be a class, so only an empty cell is a missing label.
    kept = [row for row, label in enumerate(labels) if label and not faults[row]]
    counts = Counter(labels[row] for row in kept)
    if not 2 <= len(counts) <= MOST_CATEGORIES:
        raise MoltuneError(
            f"{path}: {target!r} has {len(counts)} distinct values; a class needs 2 to {MOST_CATEGORIES}."
        )
    if rare := [label for label, count in counts.items() if count < FEWEST_OF_A_CLASS]:
        raise MoltuneError(f"{path}: too few rows to split; these classes have under {FEWEST_OF_A_CLASS}: {rare}.")

    notes = [f"Target {table.header[target_at]}: {len(kept)} labels in {len(counts)} classes."]
    notes += [f"The column {table.header[column]!r} is not used: it numbers the rows." for column in identifiers]
    if unlabelled := len(labels) - len(kept) - len(invalid):
        notes.append(f"Rows left out for having no label: {unlabelled}.")
    if invalid:
        notes += [f"Invalid rows skipped: {len(invalid)}.", *invalid]
    classes = np.unique([labels[row] for row in kept], return_inverse=True)[1]
    return Tabular(np.column_stack(blocks)[kept], classes), notes


def _is_plain_number(cell: str) -> bool:
    return cell.isascii() and is_number(cell)


def _feature(table: Table, column: int, faults: list[list[str]]) -> np.ndarray:
    """Numbers as they are; text as one column of 0 and 1 for each category."""
    name, cells = table.header[column], table.cells(column)
    counts = Counter(cells)
    filled = [cell for cell in counts if not is_blank(cell)]
    if 2 * sum(counts[cell] for cell in filled if is_number(cell)) < sum(counts[cell] for cell in filled):
        if len(filled) > MOST_CATEGORIES:
            raise MoltuneError(
                f"{table.path}: the column {name!r} has {len(filled)} different texts, "
                f"above the limit of {MOST_CATEGORIES} for a category. Remove it."
            )
        return np.array(cells)[:, None] == np.array(sorted(filled))
    numbers, values = NumberColumn(filled, table.delimiter), np.full(len(cells), np.nan)
    read = cache(numbers.read)
    for row, cell in enumerate(cells):
        try:
            values[row] = read(cell)
        except ValueError as error:
            faults[row].append(f"{name} {cell[:80]!r} {error}")
    return values

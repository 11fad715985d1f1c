"""Turn a CSV, Excel or SD file into numbered rows of text cells."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from moltune.errors import MoltuneError

MAX_BYTES = 256 * 2**20
DELIMITERS = ",;\t"


class Row(NamedTuple):
    line: int
    cells: list[str]


class Reading(NamedTuple):
    """One way to cut a file into rows: by one delimiter, or as one sheet. Rows are read on demand."""

    rows: Iterator[Row]
    delimiter: str | None = None
    sheet: str | None = None


def readings(path: Path) -> list[Reading]:
    content = _content(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".xlsx":
        return _sheets(path, content)
    decoded = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, language_threshold=1.0
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise MoltuneError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV or .xlsx.")
    if suffix in (".sdf", ".sd"):
        return [Reading(_sd_records(text))]
    return [Reading(_delimited(path, text, delimiter), delimiter) for delimiter in DELIMITERS]


def _content(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise MoltuneError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    _check_size(path, len(content))
    return content


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise MoltuneError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MiB, uncompressed.")


def _lines(text: str) -> Iterator[str]:
    # Not str.splitlines, which also breaks at characters that no editor counts as a line's end.
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _delimited(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    lines, again = tee(_lines(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # Stray quotes are harmless within a line. Across lines they would swallow rows, so there we are strict.
            if len(own := list(islice(again, reader.line_num + 1 - line))) > 1:
                next(csv.reader(own, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise MoltuneError(f"{path}, line {line}: a quote is not closed, or a cell is too long ({error}).") from error


def _sheets(path: Path, content: bytes) -> list[Reading]:
    import openpyxl

    try:
        _check_size(path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise MoltuneError(f"{path} is not an Excel workbook: {error}") from error
    sheets = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a smaller size than the sheet has.
        rows = (
            Row(line, ["" if cell is None else str(cell) for cell in cells])
            for line, cells in enumerate(sheet.iter_rows(values_only=True), start=1)
        )
        sheets.append(Reading(rows, sheet=sheet.title))
    return sheets


def _sd_records(text: str) -> Iterator[Row]:
    """A `smiles` column, drawn from each structure, and one column for each data field."""
    from rdkit import Chem, rdBase

    records: list[tuple[int, str, dict[str, str]]] = []
    supplier = Chem.SDMolSupplier()
    line = 1
    for block in re.split(r"(?m)^\$\$\$\$.*\n?", text.replace("\r\n", "\n")):
        if block.strip():
            with rdBase.BlockLogs():
                supplier.SetData(block + "$$$$\n")
                molecule = next(supplier, None)
            if molecule is None:
                records.append((line, "(unreadable structure)", {}))
            else:
                fields = {name: molecule.GetProp(name) for name in molecule.GetPropNames()}
                records.append((line, Chem.MolToSmiles(molecule), fields))
        line += block.count("\n") + 1
    names = list(dict.fromkeys(name for *_, fields in records for name in fields if name.lower() != "smiles"))
    yield Row(1, ["smiles", *names])
    for line, smiles, fields in records:
        yield Row(line, [smiles, *(fields.get(name, "") for name in names)])

"""Read a column of numbers as people and spreadsheets write them, and guess at none."""

import math
import re
from collections.abc import Sequence

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+−]?\d+)?", re.ASCII)  # noqa: RUF001
_COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")  # noqa: RUF001
_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "<na>"}
LARGEST = 1e30  # Beyond it, single-precision arithmetic overflows.


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANK


class NumberColumn:
    """Decides once, from the whole column, whether a comma is its decimal mark."""

    def __init__(self, cells: Sequence[str], delimiter: str | None) -> None:
        numbers = [cell for cell in cells if is_number(cell)]
        self._has_points = any("." in cell for cell in numbers)
        self._decimal_comma = not self._has_points and (
            delimiter == ";" or any("," in cell and not _COULD_BE_THOUSANDS.fullmatch(cell) for cell in numbers)
        )

    def read(self, cell: str) -> float | None:
        """The cell's value, or None if it is blank. A ValueError gives the reason for anything else."""
        if is_blank(cell):
            return None
        if not is_number(cell):
            raise ValueError("is not a plain number")
        if "," in cell and not self._decimal_comma:
            raise ValueError(
                "has a comma in a column that also has decimal points; write it with a point and no grouping"
                if self._has_points
                else "could have a decimal comma or a thousands separator; write it with a point and no grouping"
            )
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if not math.isfinite(value) or abs(value) > LARGEST:
            raise ValueError(f"is beyond the limit of {LARGEST:g}")
        return value

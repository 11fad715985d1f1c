"""The results at full precision, as the CSV files hold them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from moltune.report.comparison import SearchComparison, SettingTest
from moltune.spreadsheet import as_text


def ttests_frame(tests: Sequence[SettingTest]) -> pd.DataFrame:
    return pd.DataFrame(
        [
            (t.dataset, t.repeat, t.part, t.first, t.second, t.test.t, t.test.p, t.p_holm, t.h, t.test.note)
            for t in tests
        ],
        columns=["dataset", "repeat", "part", "first", "second", "t", "p", "p_holm", "h", "note"],
    ).astype({"h": "Int64"})


def comparisons_frame(comparisons: Sequence[SearchComparison]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "dataset": c.dataset,
            "first": c.first,
            "second": c.second,
            "repeats": c.differences.n,
            "difference": c.differences.mean if c.differences.n else None,
            "low": c.test.low,
            "high": c.test.high,
            "p": c.test.p,
            "p_holm": c.p_holm,
            "first_wins": c.first_wins,
            "second_wins": c.second_wins,
            "note": c.test.note,
        }
        for c in comparisons
    )


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    frame.astype(object).apply(lambda column: pd.Series(map(_as_text, column), column.index, object)).to_csv(
        path, index=False
    )


def _as_text(cell: object) -> object:
    return as_text(cell) if isinstance(cell, str) else cell

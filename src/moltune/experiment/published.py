"""The figures that Yuan, Wang and Pang printed, for a report to show beside its own."""

import csv
from pathlib import Path

from moltune.errors import MoltuneError, unknown

CITATION = (
    'Yuan, Wang and Pang, "A Systematic Comparison Study on Hyperparameter Optimisation of Graph Neural '
    'Networks for Molecular Property Prediction" (2021)'
)


def published_rows(key: str) -> list[dict[str, str]]:
    """One row for each dataset and optimiser. The paper's standard deviations divide by n."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    keys = dict.fromkeys(row["key"] for row in rows)
    if key not in keys:
        raise MoltuneError(f"published: {unknown('set of results', key, keys)}")
    return [row for row in rows if row["key"] == key]


def preset_for(key: str) -> str:
    return key.replace("yuan-2021", "paper")

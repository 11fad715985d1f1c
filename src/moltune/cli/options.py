"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class BackendName(StrEnum):
    AUTO = "auto"
    DGL = "dgl"
    FUSED = "fused"


Storage = Annotated[str, Option(envvar="MOLTUNE_STORAGE", metavar="URL", help="A PostgreSQL or SQLite URL.")]
Source = Annotated[str, Argument(metavar="EXPERIMENT", help="An experiment file, or a preset's name.")]
Datasets = Annotated[
    list[str] | None,
    Option("--dataset", metavar="NAME", help="Only this dataset, for now; repeat the option for several."),
]
Device = Annotated[str, Option(envvar="MOLTUNE_DEVICE", help="auto, cpu, cuda or cuda:N.")]
Backend = Annotated[BackendName, Option(envvar="MOLTUNE_BACKEND", help="auto takes DGL wherever it runs.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The report's folder.  [default: reports/NAME]")]

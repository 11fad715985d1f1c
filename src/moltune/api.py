"""The Python interface. Like the commands, each function imports what it needs when it is called."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame

    from moltune.data.summary import Summary
    from moltune.prediction.files import Predicted
    from moltune.prediction.folder import Description
    from moltune.prediction.model import Model
    from moltune.tuning.run import Tuned

DEFAULT_STORAGE = "sqlite:///moltune.db"
Location = str | Path


class Frames(NamedTuple):
    """What the report's CSV files of the same names hold."""

    trials: "DataFrame"
    final_fits: "DataFrame"
    ttests: "DataFrame"
    comparisons: "DataFrame"


def check(
    data: Location,
    *,
    smiles: str | None = None,
    target: str | Sequence[str] = (),
    all_targets: bool = False,
    split_column: str | None = None,
    skip_invalid: bool = False,
) -> "Summary":
    """Sum up a file of molecules, or raise MoltuneError where `tune` would refuse it."""
    from moltune.data.molecules import read_molecules
    from moltune.data.stored import StoredMolecules
    from moltune.data.summary import Summary

    found = read_molecules(Path(data), smiles, _names(target), all_targets=all_targets, split_column=split_column)
    StoredMolecules.of(found, skip_invalid, [0])
    return Summary.of(found)


def tune(
    data: Location,
    out: Location,
    *,
    smiles: str | None = None,
    target: str | Sequence[str] = (),
    all_targets: bool = False,
    split_column: str | None = None,
    skip_invalid: bool = False,
    trials: int | None = None,
    seconds: float | None = None,
    model: str = "mpnn",
    epochs: int | None = None,
    split: str = "random",
    seed: int = 0,
    overwrite: bool = False,
    workers: int | None = None,
    device: str = "auto",
    backend: str = "auto",
    storage: str | None = None,
) -> "Tuned":
    """Tune a model, and write it with its report to the folder `out`. The same call again resumes."""
    from moltune.problems.base import Compute
    from moltune.tuning.plan import Tuning, data_file, search_plan
    from moltune.tuning.run import TuningRun

    dataset = data_file(data, smiles, _names(target), all_targets, split_column, skip_invalid)
    plan = search_plan(dataset, Tuning(trials, seconds, model, epochs, split, seed))
    run = TuningRun(plan, Path(out), _storage(storage), workers, Compute(device, backend), overwrite)
    if run.work():
        raise KeyboardInterrupt
    return run.finish()


def load_model(folder: Location, *, device: str = "auto", backend: str = "auto") -> "Model":
    """A model whose `predict` takes SMILES and returns a DataFrame."""
    from moltune.prediction.folder import read_model
    from moltune.prediction.model import Model

    return Model(read_model(Path(folder)), device, backend)


def predict(
    folder: Location,
    data: Location,
    out: Location,
    *,
    smiles: str | None = None,
    device: str = "auto",
    backend: str = "auto",
) -> "Predicted":
    """Write the rows of `data` to `out`, with predictions added."""
    from moltune.prediction.files import predict_file

    model = load_model(folder, device=device, backend=backend)
    return predict_file(model, Path(data), Path(out), smiles, lambda done, total: None)


def export(
    name: str,
    out: Location,
    *,
    dataset: str | None = None,
    optimizer: str | None = None,
    overwrite: bool = False,
    storage: str | None = None,
) -> "Description":
    """Write an experiment's best model to the folder `out`."""
    from moltune.db.database import Database
    from moltune.prediction.export import export_model

    return export_model(Database(_storage(storage)), name, Path(out), dataset, optimizer, overwrite)


def results(name: str, *, storage: str | None = None) -> Frames:
    """An experiment's results so far."""
    from moltune.db.database import Database
    from moltune.report.comparison import compare_all
    from moltune.report.frames import comparisons_frame, ttests_frame
    from moltune.report.results import load_results

    found = load_results(Database(_storage(storage)), name)
    tests, comparisons = compare_all(found)
    return Frames(found.trials.infer_objects(), found.final_fits, ttests_frame(tests), comparisons_frame(comparisons))


def _names(target: str | Sequence[str]) -> list[str]:
    return [target] if isinstance(target, str) else list(target)


def _storage(url: str | None) -> str:
    return url or os.environ.get("MOLTUNE_STORAGE") or DEFAULT_STORAGE

"""Commands that take a file of molecules to predictions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from moltune import api
from moltune.api import DEFAULT_STORAGE
from moltune.cli.options import Backend, BackendName, Device, Storage
from moltune.cli.workers import stop_if_signalled

Data = Annotated[Path, Argument(help="A CSV, TSV, Excel or SD file with a header row.")]
Smiles = Annotated[str | None, Option(metavar="COL", help="The SMILES column, if its name does not say so.")]
Targets = Annotated[
    list[str] | None, Option("--target", metavar="COL", help="A column to predict; repeat the option for several.")
]
AllTargets = Annotated[bool, Option("--all-targets", help="Predict every column of numbers.")]
SplitColumn = Annotated[str | None, Option(metavar="COL", help="A column of train, valid and test.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Go on without invalid rows.")]
ModelOut = Annotated[Path, Option(metavar="DIR", help="The model's folder.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace another model in that folder.")]


def check(
    data: Data,
    smiles: Smiles = None,
    target: Targets = None,
    all_targets: AllTargets = False,
    split_column: SplitColumn = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Sum up a file of molecules, and list all that is wrong with it."""
    from moltune.data.molecules import read_molecules
    from moltune.data.stored import StoredMolecules
    from moltune.data.summary import Summary

    found = read_molecules(data, smiles, target or (), all_targets=all_targets, split_column=split_column)
    summary = Summary.of(found)
    print(*(summary.notes() if skip_invalid else [*summary.overview(), *summary.conflicts]), sep="\n", flush=True)
    StoredMolecules.of(found, skip_invalid, [0])
    print("The file is ready to train on.")


def tune(
    data: Data,
    out: ModelOut,
    smiles: Smiles = None,
    target: Targets = None,
    all_targets: AllTargets = False,
    split_column: SplitColumn = None,
    skip_invalid: SkipInvalid = False,
    trials: Annotated[int | None, Option(min=1, help="Settings to try.  [default: 20]")] = None,
    seconds: Annotated[float | None, Option(help="Search for this long instead.")] = None,
    model: Annotated[str, Option(help="mpnn or graphconv.")] = "mpnn",
    epochs: Annotated[int | None, Option(min=1, help="[default: 40 for mpnn, 100 for graphconv]")] = None,
    split: Annotated[str, Option(help="random, or scaffold to test on new series.")] = "random",
    seed: Annotated[int, Option(min=0)] = 0,
    overwrite: Overwrite = False,
    workers: Annotated[
        int | None, Option(min=0, max=256, help="0 leaves the work to the database's workers.  [default: every core]")
    ] = None,
    device: Device = "auto",
    backend: Backend = BackendName.AUTO,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Tune a model on a file of molecules, and save it with a report. Run it again to resume."""
    from moltune.cli.experiments import print_datasets
    from moltune.cli.progress import Progress
    from moltune.problems.base import Compute
    from moltune.report.terminal import print_document
    from moltune.tuning.plan import Tuning, data_file, search_plan
    from moltune.tuning.run import TuningRun

    dataset = data_file(data, smiles, target or [], all_targets, split_column, skip_invalid)
    plan = search_plan(dataset, Tuning(trials, seconds, model, epochs, split, seed))
    run = TuningRun(plan, out, storage, workers, Compute(device, backend.value), overwrite)
    print_datasets(plan)
    with Progress(run.database, *run.names) as progress:
        signal = run.work(progress.update)
    stop_if_signalled(signal)
    print("Scoring the model beside its yardsticks.", flush=True)
    print_document(run.finish().report)
    print(f"\nThe model is in {out}. The full report, with figures: {out / 'report.html'}")


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="A model's folder, from tune or export.")],
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .tsv file, also as .gz.")],
    smiles: Smiles = None,
    device: Device = "auto",
    backend: Backend = BackendName.AUTO,
) -> None:
    """Copy a file of molecules, with predictions added to each row."""
    from moltune.cli.row_counter import row_counter
    from moltune.prediction.files import predict_file

    model = api.load_model(folder, device=device, backend=backend.value)
    with row_counter() as progress:
        done = predict_file(model, data, out, smiles, progress)
    print(f"Wrote {done.rows} rows to {out}, adding the columns {', '.join(done.columns)}.")
    if done.failed:
        print(f"Rows without a prediction: {done.failed}. The column {done.columns[-1]} says why.")


def export(
    name: Annotated[str, Argument(help="An experiment's name.")],
    out: ModelOut,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Needed if the experiment has several.")] = None,
    optimizer: Annotated[str | None, Option(metavar="LABEL", help="[default: the best on validation]")] = None,
    overwrite: Overwrite = False,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Save an experiment's best model as a folder that predict can use."""
    model = api.export(name, out, dataset=dataset, optimizer=optimizer, overwrite=overwrite, storage=storage)
    print(f"Wrote the model that {model.optimizer} found on {model.dataset} to {out}.")

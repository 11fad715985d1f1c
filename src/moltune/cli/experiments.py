"""Commands that add and withdraw experiments."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from moltune.api import DEFAULT_STORAGE
from moltune.cli.options import Datasets, Source, Storage

if TYPE_CHECKING:
    from moltune.coordinator.plan import Plan
    from moltune.db.database import Database
    from moltune.db.records import StoredExperiment

_NOTES_SHOWN = 6


def check_and_submit(source: str, datasets: list[str] | None, storage: str) -> tuple["Database", "StoredExperiment"]:
    from moltune.coordinator.plan import make_plan
    from moltune.coordinator.submit import submit
    from moltune.db.database import Database
    from moltune.experiment.load import load_experiment

    plan = make_plan(load_experiment(source), datasets or ())
    database = Database(storage, create=True)
    stored, new = submit(database, plan)
    print_datasets(plan)
    done = f"Submitted {stored.spec.name} (new studies: {new})" if new else f"Resuming {stored.spec.name}"
    print(f"{done} in {database.name}.", flush=True)
    return database, stored


def print_datasets(plan: "Plan") -> None:
    for name, dataset in plan.datasets.items():
        more = ["The report has the rest."] * (len(dataset.notes) > _NOTES_SHOWN)
        print(f"{name}:", *dataset.notes[:_NOTES_SHOWN], *more, sep="\n  ", flush=True)


def submit(experiment: Source, dataset: Datasets = None, storage: Storage = DEFAULT_STORAGE) -> None:
    """Check an experiment and queue it for the workers."""
    check_and_submit(experiment, dataset, storage)


def cancel(name: str, storage: Storage = DEFAULT_STORAGE) -> None:
    """Stop an experiment. Its results stay, and submitting it again resumes it."""
    from moltune.coordinator.submit import cancel
    from moltune.db.database import Database

    cancel(Database(storage), name)
    print(f"Cancelled {name}. Submit or run it again to resume.")


def presets(
    name: Annotated[str | None, Argument(help="Print this preset, to save and edit.")] = None,
) -> None:
    """List the built-in experiments, or print one."""
    from moltune.experiment.load import preset_path, presets

    if name:
        print(preset_path(name).read_text(encoding="utf-8"), end="")
        return
    for preset, path in presets().items():
        print(f"{preset:15} {path.read_text(encoding='utf-8').splitlines()[0].removeprefix('# ')}")

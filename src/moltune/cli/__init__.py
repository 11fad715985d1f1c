"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import io
import sys

import typer

from moltune.cli import experiments, molecules, results, workers
from moltune.errors import MoltuneError

app = typer.Typer(
    help="Tune graph neural networks on molecules, and compare hyperparameter optimisers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    workers.run,
    experiments.submit,
    workers.worker,
    results.status,
    experiments.cancel,
    results.report,
    results.dashboard,
    experiments.presets,
    molecules.check,
    molecules.tune,
    molecules.predict,
    molecules.export,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the locale lacks must not end a run.
    try:
        app(prog_name="moltune")
    except MoltuneError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)

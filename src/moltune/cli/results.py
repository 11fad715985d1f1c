"""Commands that only read."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from moltune.api import DEFAULT_STORAGE
from moltune.cli.options import Out, Storage

if TYPE_CHECKING:
    from moltune.db.database import Database

Name = Annotated[str | None, Argument(help="An experiment's name.  [default: all of them]")]


def status(
    name: Name = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Show each study's progress, the live workers, and why anything failed."""
    from moltune.cli.status_view import status_view
    from moltune.coordinator.status import status
    from moltune.db.database import Database
    from moltune.report.terminal import console

    found = status(Database(storage), name)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        console().print(status_view(found))


def report(name: Name = None, out: Out = None, storage: Storage = DEFAULT_STORAGE) -> None:
    """Print the statistics, and write them as Markdown, HTML, LaTeX and CSV."""
    from moltune.db import catalog
    from moltune.db.database import Database
    from moltune.errors import MoltuneError

    database = Database(storage)
    with database.read() as tx:
        names = [name] if name else catalog.experiment_names(tx)
    if not names:
        raise MoltuneError(f"{database.name} holds no experiments.")
    for each in names:
        write_and_print(database, each, out / each if out and len(names) > 1 else out)


def write_and_print(database: "Database", name: str, out: Path | None) -> None:
    from moltune.report.folder import write_report
    from moltune.report.results import load_results
    from moltune.report.terminal import print_document

    folder = out or Path("reports", name)
    print_document(write_report(load_results(database, name), folder))
    print(f"\nThe full report, with figures: {folder / 'report.html'}")


def dashboard(
    port: Annotated[int, Option(min=1, max=65535)] = 8080,
    host: Annotated[str, Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that browsers use, besides localhost.")
    ] = None,
    storage: Storage = DEFAULT_STORAGE,
) -> None:
    """Serve optuna-dashboard, read-only."""
    from moltune.dashboard.server import serve
    from moltune.db.database import Database

    serve(Database(storage), host, port, allow_host or [])

"""What `run` and `tune` show while they work: a live display on a terminal, plain lines elsewhere."""

import logging
import time
from contextlib import suppress
from typing import Self

from rich.console import Group
from rich.live import Live

from moltune.cli.status_view import experiment_view, headline, study_cells
from moltune.coordinator.status import ExperimentStatus, status
from moltune.db.database import Database, DatabaseUnavailable
from moltune.report.terminal import console

_PLAIN_SECONDS = 15


class Progress(logging.Handler):
    """Also prints the workers' warnings, each once, above the table."""

    def __init__(self, database: Database, *names: str) -> None:
        super().__init__(logging.WARNING)
        self._database, self._names = database, names
        self._console = console()
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_interactive else None
        self._due = 0.0
        self._lines: dict[int, tuple[str, int, int]] = {}
        self._over: set[str] = set()
        self._last_warning = ""

    def __enter__(self) -> Self:
        logging.getLogger("moltune").addHandler(self)
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._due = 0.0
        self.update()
        if self._live:
            self._live.stop()
        logging.getLogger("moltune").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last_warning:
            self._last_warning = message
            self._console.print(message, soft_wrap=True)

    def update(self) -> None:
        if (started := time.monotonic()) < self._due:
            return
        with suppress(DatabaseUnavailable):  # The workers say so.
            self._show()
        # A large experiment is slow to sum up; that must not take a core from training.
        self._due = started + max(0 if self._live else _PLAIN_SECONDS, 100 * (time.monotonic() - started))

    def _show(self) -> None:
        experiments = [status(self._database, name).experiments[0] for name in self._names]
        if self._live:
            views = (experiment_view(each, max(3, self._console.height - 9)) for each in experiments)
            self._live.update(Group(*views), refresh=True)
        else:
            for experiment in experiments:
                self._print(experiment)

    def _print(self, experiment: ExperimentStatus) -> None:
        if experiment.name in self._over:
            return
        if experiment.state in ("done", "failed"):
            self._over.add(experiment.name)
        print(headline(experiment))
        for study in experiment.studies:
            if self._lines.get(study.id) != (progress := (study.state, study.trials, study.final_fits)):
                self._lines[study.id] = progress
                _, _, *cells = study_cells(experiment, study).items()
                print(f"  {study.title}: {study.state},", ", ".join(f"{k} {v}" for k, v in cells if v != "-"))
        print(end="", flush=True)

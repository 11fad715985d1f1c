"""What `run` shows while it works: a live table on a terminal, plain lines elsewhere."""

import logging
import time
from contextlib import suppress
from typing import Self

from rich.live import Live

from moltune.cli.status_view import experiment_view, headline, study_cells
from moltune.coordinator.status import status
from moltune.db.database import Database, DatabaseUnavailable
from moltune.report.terminal import console

_PLAIN_SECONDS = 15


class Progress(logging.Handler):
    """Also prints the workers' warnings, each once, above the table."""

    def __init__(self, database: Database, name: str) -> None:
        super().__init__(logging.WARNING)
        self._database, self._experiment = database, name
        self._console = console()
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_interactive else None
        self._due = 0.0
        self._lines: dict[str, tuple[str, int, int]] = {}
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
        (experiment,) = status(self._database, self._experiment).experiments
        if self._live:
            self._live.update(experiment_view(experiment, max(3, self._console.height - 9)), refresh=True)
            return
        print(headline(experiment))
        for study in experiment.studies:
            if self._lines.get(study.title) != (progress := (study.state, study.trials, study.final_fits)):
                self._lines[study.title] = progress
                _, _, *cells = study_cells(experiment, study).items()
                print(f"  {study.title}: {study.state},", ", ".join(f"{k} {v}" for k, v in cells if v != "-"))
        print(end="", flush=True)

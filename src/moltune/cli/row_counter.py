"""What `predict` shows while it works: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_PLAIN_SECONDS = 10


@contextmanager
def row_counter() -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    if console.is_interactive:
        with Progress(BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), console=console, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    due = 0.0

    def line(done: int, total: int) -> None:
        nonlocal due
        if done < total and time.monotonic() >= due:
            print(f"{done} of {total} rows ({done / total:.0%})", file=sys.stderr)
            due = time.monotonic() + _PLAIN_SECONDS

    yield line

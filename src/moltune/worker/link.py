"""A worker's line to the database, which waits out an outage."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_when_event_set, wait_exponential

from moltune.db.database import Database, DatabaseUnavailable, Transaction

log = logging.getLogger(__name__)
T = TypeVar("T")


class Link:
    """Steps may run twice, as a commit can succeed unseen. Once `stop` is set, an outage is raised."""

    def __init__(self, database: Database, stop: threading.Event) -> None:
        self._database, self._stop = database, stop
        self._last_outage = -float("inf")

    def write(self, step: Callable[[Transaction], T]) -> T:
        return self._persist(self._database.write, step)

    def read(self, step: Callable[[Transaction], T]) -> T:
        return self._persist(self._database.read, step)

    @property
    def is_settled(self) -> bool:
        """False for one lease after an outage, while other workers may still be coming back to their work."""
        return time.monotonic() - self._last_outage > self._database.lease

    def _persist(self, begin: Callable[[], AbstractContextManager[Transaction]], step: Callable[[Transaction], T]) -> T:
        def attempt() -> T:
            with begin() as tx:
                return step(tx)

        retrying = Retrying(
            retry=retry_if_exception_type(DatabaseUnavailable),
            wait=wait_exponential(0.1, max=min(5, self._database.lease / 4)),
            stop=stop_when_event_set(self._stop),
            sleep=self._sleep,
            before_sleep=self._note_outage,
            reraise=True,
        )
        result = retrying(attempt)
        if retrying.statistics["attempt_number"] > 1:
            log.warning("The database is back.")
        return result

    def _sleep(self, seconds: float) -> None:
        self._stop.wait(seconds)

    def _note_outage(self, state: RetryCallState) -> None:
        self._last_outage = time.monotonic()
        if state.outcome and state.attempt_number % 60 == 1:
            log.warning("%s. Waiting for it.", str(state.outcome.exception()).rstrip("."))

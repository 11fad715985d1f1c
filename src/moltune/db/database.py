"""Connections and transactions that cover our tables and Optuna's together."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy as sa
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy.orm import Session

from moltune.db import schema
from moltune.db.url import parse_url, shown
from moltune.errors import MoltuneError

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)

_CLOCK = {
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400",
}
# Without these, a connection to a host that has vanished blocks for a quarter of an hour or more.
_LIBPQ = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "application_name": "moltune",
}


class DatabaseUnavailable(MoltuneError):
    """The transaction may or may not have been committed. Trying again later can succeed."""


def lease_seconds() -> float:
    text = os.environ.get("MOLTUNE_LEASE_SECONDS") or "30"
    try:
        if 1 <= float(text) <= 86_400:
            return float(text)
    except ValueError:
        pass
    raise MoltuneError(f"MOLTUNE_LEASE_SECONDS must be a number from 1 to 86400, not {text!r}")


@dataclass
class Transaction:
    sql: sa.Connection
    optuna: RDBStorage

    @cached_property
    def now(self) -> float:
        return float(self.sql.exec_driver_sql(_CLOCK[self.sql.dialect.name]).scalar_one())


class Database:
    """Thread-safe. Holds at most one connection for each thread that is in a transaction."""

    def __init__(self, storage: str, *, create: bool = False) -> None:
        self.url = parse_url(storage)
        self.name = shown(self.url)
        self.lease = lease_seconds()
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and not create and not Path(self.name).exists():
            raise MoltuneError(f"there is no database at {self.name}. Run an experiment, or give --storage.")
        self._connect_args: dict[str, Any] = (
            {"timeout": 30} if self.is_sqlite else {k: v for k, v in _LIBPQ.items() if k not in self.url.query}
        )
        self.engine = sa.create_engine(
            self.url,
            # We begin SQLite's transactions ourselves; its driver would leave reads out of them.
            connect_args=self._connect_args | ({"isolation_level": None} if self.is_sqlite else {}),
            pool_pre_ping=True,
            pool_size=0,
            hide_parameters=True,
        )
        try:
            with self.engine.connect() as connection:
                revision = schema.revision(connection)
            if revision == 0 and not create:
                raise MoltuneError(f"{self.name} holds no experiments.")
            if revision < schema.REVISION:
                schema.install(self.engine, lambda: self._open_optuna(create=True, poolclass=sa.NullPool))
            self._optuna = self._open_optuna(poolclass=sa.NullPool)
        except (sa.exc.DBAPIError, StorageInternalError, OSError) as error:
            raise DatabaseUnavailable(f"cannot open {self.name}: {_cause(error)}") from None

    def _open_optuna(self, *, create: bool = False, **engine_options: Any) -> RDBStorage:
        try:
            return RDBStorage(
                self.url.render_as_string(hide_password=False),
                {"connect_args": self._connect_args, **engine_options},
                skip_table_creation=not create,
            )
        except RuntimeError as error:
            raise MoltuneError(f"Optuna cannot use {self.name}: {error}") from None

    def read_only_optuna(self) -> RDBStorage:
        """For code that is not ours. The database refuses its writes, whatever the role may do."""
        storage = self._open_optuna(pool_pre_ping=True)
        refuse = "PRAGMA query_only = ON" if self.is_sqlite else "SET TRANSACTION READ ONLY"
        sa.event.listen(storage.engine, "begin", lambda connection: connection.exec_driver_sql(refuse))
        return storage

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """PostgreSQL evicts a writer that pauses for half a lease, so its locks cannot outlast its work."""
        timeout = int(self.lease * 500)
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else f"SET LOCAL idle_in_transaction_session_timeout = {timeout}"
        with self._transaction(begin) as transaction:
            yield transaction

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """One consistent view, however busy the workers are."""
        begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        with self._transaction(begin) as transaction:
            yield transaction

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        sessions = self._optuna.scoped_session
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                # Optuna's calls in this thread now join our transaction, and commit or fail with it.
                sessions.registry.set(Session(connection, join_transaction_mode="rollback_only"))
                try:
                    yield Transaction(connection, self._optuna)
                finally:
                    sessions.remove()
        except (sa.exc.DBAPIError, StorageInternalError) as error:
            if not _is_outage(error):
                raise
            raise DatabaseUnavailable(f"{self.name} is unavailable: {_cause(error)}") from None

    def close(self) -> None:
        self.engine.dispose()


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, StorageInternalError):
        # Optuna retries some writes by itself, and then finds our transaction closed.
        cause = error.__cause__
        return cause is not None and (isinstance(cause, sa.exc.InvalidRequestError) or _is_outage(cause))
    lost = isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated
    return lost or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)


def _cause(error: BaseException) -> str:
    """The driver's own words. Optuna blames every failure on "exceeding max length"."""
    if isinstance(error, StorageInternalError) and error.__cause__:
        error = error.__cause__
    return " ".join(str(getattr(error, "orig", error)).split())

"""Storage URLs, and how to show one without its password."""

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from moltune.errors import MoltuneError


def parse_url(storage: str) -> URL:
    """A PostgreSQL URL, an SQLite URL, or the path of an SQLite file."""
    if not set(storage) & set(":@="):
        storage = f"sqlite:///{storage}"
    try:
        url = make_url(storage)
    except (ArgumentError, ValueError):
        # Not echoed, and not chained: it may hold a password.
        raise MoltuneError(
            "the storage is not a URL like postgresql://user:password@host/name or sqlite:///file"
        ) from None
    backend = url.get_backend_name()
    if backend == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise MoltuneError("SQLite storage needs a file, as in sqlite:///moltune.db")
        return URL.create("sqlite", database=str(Path(url.database or "").expanduser().resolve()))
    if backend not in ("postgres", "postgresql"):
        raise MoltuneError(f"the storage must be PostgreSQL or SQLite, not {backend}")
    if "@" in f"{url.host}{url.database}":
        raise MoltuneError("the storage URL has more than one @; write an @ in the password as %40")
    if not url.password and (file := os.environ.get("MOLTUNE_PASSWORD_FILE")):
        try:
            url = url.set(password=Path(file).read_text(encoding="utf-8").rstrip("\r\n"))
        except OSError as error:
            raise MoltuneError(f"cannot read MOLTUNE_PASSWORD_FILE {file}: {error.strerror}") from error
    return url.set(drivername="postgresql+psycopg2")


def shown(url: URL) -> str:
    """Without the query too, where libpq also takes passwords."""
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()

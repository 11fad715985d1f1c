"""Write a file so that a reader, or a crash, meets either the old one or the whole new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from moltune.errors import MoltuneError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields the path to write to. It takes the place of `path` if the block ends without an error."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".moltune-") as folder:
            yield (partial := Path(folder, path.name))
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise MoltuneError(f"cannot write {path}: {error.strerror}.") from error


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=folder).cleanup()
    except OSError as error:
        raise MoltuneError(f"cannot write to the folder {folder}: {error.strerror}.") from error

"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class MoltuneError(Exception):
    """A problem that the user can fix. The command line prints it without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Word a misspelt name, with the nearest one that exists."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}."

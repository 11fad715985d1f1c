"""Names for the parts that an experiment chooses, built in or from other packages' entry points."""

from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from moltune.errors import MoltuneError, unknown


class Settings(BaseModel):
    """A table of an experiment file. A key that it does not know is an error, never dropped."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            for key in table:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return table


def explain(error: ValidationError, *within: str) -> str:
    lines = []
    for problem in error.errors():
        place = ".".join(str(key + 1 if isinstance(key, int) else key) for key in (*within, *problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {problem['input']!r}"
        lines.append(f"{place}: {message}" if place else message)
    return "\n".join(lines)


Part = TypeVar("Part", bound=Settings)


class Registry(Generic[Part]):
    """Maps a name to `module:Class`. A module is imported only when its name is used."""

    def __init__(self, kind: str, group: str, built_in: dict[str, str]) -> None:
        self._kind, self._group, self._built_in = kind, group, built_in

    @cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        ours = {name: EntryPoint(name, target, self._group) for name, target in self._built_in.items()}
        theirs = {entry.name: entry for entry in entry_points(group=self._group) if entry.name not in ours}
        return ours | theirs

    def names(self) -> list[str]:
        return list(self._entries)

    def build(self, name: str, options: dict[str, Any]) -> Part:
        if name not in self._entries:
            raise MoltuneError(unknown(self._kind, name, self._entries))
        try:
            return self._entries[name].load().model_validate(options)
        except ValidationError as error:
            raise MoltuneError(explain(error, f"{self._kind} {name!r}")) from error

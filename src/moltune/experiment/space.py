"""One hyperparameter's range, and how it looks to Optuna."""

import math
from decimal import Decimal
from typing import Annotated, Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from moltune.registry import Settings


def _scalar(value: Any) -> Any:
    if not isinstance(value, bool | int | float | str) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{value!r} is not a finite number, a string or a boolean")
    return value


def _number(value: Any) -> Any:
    if value is not None and isinstance(_scalar(value), bool | str):
        raise ValueError(f"{value!r} is not a number")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Value = Annotated[Any, PlainValidator(_scalar)]
Number = Annotated[Any, PlainValidator(_number)]
Params = dict[str, Any]


class Dimension(Settings):
    """A range (`low`, `high`) or a list of `choices`. One choice fixes the hyperparameter."""

    low: Number = None
    high: Number = None
    step: Number = None
    log: bool = False
    logit: bool = False  # for a fraction that matters near 0 or 1
    choices: list[Value] | None = Field(None, min_length=1)
    # Exists only while another hyperparameter takes one of these choices.
    when: dict[str, Annotated[list[Value], BeforeValidator(as_list)]] | None = Field(None, min_length=1, max_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.choices is not None:
            if self.log or self.logit or (self.low, self.high, self.step) != (None, None, None):
                raise ValueError("give either choices or a range, not both")
            if len(set(self.choices)) < len(self.choices):
                raise ValueError("a choice is listed twice")
            return self
        if self.low is None or self.high is None:
            raise ValueError("give low and high, or choices, or a plain value")
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError("a log scale needs low above 0")
        if self.logit and (self.log or self.low <= 0 or self.high >= 1):
            raise ValueError("a logit scale needs low above 0, high below 1, and no log")
        if self.step is not None:
            if self.log or self.logit:
                raise ValueError("a log or logit scale cannot have a step; list the values as choices")
            if self.step <= 0:
                raise ValueError("step must be above 0")
            steps = (_exact(self.high) - _exact(self.low)) / _exact(self.step)
            if steps != int(steps):
                raise ValueError(
                    f"steps of {self.step} from {self.low} do not reach high ({self.high}); "
                    f"the nearest are {self.level(int(steps))} and {self.level(int(steps) + 1)}"
                )
        return self

    @property
    def landmarks(self) -> list[Any]:
        """Every choice, or both ends of the range."""
        return self.choices or [self.low, self.high]

    @property
    def is_fixed(self) -> bool:
        return len(set(self.landmarks)) == 1

    @property
    def is_integer(self) -> bool:
        return all(type(value) is int for value in [*self.landmarks, self.step or 1])

    def level(self, index: int) -> Any:
        """The grid's value at `index`, as it would be typed: 0.0003, not 0.00030000000000000003."""
        if self.choices is not None:
            return self.choices[index]
        value = _exact(self.low) + index * _exact(self.step or 1)
        return int(value) if self.is_integer else float(value)

    def position(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`, on the range's own scale."""
        scale = math.log if self.log else logit if self.logit else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def at(self, position: float) -> Any:
        """The value at a position from 0 to 1. Every choice, and every level of a grid, gets an equal share."""
        position = min(max(position, 0.0), math.nextafter(1.0, 0.0))
        if count := self.levels:
            return self.level(int(position * count))
        margin = 0.5 if self.is_integer else 0.0
        low, high = self.low - margin, self.high + margin
        return self.clean(low * (high / low) ** position if self.log else low + position * (high - low))

    @property
    def levels(self) -> int | None:
        """How many evenly spaced values or choices there are, if that is what it has."""
        if self.choices is not None:
            return len(self.choices)
        if self.step is not None or (self.is_integer and not self.log):
            return round((self.high - self.low) / (self.step or 1)) + 1
        return None

    def index(self, value: Any) -> int:
        return self.choices.index(value) if self.choices else round((value - self.low) / (self.step or 1))

    def is_active(self, chosen: Params) -> bool:
        return all(name in chosen and chosen[name] in values for name, values in (self.when or {}).items())

    def contains(self, value: Any) -> bool:
        if self.choices is not None:
            return value in self.choices
        return type(value) in (int, float) and self.clean(value) == value

    def clean(self, value: Any) -> Any:
        if self.choices is not None:
            return value
        if self.step is not None:
            return self.level(self.index(value))
        value = min(max(value, self.low), self.high)
        return round(value) if self.is_integer else float(value)

    def as_type(self, kind: type) -> "Dimension":
        """This dimension with values of `kind`, so that `low = 0, high = 1` can be a range of floats."""
        given = [*self.landmarks, *([self.step] if self.step else [])]
        allowed = (int, float) if kind is float else (kind,)
        if wrong := [value for value in given if type(value) not in allowed]:
            wanted = {int: "whole numbers", float: "numbers", str: "strings", bool: "true or false"}[kind]
            raise ValueError(f"takes {wanted}, not {wrong[0]!r}")
        if self.choices is not None:
            return self.model_copy(update={"choices": [kind(value) for value in self.choices]})
        numbers = {"low": self.low, "high": self.high, "step": self.step}
        return self.model_copy(update={key: kind(value) for key, value in numbers.items() if value is not None})

    def distribution(self) -> BaseDistribution:
        if self.choices is not None:
            return CategoricalDistribution(self.choices)
        if self.is_integer:
            return IntDistribution(self.low, self.high, log=self.log, step=self.step or 1)
        return FloatDistribution(self.low, self.high, log=self.log, step=self.step)


def logit(fraction: float) -> float:
    return math.log(fraction / (1 - fraction))


def _exact(number: Any) -> Decimal:
    return Decimal(str(number))


def _as_table(entry: Any) -> Any:
    if isinstance(entry, list):
        raise ValueError(f"a list could be a range or choices: write {{ choices = {entry} }} or give low and high")
    return entry if isinstance(entry, dict | Dimension) else {"choices": [entry]}


Space = dict[str, Annotated[Dimension, BeforeValidator(_as_table)]]

"""Parameters: known numbers, unknowns, and the field types that say how a block uses them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from numbers import Integral, Real
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, PlainValidator, model_validator

from .errors import BlockidError
from .frozen import Frozen

MOST_ENTRIES = 1_000_000
"""The longest list of parameters, and the longest delay, that a block may have."""

Value = Any
"""What equations compute with: a float, or a traced stand-in for one."""


class Free(Frozen):
    """An unknown parameter, to be estimated between `min` and `max`. Equal `name`s tie unknowns together."""

    start: float | None = Field(default=None, allow_inf_nan=False)
    min: float | None = None
    max: float | None = None
    name: str | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        lower, upper = self.bounds
        if not lower < upper:
            raise ValueError(f"min ({self.min}) must be below max ({self.max}). Use a number for a known value.")
        if self.start is not None and not lower <= self.start <= upper:
            raise ValueError(f"start ({self.start}) must lie between min ({self.min}) and max ({self.max}).")
        return self


@dataclass(frozen=True)
class Role:
    """How a block uses a field of parameters. Put one in the field's `Annotated` type."""

    lower: float = -math.inf
    """The bound that an unknown gets unless it sets its own."""
    positive: bool = False
    """A size that is never negative, and is searched on a logarithmic scale."""
    coefficients: bool = False
    """Exact zeros are structure: they stay when the field is freed."""
    optional: bool = False
    """An exact zero means that the term is absent: it stays unless it is named."""
    monic: bool = False
    """The first entry sets the scale, and stays when the field is freed."""
    on_request: bool = False
    """Freed only when named, not with the rest of the block."""
    table: bool = False
    """Looked up by index at run time, so no entry is compiled in."""
    placed: bool = False
    """When unknown, placed from the data instead of being optimised."""

    def compiles_in(self, value: float) -> bool:
        """Whether this known value is part of the structure. Others are arguments of the compiled code."""
        return not self.table and (value == 0 or (self.coefficients and value == 1) or self.on_request)


def _parameter(value: Any) -> float | Free:
    if isinstance(value, Free):
        return value
    if isinstance(value, Mapping):
        return Free(**value)
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if not is_finite_number(value):
        raise ValueError(f"is {value!r:.60}, but must be a finite number or Free().")
    return float(value)


def _limit(value: Any) -> float | Free | None:
    return None if value is None or (isinstance(value, float) and math.isinf(value)) else _parameter(value)


def _non_negative(value: Any) -> float | Free:
    number = _parameter(value)
    if (number if isinstance(number, float) else number.start or 0.0) < 0:
        raise ValueError(f"is {value!r}, but cannot be negative.")
    return number


def _entries(values: Any, least: int = 1, entry: Callable[[Any], Any] = _parameter) -> tuple[Any, ...]:
    if isinstance(values, Free | Real):
        values = (values,)
    if not isinstance(values, Iterable) or isinstance(values, str | Mapping):
        raise ValueError(f"is {values!r:.60}, but must be a list of numbers or Free().")
    entries = tuple(islice(values, MOST_ENTRIES + 1))
    if not least <= len(entries) <= MOST_ENTRIES:
        raise ValueError(f"must have between {least} and {MOST_ENTRIES:,} entries.")
    try:
        return tuple(map(entry, entries))
    except ValueError as error:
        raise ValueError(f"has an entry that {error}") from None


def _rows(values: Any) -> tuple[tuple[float | Free, ...], ...]:
    return _entries(np.asarray(values) if isinstance(values, np.matrix) else values, entry=_entries)


def _named(values: Any) -> dict[str, Any]:
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise ValueError(f'is {values!r:.60}, but must map names to numbers, as in {{"k": Free()}}.')
    named = {}
    for name, value in values.items():
        try:
            named[name] = _entries(value) if isinstance(value, list | tuple) or np.ndim(value) else _parameter(value)
        except ValueError as error:
            raise ValueError(f"{name!r} {error}") from None
    return named


def is_name(name: Any) -> bool:
    """Whether this can name a block or a port. The three other characters join names into longer ones."""
    return isinstance(name, str) and name != "" and set(name).isdisjoint(".[]")


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names) or not all(map(is_name, names)):
        raise ValueError("must be different names, without '.', '[' or ']'.")
    return names


def unknowns(count: int, what: str, least: int = 0) -> tuple[Free, ...]:
    """`count` unknown entries, for the argument called `what`."""
    return (Free(),) * whole_number(count, what, least)


def whole_number(count: int, what: str, least: int = 0, most: int = MOST_ENTRIES) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or not least <= count <= most:
        raise BlockidError(f"{what} is {count!r}, but must be a whole number from {least} to {most:,}.")
    return int(count)


def is_finite_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:  # A whole number too large for a double.
        return False


def positive_number(value: Any, what: str) -> float:
    if not (is_finite_number(value) and value > 0):
        raise BlockidError(f"{what} is {value!r:.60}, but must be a number above 0.")
    return float(value)


def all_known(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, Free) for value in values)


def increasing(values: Iterable[Any]) -> bool:
    """Whether the known values among these strictly increase."""
    return all(a < b for a, b in pairwise(value for value in values if isinstance(value, float)))


# Statically a parameter is Any: users give numbers or Free, while equations see floats or traced values.
Entry = Annotated[Any, PlainValidator(_parameter)]
Entries = Annotated[Any, PlainValidator(_entries)]
AnyEntries = Annotated[Any, PlainValidator(lambda values: _entries(values, least=0))]
Rows = Annotated[Any, PlainValidator(_rows)]
Size = Annotated[Any, PlainValidator(_non_negative)]

Param = Annotated[Entry, Role()]
Limit = Annotated[Any, PlainValidator(_limit), Role()]
FixedLimit = Annotated[Any, PlainValidator(_limit), Role(on_request=True)]
NonNegative = Annotated[Entry, Role(lower=0.0)]
Positive = Annotated[Size, Role(lower=0.0, positive=True)]
OptionalPositive = Annotated[Size | None, Role(lower=0.0, positive=True)]
OptionalTerm = Annotated[Entry, Role(optional=True)]
OptionalSpan = Annotated[Size, Role(lower=0.0, optional=True)]
Setting = Annotated[Size, Role(lower=0.0, positive=True, on_request=True)]
Coefficients = Annotated[Entries, Role(coefficients=True)]
Monic = Annotated[Entries, Role(coefficients=True, monic=True)]
Table = Annotated[Entries, Role(table=True)]
Knots = Annotated[Entries, Role(table=True, on_request=True, placed=True)]
Limits = Annotated[Any, PlainValidator(lambda values: _entries(values, 0, _limit)), Role(on_request=True)]
NamedParams = Annotated[Any, PlainValidator(_named), Role()]
Names = Annotated[tuple[str, ...], Field(max_length=1000), AfterValidator(_names)]
Count = Annotated[int, Field(ge=0, le=MOST_ENTRIES)]

"""The block contract: a block is its equations, written once."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from .errors import BlockidError
from .frozen import Frozen
from .parameters import Free, Role, Value

State = Sequence[Value]
Changes = dict[str, Any] | None


class Block(Frozen):
    """Pure functions from state and inputs to the output and the next state.

    Declare parameters as fields of type `Param` (or another type of `blockid.blocks.parameters`) and write
    `output` in ordinary arithmetic and numpy calls. A block with memory adds `state_size` and `update`.
    The same code runs on floats and on traced values, which is how it is compiled and differentiated.
    Everything else here has a default, and only helps identification.
    """

    inputs: tuple[str, ...] = Field(default=(), repr=False, kw_only=True)
    remembered: tuple[tuple[str, Free], ...] = Field(default=(), repr=False, kw_only=True)
    """The bounds and ties of entries that were unknown before they were given a value."""

    source: ClassVar[Literal["input", "noise"] | None] = None
    """A source has no wires in. Its equations get the user's sample, or a standard normal draw."""
    needs_dt: ClassVar[bool] = False
    """Whether the equations read `self.dt`."""
    jump: ClassVar[Literal["sloped", "flat"] | None] = None
    """Set where the output jumps, and is sloped or flat in between. A `width` field must smooth the jump."""

    def output(self, state: State, /, *inputs: Any, **named: Any) -> Value:
        """The output now; a sequence of them if the block has `ports`."""
        raise BlockidError(f"{type(self).__name__} has no equation. Define its output(self, state, u) method.")

    def update(self, state: State, /, *inputs: Any, **named: Any) -> State:
        """The state one sample later."""
        return ()

    def state_size(self, dt: float) -> int:
        return 0

    def input_count(self) -> int:
        return 0 if self.source else _argument_count(type(self).output) - 2

    def ports(self) -> tuple[str, ...]:
        """The names of the outputs, for a block that has several."""
        return ()

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        """Enough state entries to express any history. The entries of one group share one value."""
        return [[index] for index in range(self.state_size(dt))]

    def state_limits(self, dt: float) -> Sequence[tuple[Value | None, Value | None]]:
        """For each state entry, the limits beyond which the equations treat it as if it were on them."""
        return [(None, None)] * self.state_size(dt)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        """The field values that keep the equations true when inputs and output are multiplied by these gains.

        None where there are no such values. This is how gains that blocks can trade are found.
        """
        return None

    def rescaled_state(self, state: State, input_gain: float, output_gain: float) -> State:
        return [output_gain * entry for entry in state]

    @property
    def dt(self) -> float:
        """The sample time, inside the equations."""
        if "sample time" not in self.__dict__:
            raise BlockidError(f"{type(self).__name__} reads self.dt. Give the class `needs_dt = True`.")
        return float(self.__dict__["sample time"])

    def __call__(self, *inputs: str) -> Self:
        """A copy that reads these signals."""
        if not all(isinstance(name, str) for name in inputs):
            raise BlockidError(f"{type(self).__name__}: call a block with the names of its inputs, as text.")
        return self.model_copy(update={"inputs": inputs})

    def __repr__(self) -> str:
        return super().__repr__() + (f"({', '.join(map(repr, self.inputs))})" if self.inputs else "")

    def entries(self) -> Iterator[tuple[str, float | Free, Role]]:
        """Each parameter's name within the block ("k", "a[1]", "A[0][1]"), its value and its role."""
        for field, role in _roles(type(self)).items():
            for name, value in _leaves(field, getattr(self, field)):
                yield name, value, role

    def parameters(self) -> dict[str, float | Free]:
        return {name: value for name, value, _ in self.entries()}

    def bound(self, values: Mapping[str, Value], dt: float | None = None) -> Self:
        """An unchecked copy on which to run the equations, with these values in place of its parameters."""
        fields = {field: _filled(field, getattr(self, field), values) for field in _roles(type(self))}
        return self.model_copy(update=fields | ({"sample time": dt} if self.needs_dt else {}))

    def with_params(self, values: Mapping[str, Any]) -> Self:
        """A checked copy with these entries changed. An unknown that gets a value remembers its bounds."""
        remembered = dict(self.remembered)
        for name, old in self.parameters().items():
            if isinstance(values.get(name), Free):
                remembered.pop(name, None)
            elif name in values and isinstance(old, Free) and (old.min, old.max, old.name) != (None,) * 3:
                remembered[name] = old.model_copy(update={"start": None})
        fields = {field: getattr(self, field) for field in type(self).model_fields}
        fields |= {field: _filled(field, fields[field], values) for field in _roles(type(self))}
        fields["remembered"] = tuple(sorted(remembered.items()))
        return type(self)(**fields)


@cache
def _argument_count(function: Callable[..., Any]) -> int:
    return len(inspect.signature(function).parameters)


@cache
def _roles(kind: type[Block]) -> dict[str, Role]:
    fields = kind.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Role)}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A field is one parameter, nested tuples of them, or a dict whose keys name them."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    elif value is not None:
        yield name, value


def _filled(name: str, value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(key, item, values) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_filled(f"{name}[{index}]", item, values) for index, item in enumerate(value))
    return values.get(name, value)

"""The user's own equations, as ordinary Python functions that are traced, compiled and differentiated."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from .block import Block, State
from .errors import BlockidError, suggestion
from .limits import check_limits
from .maths import clip
from .parameters import Limits, NamedParams, Names, Value

Equation = Callable[..., Any]
_MOST_STATES = 1000


class Function(Block):
    """y = function(u1, u2, ..., **params)

    Each argument that has no default and is not in `params` is an input. For a function that returns several
    values, `outputs` names them.
    """

    function: Equation
    params: NamedParams = Field(default={})
    outputs: Names = ()

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        _check_params(self.params, [self.function])
        return self

    def input_count(self) -> int:
        return len(_signals(self.function, self.params))

    def ports(self) -> tuple[str, ...]:
        return self.outputs

    def output(self, state: State, *inputs: Value) -> Value:
        return _call(self.function, inputs, self.params)


class _Dynamics(Block):
    """function(x, u1, u2, ..., **params) moves the list of states x, and readout(x, ...) gives the outputs.

    With no readout, the output is x[0]; if `states` is a list of names, each state is a port.
    """

    function: Equation
    states: Annotated[int, Field(ge=1, le=_MOST_STATES)] | Names = 1
    params: NamedParams = Field(default={})
    readout: Equation | None = None
    outputs: Names = ()

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        functions = [self.function] if self.readout is None else [self.function, self.readout]
        _check_params(self.params, functions)
        counts = [len(_signals(function, self.params)) for function in functions]
        if min(counts) == 0 or counts[-1] > counts[0]:
            raise ValueError("write function(x, u, ...) with the states first, and readout(x) or readout(x, u, ...).")
        if not self.states:
            raise ValueError("states is empty. Without states, use Function.")
        if self.outputs and self.readout is None:
            raise ValueError("outputs names what readout returns. To put out the states, give states their names.")
        return self

    def input_count(self) -> int:
        return len(_signals(self.function, self.params)) - 1

    def ports(self) -> tuple[str, ...]:
        return self.outputs if self.readout is not None or isinstance(self.states, int) else self.states

    def state_size(self, dt: float) -> int:
        return self.states if isinstance(self.states, int) else len(self.states)

    def output(self, state: State, *inputs: Value) -> Value:
        if self.readout is not None:
            return _call(self.readout, [list(state), *inputs], self.params)
        return state if self.ports() else state[0]

    def evaluated(self, state: State, inputs: Sequence[Value]) -> list[Value]:
        result = _call(self.function, [list(state), *inputs], self.params)
        several = isinstance(result, Sequence) or (isinstance(result, np.ndarray) and result.ndim)
        values = list(result) if several else [result]
        if len(values) != len(state):
            raise BlockidError(f"the function returns {len(values)} value(s) for {len(state)} state(s). Set states=.")
        return values


class DifferenceEquation(_Dynamics):
    """x[k+1] = function(x[k], u1[k], ..., **params), y[k] = readout(x[k], ...), by default x[k][0]."""

    def update(self, state: State, *inputs: Value) -> State:
        return self.evaluated(state, inputs)


class ODE(_Dynamics):
    """dx/dt = function(x, u1, ..., **params), y = readout(x, ...), by default x[0].

    The inputs are held, and each sample takes `substeps` steps of classical Runge-Kutta. `lower` and `upper`
    list a limit, or None, for each state; the function never sees a state outside them.
    """

    substeps: int = Field(default=4, ge=1, le=1000)
    lower: Limits = ()
    upper: Limits = ()

    needs_dt = True

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if {len(self.lower), len(self.upper)} - {0, self.state_size(1.0)}:
            raise ValueError(f"lower and upper need a limit, or None, for each of the {self.state_size(1.0)} states.")
        for lower, upper in zip(self.lower, self.upper, strict=False):
            check_limits(lower, upper)
        if len(self.parameters()) < len(list(self.entries())):
            raise ValueError("a list in params is called lower or upper, as the limits are. Rename it.")
        return self

    def state_limits(self, dt: float) -> Sequence[tuple[Value | None, Value | None]]:
        none = (None,) * self.state_size(dt)
        return list(zip(self.lower or none, self.upper or none, strict=True))

    def _limited(self, state: State) -> list[Value]:
        return [clip(x, *limits) for x, limits in zip(state, self.state_limits(1.0), strict=True)]

    def output(self, state: State, *inputs: Value) -> Value:
        return super().output(self._limited(state), *inputs)

    def update(self, state: State, *inputs: Value) -> State:
        def moved(start: State, slopes: State, time: float) -> list[Value]:
            return self._limited([x + time * slope for x, slope in zip(start, slopes, strict=True)])

        x, step = self._limited(state), self.dt / self.substeps
        for _ in range(self.substeps):
            stages = [self.evaluated(x, inputs)]
            for share in (0.5, 0.5, 1.0):
                stages.append(self.evaluated(moved(x, stages[-1], share * step), inputs))
            x = moved(x, [k1 + 2 * (k2 + k3) + k4 for k1, k2, k3, k4 in zip(*stages, strict=True)], step / 6)
        return x


def _arguments(function: Equation) -> Mapping[str, inspect.Parameter]:
    if isinstance(function, np.ufunc):
        return {f"x{n}": inspect.Parameter(f"x{n}", inspect.Parameter.POSITIONAL_ONLY) for n in range(function.nin)}
    arguments = inspect.signature(function).parameters
    if any(argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD) for argument in arguments.values()):
        raise ValueError("the function takes *args or **kwargs. Give each input and parameter a name.")
    return arguments


def _signals(function: Equation, params: Mapping[str, Value]) -> list[str]:
    """The arguments that take signals: those with no default that are not parameters."""
    arguments = _arguments(function).items()
    return [name for name, argument in arguments if name not in params and argument.default is argument.empty]


def _check_params(params: Mapping[str, Value], functions: Sequence[Equation]) -> None:
    names = [name for function in functions for name in _arguments(function)]
    for name in params:
        if name not in names:
            raise ValueError(f"params has {name!r}, which the function does not take. {suggestion(name, names)}")


def _call(function: Equation, signals: Sequence[Value], params: Mapping[str, Value]) -> Value:
    """Call a function with as many of the signals as it takes, and the parameters that it names."""
    given = dict(zip(_signals(function, params), signals, strict=False)) | dict(params)
    taken = {name: argument for name, argument in _arguments(function).items() if name in given}
    positional = [given.pop(name) for name, argument in taken.items() if argument.kind is argument.POSITIONAL_ONLY]
    return function(*positional, **{name: given[name] for name in taken if name in given})

"""Continuous-time transfer functions with dead time, sampled exactly behind a zero-order hold."""

import math
from collections.abc import Sequence
from itertools import dropwhile
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from .basic import pushed
from .block import Block, Changes, State
from .errors import BlockidError
from .hold import SHORTEST_TIME_CONSTANT, held_response, markov_parameters, multiplied
from .maths import dot, is_zero, pick
from .parameters import (
    MOST_ENTRIES,
    AnyEntries,
    Coefficients,
    Free,
    Monic,
    OptionalSpan,
    Param,
    Role,
    Value,
    unknowns,
    whole_number,
)

_HIGHEST_ORDER = 12
_DEFAULT_REACH = 1000
"""The longest dead time that is searched, in samples, where Free gives no max."""
_ROUNDING = 1e-9
"""In samples. A dead time of 0.3 is three samples of 0.1, whatever the division says."""


class ContinuousSystem(Block):
    """b(s) / a(s) exp(-dead_time s), for an input that is held between samples.

    The state is y and its derivatives in time (less the input's direct share of each, if there are zeros),
    then the past inputs, newest first.
    """

    needs_dt = True

    if TYPE_CHECKING:  # Each form declares this field after its own, so that it is not the first argument.

        @property
        def dead_time(self) -> Value: ...

    def order(self) -> int:
        raise NotImplementedError

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        """The numerator and the denominator, in descending powers of s."""
        raise NotImplementedError

    def state_size(self, dt: float) -> int:
        longest = self.dead_time
        if isinstance(longest, Free):
            start, most = longest.start or 0.0, longest.bounds[1]
            longest = most if most < math.inf else max(_DEFAULT_REACH * dt, 2 * start)
        if longest / dt >= MOST_ENTRIES:
            raise BlockidError(f"dead_time reaches over {MOST_ENTRIES:,} samples. Shorten it, or check dt.")
        return self.order() + (math.floor(longest / dt + _ROUNDING) + 1 if longest > 0 else 0)

    def output(self, state: State, u: Value) -> Value:
        order = self.order()
        history, direct = state[order:], markov_parameters(*self.polynomials())[0]
        if len(history):
            u = pick(history, np.ceil(self.dead_time / self.dt - _ROUNDING) - 1)
        return (state[0] if order else 0.0) + direct * u

    def update(self, state: State, u: Value) -> State:
        b, a = self.polynomials()
        x, history = state[: self.order()], state[self.order() :]
        drift, push = held_response(b, a, self.dt)
        if len(history):
            older, newer, overlap = self._delayed(u, history)
            late_push = held_response(b, a, overlap * self.dt)[1]
            driven = [(whole - late) * older + late * newer for whole, late in zip(push, late_push, strict=True)]
        else:
            driven = [whole * u for whole in push]
        moved = [entry + (drive + dot(row, x)) for entry, drive, row in zip(x, driven, drift, strict=True)]
        return [*moved, *pushed(u, history)]

    def _delayed(self, u: Value, history: State) -> tuple[Value, Value, Value]:
        """The two inputs that arrive during this sample, and the share of it that the newer one holds."""
        samples = self.dead_time / self.dt
        whole = np.floor(samples + _ROUNDING)
        # Beyond the history there is no answer, and NaN makes a search step back.
        overlap = np.where((whole >= 0) & (whole < len(history)), whole + 1 - samples, math.nan)
        return pick(history, whole), np.where(whole < 1, u, pick(history, whole - 1)), overlap

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        history = range(self.order(), self.state_size(dt))
        return [*([index] for index in range(self.order())), *([history] if history else [])]

    def rescaled_state(self, state: State, input_gain: float, output_gain: float) -> State:
        return [x * (output_gain if index < self.order() else input_gain) for index, x in enumerate(state)]


class ContinuousTransferFunction(ContinuousSystem):
    """b(s) / a(s) exp(-dead_time s), in descending powers of s, exactly as `scipy.signal.lti`."""

    b: Coefficients
    a: Monic = (1.0,)
    dead_time: OptionalSpan = 0.0

    @classmethod
    def unknown(cls, zeros: int = 0, poles: int = 2, dead_time: bool = False) -> Self:
        b = unknowns(whole_number(zeros, "zeros", 0, _HIGHEST_ORDER) + 1, "zeros")
        return cls(b, (1.0, *unknowns(poles, "poles")), Free() if dead_time else 0.0)

    @model_validator(mode="after")
    def _check_proper(self) -> Self:
        if self.a[0] == 0:
            raise ValueError("a cannot start with 0. It runs from the highest power of s down.")
        whole_number(self.order(), "the order", 0, _HIGHEST_ORDER)
        if len(self.polynomials()[0]) > len(self.a):
            raise ValueError("there are more zeros than poles, so a step would give an impulse. Add a fast pole.")
        return self

    def order(self) -> int:
        return len(self.a) - 1

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        return list(dropwhile(is_zero, self.b)), self.a

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"b": tuple(entry * (output_gain / input_gain) for entry in self.b)}


class ProcessModel(ContinuousSystem):
    """gain (1 + L1 s) (1 + L2 s) ... exp(-dead_time s) / (s^integrators (1 + T1 s) (1 + T2 s) ...)

    T are the `time_constants`, which may be equal. L are the `leads`, and a negative one gives
    an inverse response.
    """

    gain: Param = Free()
    time_constants: Annotated[AnyEntries, Role(lower=0.0, positive=True)] = ()
    dead_time: OptionalSpan = 0.0
    leads: Annotated[AnyEntries, Role()] = ()
    integrators: int = Field(default=0, ge=0, le=_HIGHEST_ORDER)

    @classmethod
    def unknown(cls, time_constants: int = 1, dead_time: bool = True, leads: int = 0, integrators: int = 0) -> Self:
        lags = unknowns(time_constants, "time_constants")
        return cls(Free(), lags, Free() if dead_time else 0.0, unknowns(leads, "leads"), integrators)

    @model_validator(mode="after")
    def _check_proper(self) -> Self:
        if any(isinstance(lag, float) and lag <= 0 for lag in self.time_constants):
            raise ValueError("time constants must be above 0. For an unstable pole, use ContinuousTransferFunction.")
        if len(self.leads) > whole_number(self.order(), "the order", 0, _HIGHEST_ORDER):
            raise ValueError("there are more leads than poles, so a step would give an impulse. Add a time constant.")
        return self

    def order(self) -> int:
        return len(self.time_constants) + self.integrators

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        b, a = [self.gain], [1.0, *[0.0] * self.integrators]
        for lead in self.leads:
            b = multiplied(b, [lead, 1.0])
        for lag in self.time_constants:
            a = multiplied(a, [np.maximum(lag, SHORTEST_TIME_CONSTANT * self.dt), 1.0])
        return b, a

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"gain": self.gain * output_gain / input_gain}

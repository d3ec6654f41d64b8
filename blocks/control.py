"""The integrator, and the controller built round one."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from .block import Block, Changes, State
from .limits import check_limits, scaled_limits
from .maths import clip, is_zero
from .parameters import FixedLimit, OptionalTerm, Param, Setting, Value


class Integrator(Block):
    """y[k+1] = y[k] + gain dt u[k], kept within [lower, upper]. This is exact for a held input."""

    gain: Param = 1.0
    lower: FixedLimit = None
    upper: FixedLimit = None

    needs_dt = True

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        check_limits(self.lower, self.upper)
        return self

    def state_size(self, dt: float) -> int:
        return 1

    def state_limits(self, dt: float) -> Sequence[tuple[Value | None, Value | None]]:
        return [(self.lower, self.upper)]

    def output(self, state: State, u: Value) -> Value:
        return clip(state[0], self.lower, self.upper)

    def update(self, state: State, u: Value) -> State:
        return [self.output(state, u) + self.gain * self.dt * u]

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        limits = scaled_limits(self.lower, self.upper, output_gain)
        return {"gain": self.gain * output_gain / input_gain, **limits}


class PID(Block):
    """y = kp e + i + d, limited to [lower, upper], for the error e.

    i[k+1] = i[k] + ki dt e[k], except that it stops while that would push y further past a limit.
    d[k] = (tf d[k-1] + kd (e[k] - e[k-1])) / (tf + dt) is kd s / (tf s + 1) by the backward difference.
    The state is i, the last d and the last e.
    """

    kp: Param = 1.0
    ki: OptionalTerm = 0.0
    kd: OptionalTerm = 0.0
    tf: Setting = 0.0
    lower: FixedLimit = None
    upper: FixedLimit = None
    anti_windup: bool = True

    needs_dt = True

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        check_limits(self.lower, self.upper)
        return self

    def state_size(self, dt: float) -> int:
        return 3

    def _derivative(self, state: State, e: Value) -> Value:
        span = self.tf + self.dt
        return self.tf / span * state[1] + self.kd / span * (e - state[2])

    def _demand(self, state: State, e: Value) -> Value:
        return state[0] + self._derivative(state, e) + self.kp * e

    def output(self, state: State, e: Value) -> Value:
        return clip(self._demand(state, e), self.lower, self.upper)

    def update(self, state: State, e: Value) -> State:
        rise = self.ki * self.dt * e
        if self.anti_windup and (self.lower is not None or self.upper is not None):
            excess = self._demand(state, e) - self.output(state, e)
            rise = np.where(excess * rise > 0, 0.0, rise)
        return [state[0] + rise, self._derivative(state, e), e]

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        return [[index] for index, gain in ((0, self.ki), (2, self.kd)) if not is_zero(gain)]

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        gains = {name: getattr(self, name) * output_gain / input_gain for name in ("kp", "ki", "kd")}
        return gains | scaled_limits(self.lower, self.upper, output_gain)

    def rescaled_state(self, state: State, input_gain: float, output_gain: float) -> State:
        return [state[0] * output_gain, state[1] * output_gain, state[2] * input_gain]

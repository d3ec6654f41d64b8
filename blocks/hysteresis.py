"""Nonlinearities that remember their last output."""

from collections.abc import Sequence

import numpy as np

from .block import Block, Changes, State
from .maths import clip, is_zero, soft_sign
from .parameters import Free, OptionalPositive, OptionalSpan, Param, Positive, Setting, Value


class _Follower(Block):
    """The state is the last output."""

    def state_size(self, dt: float) -> int:
        return 1

    def update(self, state: State, u: Value) -> State:
        return [self.output(state, u)]


class Backlash(_Follower):
    """y stays where it is until u is more than gap / 2 away, and is then dragged along at that distance."""

    gap: Positive = Free()

    def output(self, state: State, u: Value) -> Value:
        return np.minimum(u + self.gap / 2, np.maximum(u - self.gap / 2, state[0]))

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"gap": self.gap * abs(input_gain)} if input_gain == output_gain else None


class RateLimiter(_Follower):
    """y follows u, at a rate of at most `rise` upwards and `fall` downwards. `fall` defaults to `rise`."""

    rise: Positive = Free()
    fall: OptionalPositive = None

    needs_dt = True

    def output(self, state: State, u: Value) -> Value:
        fall = self.rise if self.fall is None else self.fall
        return clip(u, state[0] - fall * self.dt, state[0] + self.rise * self.dt)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        if input_gain != output_gain:
            return None
        if self.fall is None:
            return {"rise": self.rise * abs(input_gain)}
        rise, fall = (self.rise, self.fall) if input_gain > 0 else (self.fall, self.rise)
        return {"rise": rise * abs(input_gain), "fall": fall * abs(input_gain)}


class Relay(Block):
    """y = high once u > threshold + hysteresis / 2, and low once u <= threshold - hysteresis / 2.

    The state is 1 while the relay is high, and 0 while it is low. A `width` above 0 rounds the switch off.
    """

    low: Param = -1.0
    high: Param = 1.0
    threshold: Param = 0.0
    hysteresis: OptionalSpan = 0.0
    width: Setting = 0.0

    jump = "flat"

    def state_size(self, dt: float) -> int:
        return 1

    def update(self, state: State, u: Value) -> State:
        # Blending the two switches keeps a rounded relay continuous. Moving one switch by the state would not.
        stays, starts = (self._above(u - self.threshold + side * self.hysteresis) for side in (0.5, -0.5))
        return [state[0] * stays + (1 - state[0]) * starts]

    def _above(self, excess: Value) -> Value:
        return np.where(excess > 0, 1.0, 0.0) if is_zero(self.width) else (1 + soft_sign(excess, self.width)) / 2

    def output(self, state: State, u: Value) -> Value:
        (on,) = self.update(state, u)
        return on * self.high + (1 - on) * self.low

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        return []

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        if input_gain < 0:
            return None
        levels = {name: getattr(self, name) * output_gain for name in ("low", "high")}
        return levels | {name: getattr(self, name) * input_gain for name in ("threshold", "hysteresis", "width")}

    def rescaled_state(self, state: State, input_gain: float, output_gain: float) -> State:
        return state

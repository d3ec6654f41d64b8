"""A mass and its friction in one block, which is what it takes to stick."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from .block import Block, Changes, State
from .friction import dry_friction
from .maths import clip
from .parameters import Entry, Free, NonNegative, OptionalPositive, OptionalTerm, Positive, Role, Setting, Value

_SERIES_BELOW = 1e-3


class StickingMass(Block):
    """mass dv/dt = u - load - stribeck(v); at rest it stays while |u - load| <= static.

    Without `static` and `velocity` there is no dip, and `coulomb` holds it. The outputs and the state are the
    speed and the position. Each of the `substeps` holds the dry friction and solves the viscous part exactly.
    """

    mass: Positive = Free()
    coulomb: NonNegative = Free()
    static: Annotated[Entry | None, Role(lower=0.0)] = None
    velocity: OptionalPositive = None
    viscous: NonNegative = Free()
    load: OptionalTerm = 0.0
    exponent: Setting = 2.0
    substeps: int = Field(default=1, ge=1, le=100)

    needs_dt = True

    @classmethod
    def unknown(cls, dip: bool = True, load: bool = True) -> Self:
        return cls(static=Free() if dip else None, velocity=Free() if dip else None, load=Free() if load else 0.0)

    @model_validator(mode="after")
    def _check_physics(self) -> Self:
        if (self.static is None) != (self.velocity is None):
            raise ValueError("a Stribeck dip needs both static and velocity. Give both, or neither.")
        if self.mass == 0 or self.velocity == 0:
            raise ValueError("mass and velocity must be above 0.")
        if any(isinstance(level, float) and level < 0 for level in (self.coulomb, self.static)):
            raise ValueError("coulomb and static cannot be negative. For a steady force, use load.")
        return self

    def ports(self) -> tuple[str, ...]:
        return "speed", "position"

    def state_size(self, dt: float) -> int:
        return 2

    def output(self, state: State, force: Value) -> Value:
        return state

    def update(self, state: State, force: Value) -> State:
        speed, position = state
        step = self.dt / self.substeps
        mobility = step / self.mass * _mean_decay(self.viscous * step / self.mass)
        for _ in range(self.substeps):
            speed, mean_speed = self._slide(speed, force - self.load, mobility)
            position = position + step * mean_speed
        return [speed, position]

    def _level(self, speed: Value) -> Value:
        if self.static is None:
            return self.coulomb
        return dry_friction(speed, self.coulomb, self.static, self.velocity, self.exponent)

    def _slide(self, speed: Value, force: Value, mobility: Value) -> tuple[Value, Value]:
        """The speed after one step, and its mean. If the mass stops on the way, it sticks or breaks away."""
        direction = np.copysign(1.0, speed)
        reached = speed + mobility * (force - self.viscous * speed - direction * self._level(speed))
        stops = direction * reached < 0
        share = speed / np.where(stops, speed - reached, 1.0)
        hold = self.coulomb if self.static is None else self.static
        away = (1 - share) * mobility * (force - clip(force, -hold, hold))
        mean_speed = np.where(stops, share * speed + (1 - share) * away, speed + reached) / 2
        return np.where(stops, away, reached), mean_speed

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        ratio, force = input_gain / output_gain, abs(input_gain)
        if ratio < 0:
            return None
        gains = {"mass": ratio, "viscous": ratio, "load": input_gain, "coulomb": force}
        if self.static is not None:
            gains |= {"static": force, "velocity": abs(output_gain)}
        return {name: getattr(self, name) * gain for name, gain in gains.items()}


def _mean_decay(x: Value) -> Value:
    """(1 - exp(-x)) / x, whose slope would cancel to noise near 0 without the series."""
    small = np.abs(x) < _SERIES_BELOW
    return np.where(small, 1 - x / 2 * (1 - x / 3 * (1 - x / 4)), -np.expm1(-x) / np.where(small, 1.0, x))

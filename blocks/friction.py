"""Static friction curves."""

from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from .block import Block, Changes, State
from .maths import soft_sign
from .parameters import Entries, Free, NonNegative, Positive, Role, Setting, Value


def dry_friction(v: Value, coulomb: Value, static: Value, velocity: Value, exponent: Value) -> Value:
    return coulomb + (static - coulomb) * np.exp(-(np.abs(v * (1 / velocity)) ** exponent))


class Stribeck(Block):
    """y = sign(v) (coulomb + (static - coulomb) exp(-|v / velocity|^exponent)) + viscous v

    A `width` above 0 replaces sign(v) by tanh(v / width).
    """

    coulomb: NonNegative = Free()
    static: NonNegative = Free()
    velocity: Positive = Free()
    viscous: NonNegative = Free()
    exponent: Setting = 2.0
    width: Setting = 0.0

    jump = "sloped"

    @classmethod
    def unknown(cls) -> Self:
        return cls()

    @model_validator(mode="after")
    def _check_velocity(self) -> Self:
        if self.velocity == 0:
            raise ValueError("velocity must be above 0. For no dip, make static equal to coulomb.")
        return self

    def level(self, v: Value) -> Value:
        """The size of the dry friction at speed v."""
        return dry_friction(v, self.coulomb, self.static, self.velocity, self.exponent)

    def output(self, state: State, v: Value) -> Value:
        return soft_sign(v, self.width) * self.level(v) + self.viscous * v

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        force, speed = output_gain * np.sign(input_gain), abs(input_gain)
        return {
            "coulomb": self.coulomb * force,
            "static": self.static * force,
            "velocity": self.velocity * speed,
            "viscous": self.viscous * force / speed,
            "width": self.width * speed,
        }


class SmoothFriction(Block):
    """y = stribeck (tanh(s1 v) - tanh(s2 v)) + coulomb tanh(s3 v) + viscous v, with slopes = (s1, s2, s3)."""

    stribeck: NonNegative = Free()
    coulomb: NonNegative = Free()
    viscous: NonNegative = Free()
    slopes: Annotated[Entries, Role(lower=0.0, positive=True, on_request=True)] = (5.0, 1.0, 5.0)

    @classmethod
    def unknown(cls, slopes: tuple[float, float, float] = (5.0, 1.0, 5.0)) -> Self:
        return cls(slopes=slopes)

    @model_validator(mode="after")
    def _check_slopes(self) -> Self:
        if len(self.slopes) != 3:
            raise ValueError(f"slopes has {len(self.slopes)} entries, but needs three.")
        return self

    def output(self, state: State, v: Value) -> Value:
        first, second, third = (np.tanh(slope * v) for slope in self.slopes)
        return self.stribeck * (first - second) + self.coulomb * third + self.viscous * v

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        force, speed = output_gain * np.sign(input_gain), abs(input_gain)
        return {
            "stribeck": self.stribeck * force,
            "coulomb": self.coulomb * force,
            "viscous": self.viscous * force / speed,
            "slopes": tuple(slope / speed for slope in self.slopes),
        }

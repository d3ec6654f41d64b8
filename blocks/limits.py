"""Static nonlinearities with corners."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import model_validator

from .block import Block, Changes, State
from .maths import clip
from .parameters import Free, Limit, Role, Value


def check_limits(lower: Value, upper: Value) -> None:
    if isinstance(lower, float) and isinstance(upper, float) and lower > upper:
        raise ValueError(f"lower ({lower}) is above upper ({upper}). Swap them.")


def scaled_limits(lower: Value, upper: Value, gain: float) -> dict[str, Value]:
    """The fields `lower` and `upper` for a signal times this gain. A negative one swaps them."""
    ends = [None if end is None else end * gain for end in (lower, upper)]
    return dict(zip(("lower", "upper"), ends if gain > 0 else ends[::-1], strict=True))


class Band(Block):
    """A block that treats the band from `lower` to `upper` apart. None means no limit on that side."""

    lower: Limit = None
    upper: Limit = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        check_limits(self.lower, self.upper)
        return self

    def entries(self) -> Iterator[tuple[str, float | Free, Role]]:
        for name, value, role in super().entries():
            floored = name == "upper" and isinstance(self.lower, float)
            yield name, value, replace(role, lower=self.lower) if floored else role

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return scaled_limits(self.lower, self.upper, input_gain) if input_gain == output_gain else None


class Saturation(Band):
    """y = u, limited to [lower, upper]."""

    def output(self, state: State, u: Value) -> Value:
        return clip(u, self.lower, self.upper)


class DeadZone(Band):
    """y = 0 within [lower, upper], and the distance past the nearer edge outside."""

    def output(self, state: State, u: Value) -> Value:
        return u - clip(u, self.lower, self.upper)


class Abs(Block):
    """y = |u|"""

    def output(self, state: State, u: Value) -> Value:
        return np.abs(u)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {} if abs(input_gain) == output_gain else None

"""Static nonlinearities with corners."""

from typing import Self

import numpy as np
from pydantic import model_validator

from .block import Block, Changes, State
from .maths import clip
from .parameters import Limit, Value


class Band(Block):
    """A block that treats the band from `lower` to `upper` apart. None means no limit on that side."""

    lower: Limit = None
    upper: Limit = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if isinstance(self.lower, float) and isinstance(self.upper, float) and self.lower > self.upper:
            raise ValueError(f"lower ({self.lower}) is above upper ({self.upper}). Swap them.")
        return self

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        if input_gain != output_gain:
            return None
        ends = [None if end is None else end * input_gain for end in (self.lower, self.upper)]
        return dict(zip(("lower", "upper"), ends if input_gain > 0 else ends[::-1], strict=True))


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

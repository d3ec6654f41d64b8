"""Sources and the plumbing of a diagram."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from .block import Block, Changes, State
from .parameters import Count, Param, Value

_LONGEST_ESTIMATED_HISTORY = 16


class Input(Block):
    """A signal that the user supplies."""

    source = "input"

    def output(self, state: State, sample: Value) -> Value:
        return sample


class Constant(Block):
    """y = value"""

    value: Param

    def output(self, state: State) -> Value:
        return self.value

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"value": self.value * output_gain}


class Gain(Block):
    """y = k u"""

    k: Param

    def output(self, state: State, u: Value) -> Value:
        return self.k * u

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"k": self.k * output_gain / input_gain}


class Sum(Block):
    """y = ±u1 ± u2 ..., with one character of `signs` for each input."""

    signs: str = Field(default="++", pattern=r"^[+-]+$", max_length=1000)

    def input_count(self) -> int:
        return len(self.signs)

    def output(self, state: State, *inputs: Value) -> Value:
        return sum(u if sign == "+" else -u for sign, u in zip(self.signs, inputs, strict=True))

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {} if input_gain == output_gain else None


class Product(Block):
    """y = u1 * u2 / u3 ..., with one character of `operations` for each input."""

    operations: str = Field(default="**", pattern=r"^[*/]+$", max_length=1000)

    def input_count(self) -> int:
        return len(self.operations)

    def output(self, state: State, *inputs: Value) -> Value:
        y = 1.0
        for operation, u in zip(self.operations, inputs, strict=True):
            y = y * u if operation == "*" else np.divide(y, u)
        return y

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        power = self.operations.count("*") - self.operations.count("/")
        return {} if math.isclose(input_gain**power, output_gain) else None


class Delay(Block):
    """y[k] = u[k - samples]. The state is the past inputs, newest first."""

    samples: Count = 1

    def state_size(self, dt: float) -> int:
        return self.samples

    def output(self, state: State, u: Value) -> Value:
        return state[-1] if self.samples else u

    def update(self, state: State, u: Value) -> State:
        return pushed(u, state)

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        return history_unknowns(range(self.samples), needed=self.samples)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {} if input_gain == output_gain else None


def pushed(newest: Value, history: State) -> State:
    """A history, newest first, one sample later. The compiler turns a long one into a ring buffer."""
    return [newest, *history][:-1]


def history_unknowns(history: range, needed: int) -> Sequence[Sequence[int]]:
    """The first `needed` entries of a history, one unknown each. A long one counts as one steady value."""
    if needed > _LONGEST_ESTIMATED_HISTORY:
        return [history]
    return [[index] for index in history[: max(needed, 0)]]

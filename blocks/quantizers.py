"""Sensors that report only which cell their input lies in."""

import math
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from .block import Block, Changes, State
from .maths import clip, count_below, interpolated, is_zero, pick, soft_sign
from .parameters import Entries, Entry, FixedLimit, Free, Role, Setting, Table, Value, increasing

_PRINTING_SLACK = 0.2
"""How far a reading may be from its level, as a share of the gap between levels: files round numbers."""
_MOST_SMOOTHED_THRESHOLDS = 16


class CellSensor(Block):
    """A static block whose output tells only that its input lies in the cell (lower, upper]."""

    jump = "flat"

    def codes(self, readings: NDArray[np.float64]) -> NDArray[np.float64]:
        """The number of each reading's cell; NaN for a reading that this sensor cannot give."""
        raise NotImplementedError

    def cell(self, code: Value) -> tuple[Value, Value]:
        """The lower and upper edge of a cell, infinite where it is open."""
        raise NotImplementedError


class Quantizer(CellSensor):
    """y = the number of thresholds strictly below u, or that entry of `levels`.

    A `width` above 0 rounds each step off.
    """

    thresholds: Table
    levels: Annotated[Entries | None, Role(table=True, on_request=True)] = None
    width: Setting = 0.0

    @classmethod
    def binary(cls, threshold: float | Free = 0.0, levels: tuple[float, float] | None = None) -> Self:
        return cls((threshold,), levels)

    @staticmethod
    def uniform(
        step: float, offset: float = 0.0, lower: float | None = None, upper: float | None = None
    ) -> "UniformQuantizer":
        """An ADC or encoder, which rounds to the nearest offset + n step and reads in the signal's units."""
        return UniformQuantizer(step, offset, lower, upper)

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        if not increasing(self.thresholds):
            raise ValueError("thresholds must increase strictly. Sort them.")
        if self.levels is not None and len(self.levels) != len(self.thresholds) + 1:
            raise ValueError(f"give {len(self.thresholds) + 1} levels, one more than there are thresholds.")
        return self

    def readings(self) -> tuple[Value, ...]:
        """What the sensor reads in each cell."""
        return self.levels or tuple(map(float, range(len(self.thresholds) + 1)))

    def output(self, state: State, u: Value) -> Value:
        if is_zero(self.width):
            cell = count_below(self.thresholds, u)
            return cell if self.levels is None else pick(self.levels, cell)
        levels = self.readings()
        if len(self.thresholds) > _MOST_SMOOTHED_THRESHOLDS:
            return self._ramp(u)
        rises = zip(self.thresholds, pairwise(levels), strict=True)
        steps = sum((high - low) / 2 * soft_sign(u - edge, self.width) for edge, (low, high) in rises)
        return (levels[0] + levels[-1]) / 2 + steps

    def _ramp(self, u: Value) -> Value:
        """The line through the middles of the steps, which costs the same for any number of them."""
        u = clip(u, self.thresholds[0], self.thresholds[-1])
        middles = [(low + high) / 2 for low, high in pairwise(self.readings())]
        return interpolated(self.thresholds, middles, u)

    def codes(self, readings: NDArray[np.float64]) -> NDArray[np.float64]:
        order = np.argsort(self.readings())
        levels = np.array(self.readings())[order]
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, readings)
        exact = np.abs(readings - levels[nearest]) <= _PRINTING_SLACK * np.diff(levels).min()
        return np.where(exact, order[nearest], np.nan)

    def cell(self, code: Value) -> tuple[Value, Value]:
        lower = np.where(code > 0, pick(self.thresholds, code - 1), -math.inf)
        return lower, np.where(code < len(self.thresholds), pick(self.thresholds, code), math.inf)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        if input_gain < 0 or output_gain != 1:
            return None
        return {"thresholds": tuple(edge * input_gain for edge in self.thresholds), "width": self.width * input_gain}


class UniformQuantizer(CellSensor):
    """y = the nearest offset + n step to u, within [lower, upper]. A `width` above 0 drops the rounding."""

    step: Setting
    offset: Annotated[Entry, Role(on_request=True)] = 0.0
    lower: FixedLimit = None
    upper: FixedLimit = None
    width: Setting = 0.0

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if self.step == 0 or not increasing((self.lower, self.upper)):
            raise ValueError("step must be above 0, and lower below upper.")
        return self

    def output(self, state: State, u: Value) -> Value:
        if is_zero(self.width):
            u = self.offset + self.step * np.ceil((u - self.offset) / self.step - 0.5)
        return clip(u, self.lower, self.upper)

    def _end_codes(self) -> tuple[Value, Value]:
        """The cells that read as `lower` and `upper`, which need not lie on the grid."""
        first = -math.inf if self.lower is None else np.floor((self.lower - self.offset) / self.step + 1e-9)
        last = math.inf if self.upper is None else np.ceil((self.upper - self.offset) / self.step - 1e-9)
        return first, last

    def codes(self, readings: NDArray[np.float64]) -> NDArray[np.float64]:
        first, last = self._end_codes()
        codes = np.clip(np.rint((readings - self.offset) / self.step), first, last)
        for end, code in ((self.lower, first), (self.upper, last)):
            if end is not None:
                codes[np.abs(readings - end) <= _PRINTING_SLACK * self.step] = code
        levels = clip(self.offset + self.step * codes, self.lower, self.upper)
        return np.where(np.abs(readings - levels) <= _PRINTING_SLACK * self.step, codes, np.nan)

    def cell(self, code: Value) -> tuple[Value, Value]:
        first, last = self._end_codes()
        middle = self.offset + self.step * code
        lower = np.where(code > first, middle - self.step / 2, -math.inf)
        return lower, np.where(code < last, middle + self.step / 2, math.inf)

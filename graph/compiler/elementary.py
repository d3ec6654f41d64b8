"""exp, expm1 and tanh as inline arithmetic.

A call to the C library would spill every register, tangents included, and cannot run on lanes.
"""

import math
from collections.abc import Iterable

import numpy as np

from ...blocks.maths import clip
from ...blocks.parameters import Value
from .expression import Expr, rewritten

TABLE_BITS = 6
_STEP = math.log(2) / 2**TABLE_BITS
_ROUNDER = 1.5 * 2**52
"""Adding this leaves the nearest whole number in the low bits of a double."""
_STEP_HEAD = float.fromhex("0x1.62e42feep-1") / 2**TABLE_BITS
_STEP_TAIL = float.fromhex("0x1.a39ef35793c76p-33") / 2**TABLE_BITS
_UNDERFLOW, _OVERFLOW = -1023 * math.log(2), 709.785


def _split_exponential(x: Value) -> tuple[Value, Value]:
    """(s, p) with exp(x) = s (1 + p): s = 2^(n/64) from a table, p from the series in r = x - n ln(2)/64."""
    rounded = x * (1 / _STEP) + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * _STEP_HEAD - n * _STEP_TAIL
    square = r * r
    series = r + square * ((r * (1 / 6) + 1 / 2) + square * (r * (1 / 120) + 1 / 24))
    return Expr("power_of_two", (rounded,)), series


def _exp(x: Value) -> Value:
    scale, series = _split_exponential(clip(x, _UNDERFLOW, _OVERFLOW))
    return scale * series + scale


def _expm1(x: Value, largest: float | None = _OVERFLOW) -> Value:
    scale, series = _split_exponential(clip(x, _UNDERFLOW, largest))
    return scale * series + (scale - 1)


def _tanh(x: Value) -> Value:
    fall = _expm1(-2 * abs(x), largest=None)
    return np.copysign(fall / (fall + 2), x)


_EXPANSIONS = {"exp": _exp, "expm1": _expm1, "tanh": _tanh, "slope": lambda value, like: value}


def expanded(roots: Iterable[Value]) -> list[Value]:
    """The roots in operations that the machine has."""

    def expansion(node: Expr, operands: tuple[Value, ...]) -> Value | None:
        return _EXPANSIONS[node.op](*operands) if node.op in _EXPANSIONS else None  # type: ignore[operator]

    return rewritten(roots, expansion)

"""exp, expm1 and tanh as inline arithmetic.

A call to the C library would spill every register, tangents included, and cannot run on lanes.
"""

import math
from collections.abc import Callable, Iterable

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


def _split_exponential(x: Value, rate: float) -> tuple[Value, Value]:
    """(s, p) with exp(rate x) = s (1 + p), for a rate of 1, -1 or -2, which costs nothing.

    s = 2^(n/64) comes from a table, and p from the series in r = x - n ln(2) / (64 rate).
    """
    lowest, highest = sorted((_UNDERFLOW / rate, _OVERFLOW / rate))
    x = clip(x, None if _is_never_negative(x) else lowest, highest)
    rounded = x * (rate / _STEP) + _ROUNDER
    n = rounded - _ROUNDER
    r = x - n * (_STEP_HEAD / rate) - n * (_STEP_TAIL / rate)
    first, second, third, fourth, fifth = (rate**k / math.factorial(k) for k in range(1, 6))
    square = r * r
    series = square * ((r * third + second) + square * (r * fifth + fourth))
    return Expr("power_of_two", (rounded,)), series + first * r


def _is_never_negative(x: Value) -> bool:
    return type(x) is Expr and (x.op == "abs" or (x.op == "mul" and x.operands[0] is x.operands[1]))


def _exp(x: Value) -> Value:
    scale, series = _split_exponential(x.operands[0], -1.0) if x.op == "neg" else _split_exponential(x, 1.0)
    return scale * series + scale


def _expm1(x: Value, rate: float = 1.0) -> Value:
    scale, series = _split_exponential(x, rate)
    return scale * series + (scale - 1)


def _tanh(x: Value) -> Value:
    fall = _expm1(abs(x), rate=-2.0)
    return np.copysign(fall / (fall + 2), x)


_EXPANSIONS: dict[str, Callable[..., Value]] = {
    "exp": _exp,
    "expm1": _expm1,
    "tanh": _tanh,
    "slope": lambda value, like: value,
}


def expanded(roots: Iterable[Value]) -> list[Value]:
    """The roots in operations that the machine has."""

    def expansion(node: Expr, operands: tuple[Value, ...]) -> Value | None:
        return _EXPANSIONS[node.op](*operands) if node.op in _EXPANSIONS else None

    return rewritten(roots, expansion)

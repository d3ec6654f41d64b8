"""The few operations that equations need beyond numpy's. They work on floats and on traced values."""

from collections.abc import Iterable, Sequence

import numpy as np

from .parameters import Value


def count_below(table: Sequence[Value], x: Value) -> Value:
    """How many entries of an increasing table of parameters lie strictly below x."""
    if traced := _first_traced((x, *table)):
        return traced.apply("count_below", x, *table)
    return 1.0 * np.searchsorted(table, x)


def pick(table: Sequence[Value], index: Value) -> Value:
    """table[index], for a computed index, which is rounded down and kept inside the table."""
    if traced := _first_traced((index, *table)):
        return traced.apply("pick", index, *table)
    return np.take(table, np.clip(np.nan_to_num(index), 0, len(table) - 1).astype(int))


def interpolated(knots: Sequence[Value], values: Sequence[Value], x: Value) -> Value:
    """The straight lines between the points, extended beyond the ends."""
    piece = count_below(knots[:-1], x) - 1
    left, right = pick(knots[:-1], piece), pick(knots[1:], piece)
    low, high = pick(values[:-1], piece), pick(values[1:], piece)
    return low + (high - low) * ((x - left) / (right - left))


def dot(weights: Sequence[Value], values: Sequence[Value]) -> Value:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def is_zero(parameter: Value) -> bool:
    """Whether a parameter is known to be exactly 0, which is safe to branch on."""
    return isinstance(parameter, float) and parameter == 0


def soft_sign(x: Value, width: Value) -> Value:
    """tanh(x / width), which at width 0 is the exact sign."""
    return np.sign(x) if is_zero(width) else np.tanh(x * (1 / width))


def clip(x: Value, lower: Value | None, upper: Value | None) -> Value:
    """x within limits, either of which may be absent."""
    x = x if lower is None else np.maximum(x, lower)
    return x if upper is None else np.minimum(x, upper)


def _first_traced(values: Iterable[Value]) -> Value | None:
    return next((type(value) for value in values if hasattr(value, "operands")), None)

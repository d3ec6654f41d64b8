"""Sizes for the unknowns of a user's equations, in whatever units they are written.

A term is written down because it matters, so the two sides of a sum are of like size, and what enters exp or sin
is near 1. In logarithms each such statement is linear, and least squares settles them all at once.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Array, Expr, ordered

_LIKE_SIZED = frozenset({"add", "sub", "lt", "le", "eq", "ne", "atan2"})
_KEEP_SIZE = frozenset({"neg", "abs", "copysign", "floor", "ceil", "rint", "slope"})
_DIMENSIONLESS = frozenset({"exp", "expm1", "tanh", "log", "log1p", "sin", "cos"})
_ARGUMENT_WEIGHT, _TEST_WEIGHT, _RIDGE = 0.3, 0.3, 1e-3
FIRM = 10.0
"""The weight of a size that was measured, where that of a sum's balance is 1."""

Wish = tuple[Value, Value, float, float]
"""(a, b, ratio, weight) asks that a be `ratio` times the size of b."""


class Magnitudes:
    """The log size of each traced value, as weights on the log sizes of the symbols and, last, a constant."""

    def __init__(self, symbols: Sequence[Expr], roots: Iterable[Value]) -> None:
        self._symbols, self._unit = symbols, np.eye(len(symbols) + 1)
        self._forms: dict[Expr, Array | None] = dict(zip(symbols, self._unit, strict=False))
        self._balances: list[tuple[Array, float]] = []
        """What should be near 0, and with what weight."""
        for node in ordered(roots):
            if node.operands:
                self._forms[node] = self._derived(node)

    def form(self, value: Value) -> Array | None:
        """None for 0, which has no size."""
        if isinstance(value, Expr):
            return self._forms[value]
        return math.log(abs(value)) * self._unit[-1] if 0 < abs(value) < math.inf else None

    def _derived(self, node: Expr) -> Array | None:
        forms, one = [self.form(operand) for operand in node.operands], 0 * self._unit[-1]
        first, last = forms[0], forms[-1]
        if node.op in ("add", "sub"):
            return self._balanced(first, last, 1.0)
        if node.op == "where":
            return self._balanced(forms[1], last, _TEST_WEIGHT)
        if node.op in _LIKE_SIZED:
            self._balanced(first, last, _TEST_WEIGHT)
        elif node.op in _DIMENSIONLESS:
            self._balanced(first, one, _ARGUMENT_WEIGHT)
        elif first is None or last is None or node.op in _KEEP_SIZE:
            return first
        elif node.op in ("mul", "div"):
            return first + last if node.op == "mul" else first - last
        elif node.op in ("sqrt", "pow"):
            exponent = 0.5 if node.op == "sqrt" else node.operands[1]
            if isinstance(exponent, Expr):
                self._balanced(last, one, FIRM)
            return first if isinstance(exponent, Expr) else first * exponent
        return one  # type: ignore[no-any-return]

    def _balanced(self, left: Array | None, right: Array | None, weight: float) -> Array | None:
        if left is None or right is None:
            return right if left is None else left
        self._balances.append((left - right, weight))
        return (left + right) / 2

    def solve(self, wishes: Iterable[Wish], imbalance: Array) -> Mapping[Expr, float]:
        """The size of each symbol.

        `imbalance` repeats along the sums, and gives the logarithm of the ratio between the sides of each.
        """
        rows = [
            weight * (form - shift * self._unit[-1])
            for (form, weight), shift in zip(self._balances, np.resize(imbalance, len(self._balances)), strict=True)
        ]
        for a, b, ratio, weight in wishes:
            left, right, shift = self.form(a), self.form(b), self.form(ratio)
            if left is not None and right is not None and shift is not None:
                rows.append(weight * (left - right - shift))
        system = np.array([*rows, *(_RIDGE * self._unit[:-1])])
        logs = np.linalg.solve(system[:, :-1].T @ system[:, :-1], -system[:, :-1].T @ system[:, -1])
        return dict(zip(self._symbols, np.exp(np.clip(logs, -300, 300)).tolist(), strict=True))

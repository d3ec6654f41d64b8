"""The exact response of b(s) / a(s) to a held input, in arithmetic that can be traced.

In the form x' = A x + m u, where x is y and its derivatives and m holds the Markov parameters, row i of any
f(A) is s^i f(s) modulo a(s). Scaling and squaring then costs n^2 operations a step where matrices would cost
n^3, and needs no roots, so that repeated poles and integrators are not special.
"""

from collections.abc import Sequence

from .maths import dot
from .parameters import Value

_SQUARINGS = 16
_TERMS = 6
SHORTEST_TIME_CONSTANT = 2.0**-_SQUARINGS
"""In samples. The series holds for poles up to about this fast."""


def multiplied(first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    """The product of two polynomials."""
    product: list[Value] = [0.0] * (len(first) + len(second) - 1)
    for i, left in enumerate(first):
        for j, right in enumerate(second):
            product[i + j] = product[i + j] + left * right
    return product


def markov_parameters(b: Sequence[Value], a: Sequence[Value]) -> list[Value]:
    """m[0] to m[n] of b(s) / a(s) = m[0] + m[1] / s + m[2] / s^2 + ..., for b and a in descending powers."""
    markov: list[Value] = []
    for entry in [*[0.0] * (len(a) - len(b)), *b]:
        markov.append((entry - dot(a[1 : len(markov) + 1], markov[::-1])) / a[0])
    return markov


def held_response(b: Sequence[Value], a: Sequence[Value], time: Value) -> tuple[list[list[Value]], list[Value]]:
    """(F, g) such that x changes by F x + g u while u is held for this time."""
    if len(a) == 1:
        return [], []
    top = [-entry / a[0] for entry in a[:0:-1]]
    rows = _shifts(_integrated_exponential(top, time), top, len(a))
    markov = markov_parameters(b, a)[1:]
    return rows[1:], [dot(row, markov) for row in rows[:-1]]


def _shifts(p: list[Value], top: Sequence[Value], count: int) -> list[list[Value]]:
    """p, s p, s^2 p, ... in ascending powers, where `top` is the polynomial that s^n equals."""
    rows = [p]
    while len(rows) < count:
        *lower, highest = rows[-1]
        rows.append([moved + highest * entry for moved, entry in zip([0.0, *lower], top, strict=True)])
    return rows


def _integrated_exponential(top: Sequence[Value], time: Value) -> list[Value]:
    """G(t) = (exp(s t) - 1) / s, from its series at a short time, and then G(2 t) = 2 G + s G^2."""
    order, step = len(top), time * 2.0**-_SQUARINGS
    g: list[Value] = [step, *[0.0] * (order - 1)]
    for term in range(_TERMS, 1, -1):
        first, *rest = (entry * (step / term) for entry in _shifts(g, top, 2)[1])
        g = [first + step, *rest]
    for _ in range(_SQUARINGS):
        columns = zip(*_shifts(g, top, order + 1)[1:], strict=True)
        g = [2 * entry + dot(g, column) for entry, column in zip(g, columns, strict=True)]
    return g

"""The transfer function of a state-space system, by exact elimination.

Going through eigenvalues would blur the zeros that mark a delay, and lose a long delay altogether.
"""

from collections import defaultdict
from fractions import Fraction

import numpy as np

from ..blocks.errors import BlockidError
from .compiler import Array

Polynomial = dict[int, int]
"""The non-zero coefficients, by power of 1 / (scale z). The scale makes them whole numbers."""

_ONE: Polynomial = {0: 1}
_MOST_COUPLED_STATES = 24


def transfer_polynomials(system: Array) -> tuple[Array, Array]:
    """b and a, in ascending powers of z^-1, for the matrix [[A, B], [C, D]] of one input and one output.

    Bareiss's elimination of the states from [[I - A/z, -B/z], [-C, -D]] leaves -b in the corner, and its
    last pivot is a = det(I - A/z).
    """
    order = len(system) - 1
    rows: dict[int, dict[int, Polynomial]] = {row: {row: dict(_ONE)} for row in range(order)} | {order: {}}
    if np.count_nonzero(np.count_nonzero(system[:-1, :-1], axis=1) > _MOST_COUPLED_STATES) > _MOST_COUPLED_STATES:
        raise BlockidError(
            f"More than {_MOST_COUPLED_STATES} states all act on each other, which is too many for the "
            "coefficients of a transfer function. Reduce the order, or keep to state space."
        )
    entries = {(row, column): Fraction(system[row, column]) for row, column in np.argwhere(system).tolist()}
    scale = max((entry.denominator for entry in entries.values()), default=1)
    for (row, column), entry in entries.items():
        rows[row].setdefault(column, {})[int(row < order)] = -int(entry * scale)
    pivot = _ONE
    while len(rows) > 1:
        # A state that does not feed itself, such as one in a delay line, goes by plain substitution.
        states = (state for state in rows if state != order)
        state = next((state for state in states if rows[state][state] == pivot), next(iter(rows)))
        pivot = _eliminate(rows, state, pivot)
    return _coefficients(rows[order].get(order, {}), scale, -scale), _coefficients(pivot, scale, 1)


def _eliminate(rows: dict[int, dict[int, Polynomial]], state: int, previous: Polynomial) -> Polynomial:
    source = rows.pop(state)
    pivot = source.pop(state)
    for row in rows.values():
        factor = row.pop(state, {})
        if factor or pivot != previous:
            for column in row.keys() | (source.keys() if factor else ()):
                row[column] = _divided(_cross(pivot, row.get(column, {}), factor, source.get(column, {})), previous)
    return pivot


def _cross(p: Polynomial, q: Polynomial, r: Polynomial, s: Polynomial) -> Polynomial:
    """p q - r s"""
    result: Polynomial = defaultdict(int)
    for left, right, sign in ((p, q, 1), (r, s, -1)):
        for i, x in left.items():
            for j, y in right.items():
                result[i + j] += sign * x * y
    return {power: value for power, value in result.items() if value}


def _divided(remainder: Polynomial, divisor: Polynomial) -> Polynomial:
    """The quotient by a factor whose constant term is 1."""
    if divisor == _ONE:
        return remainder
    quotient = {}
    while remainder:
        lowest = min(remainder)
        quotient[lowest] = remainder[lowest]
        for power, value in divisor.items():
            if rest := remainder.pop(lowest + power, 0) - quotient[lowest] * value:
                remainder[lowest + power] = rest
    return quotient


def _coefficients(polynomial: Polynomial, scale: int, divisor: int) -> Array:
    powers = range(max(polynomial, default=0) + 1)
    return np.array([polynomial.get(power, 0) / (divisor * scale**power) + 0.0 for power in powers])

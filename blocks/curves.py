"""Static nonlinearities with free shape."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import model_validator

from .block import Block, Changes, State
from .maths import clip, count_below, dot, interpolated, pick
from .parameters import Coefficients, Knots, Table, Value, increasing, unknowns, whole_number

Basis = Literal["power", "chebyshev", "legendre"] | tuple[Callable[[Any], Any], ...]
_MOST_KNOTS = 200
_HIGHEST_DEGREE = 100


class Polynomial(Block):
    """y = c[0] f0(u) + c[1] f1(u) + ..., by default with fk(u) = u^k.

    `basis` may instead be "chebyshev" or "legendre", orthogonal on `domain`, or a list of functions.
    """

    coefficients: Coefficients
    basis: Basis = "power"
    domain: tuple[float, float] = (-1.0, 1.0)

    @classmethod
    def unknown(
        cls, degree: int = 3, constant: bool = True, basis: Basis = "power", domain: tuple[float, float] = (-1.0, 1.0)
    ) -> Self:
        """Free coefficients up to `degree`, or one for each function of a listed basis."""
        if not isinstance(basis, str):
            return cls(unknowns(len(basis), "the number of basis functions", least=1), basis)
        first, *rest = unknowns(whole_number(degree, "degree", 0, _HIGHEST_DEGREE) + 1, "degree")
        return cls((first if constant else 0.0, *rest), basis, domain)

    @model_validator(mode="after")
    def _check_basis(self) -> Self:
        if not isinstance(self.basis, str) and len(self.basis) != len(self.coefficients):
            raise ValueError(f"give one coefficient for each of the {len(self.basis)} basis functions.")
        whole_number(len(self.coefficients) - 1, "the degree", 0, _HIGHEST_DEGREE)
        if not increasing(self.domain):
            raise ValueError("domain must run from a lower to a higher number.")
        if self.basis not in ("chebyshev", "legendre") and self.domain != (-1, 1):
            raise ValueError('a domain applies only to the bases "chebyshev" and "legendre".')
        return self

    def terms(self, u: Value) -> list[Value]:
        """The basis functions at u."""
        if not isinstance(self.basis, str):
            return [function(u) for function in self.basis]
        low, high = self.domain
        x = u * (2 / (high - low)) - (high + low) / (high - low)
        terms = [1.0, x]
        for k in range(1, len(self.coefficients) - 1):
            ahead, behind = _recurrence(self.basis, k)
            terms.append(ahead * x * terms[k] - behind * terms[k - 1])
        return terms[: len(self.coefficients)]

    def output(self, state: State, u: Value) -> Value:
        return dot(self.coefficients, self.terms(u))

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        if self.basis != "power" and input_gain != 1:
            return None
        return {"coefficients": tuple(c * output_gain / input_gain**k for k, c in enumerate(self.coefficients))}


def _recurrence(basis: str, k: int) -> tuple[float, float]:
    """(p, q) such that f[k+1] = p x f[k] - q f[k-1]."""
    if basis == "legendre":
        return (2 * k + 1) / (k + 1), k / (k + 1)
    return (2, 1) if basis == "chebyshev" else (1, 0)


class Curve(Block):
    """A curve through the points (knots[i], values[i])."""

    knots: Knots
    values: Table

    @classmethod
    def unknown(cls, knots: int | Sequence[float] = 8) -> Self:
        """Free values, at these knots or at this many knots placed from the data."""
        places = tuple(knots) if hasattr(knots, "__iter__") else unknowns(knots, "knots", least=2)
        return cls(places, unknowns(len(places), "knots"))

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if not 2 <= len(self.knots) == len(self.values):
            raise ValueError("give at least two knots, and one value for each.")
        if not increasing(self.knots):
            raise ValueError("knots must increase strictly. Sort them, and their values with them.")
        return self

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        direction = 1 if input_gain > 0 else -1
        return {
            "knots": tuple(knot * input_gain for knot in self.knots[::direction]),
            "values": tuple(value * output_gain for value in self.values[::direction]),
        }


class PiecewiseLinear(Curve):
    """Straight lines between the points, which go on beyond the ends unless `hold_ends`."""

    hold_ends: bool = False

    def output(self, state: State, u: Value) -> Value:
        inside = clip(u, self.knots[0], self.knots[-1]) if self.hold_ends else u
        return interpolated(self.knots, self.values, inside)


class Spline(Curve):
    """The natural cubic spline through the points (knots[i], values[i]), straight beyond its ends."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        whole_number(len(self.knots), "the number of knots", 2, _MOST_KNOTS)
        return self

    def output(self, state: State, u: Value) -> Value:
        knots, values = self.knots, self.values
        widths = [right - left for left, right in pairwise(knots)]
        chords = [(right - left) / h for (left, right), h in zip(pairwise(values), widths, strict=True)]
        bends = _half_curvatures(widths, chords)
        pieces = list(zip(widths, chords, pairwise(bends), strict=True))
        slopes = [chord - h * (2 * left + right) / 3 for h, chord, (left, right) in pieces]
        cubics = [(right - left) / (3 * h) for h, _, (left, right) in pieces]
        last_slope = chords[-1] + widths[-1] * bends[-2] / 3

        piece = count_below(knots, u)
        x = u - pick([knots[0], *knots], piece)
        y = pick([0.0, *cubics, 0.0], piece)
        for column in ([0.0, *bends], [slopes[0], *slopes, last_slope], [values[0], *values]):
            y = y * x + pick(column, piece)
        return y


def _half_curvatures(widths: Sequence[Value], chords: Sequence[Value]) -> list[Value]:
    """Solve h[i-1] c[i-1] + 2 (h[i-1] + h[i]) c[i] + h[i] c[i+1] = 3 (chord[i] - chord[i-1]).

    At both ends c is 0.
    """
    ratios, partial = [0.0], [0.0]
    for (before, after), (left, right) in zip(pairwise(widths), pairwise(chords), strict=True):
        pivot = 1 / (2 * (before + after) - before * ratios[-1])
        ratios.append(after * pivot)
        partial.append((3 * (right - left) - before * partial[-1]) * pivot)
    bends = [0.0]
    for ratio, value in zip(ratios[::-1], partial[::-1], strict=True):
        bends.append(value - ratio * bends[-1])
    return bends[::-1]

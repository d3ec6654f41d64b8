"""The negative log-likelihood of one reading, on traced values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from ..blocks.maths import clip
from ..blocks.parameters import Value
from ..graph.compiler import held, with_slope

Loss = Literal["normal", "robust"]

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_STUDENT_DEGREES = 4.0
_MILLS_PIVOT, _MILLS_DEGREE = 4.5, 19


@dataclass(frozen=True)
class Observation:
    """A sensor's reading, and the normal distribution that a predictor gives the signal behind it."""

    mean: Value
    spread: Value
    """The standard deviation."""
    reading: Value
    present: Value
    """False at a gap."""
    cell: tuple[Value, Value] | None = None
    """The interval that the reading stands for, infinite where open. Equal ends mean an exact reading."""
    cell_shape: Literal["open", "closed", "open or point"] = "closed"
    """What is known of every cell of this sensor, which saves work. "closed" cells may still be open."""


@dataclass(frozen=True)
class Term:
    cost: Value
    rows: Sequence[Value]
    """The outer products of these values' derivatives add up to the Gauss-Newton Hessian of the cost."""
    residual: Value
    """E[(signal - mean) / spread | reading], which is white if the model is right."""


def term(observation: Observation, loss: Loss = "normal") -> Term:
    """The reading's share of the likelihood, which at a gap is nothing."""
    exact = _student(observation) if loss == "robust" else _normal(observation)
    if observation.cell is None:
        result = exact
    else:
        lower, upper = observation.cell
        result = cell_term(observation)
        if observation.cell_shape == "open or point":
            result = _either(lower == upper, exact, result)
    return _either(observation.present, result, Term(0.0, [0.0, 0.0], 0.0))


def _either(test: Value, yes: Term, no: Term) -> Term:
    rows = [choose(test, a, b) for a, b in zip(yes.rows, no.rows, strict=True)]
    return Term(choose(test, yes.cost, no.cost), rows, choose(test, yes.residual, no.residual))


def choose(test: Value, yes: Value, no: Value) -> Value:
    return (yes if test else no) if isinstance(test, float) else np.where(test, yes, no)


def _standardised(observation: Observation) -> Value:
    # At a gap the NaN must not enter the arithmetic, where it would reach the derivatives.
    error = choose(observation.present, observation.reading - observation.mean, 0.0)
    return error * (1 / observation.spread)


def _fisher_rows(observation: Observation, of_mean: float, of_spread: float) -> list[Value]:
    precision = held(1 / observation.spread)
    return [
        precision * math.sqrt(of_mean) * observation.mean,
        precision * math.sqrt(of_spread) * observation.spread,
    ]


def _normal(observation: Observation) -> Term:
    """z^2 / 2 + ln(s) + ln(2 pi) / 2, with z = (y - m) / s."""
    z = _standardised(observation)
    return Term(z * z / 2 + (np.log(observation.spread) + HALF_LOG_TWO_PI), _fisher_rows(observation, 1, 2), z)


def _student(observation: Observation) -> Term:
    """(n + 1)/2 ln(1 + z^2 / n) + ln(s) + constant: Student's t, on which far outliers have no pull."""
    z, n = _standardised(observation), _STUDENT_DEGREES
    constant = math.lgamma(n / 2) - math.lgamma((n + 1) / 2) + math.log(n * math.pi) / 2
    cost = (n + 1) / 2 * np.log(1 + z * z / n) + (np.log(observation.spread) + constant)
    return Term(cost, _fisher_rows(observation, (n + 1) / (n + 3), 2 * n / (n + 3)), (n + 1) * z / (n + z * z))


@dataclass(frozen=True)
class Cell:
    """A standard normal variable z, known to lie in a cell. The cell is mirrored to lie mostly above 0."""

    cost: Value
    """-ln Pr, with Pr = Cdf(near + width) - Cdf(near)."""
    side: Value
    """-1 if mirrored, else 1."""
    near: Value
    width: Value
    """0 for an open cell."""
    mean: Value
    """E[z | cell] after mirroring: (pdf(near) - pdf(far)) / Pr."""
    far_share: Value
    """pdf(far) / Pr"""
    shrinkage: Value
    """1 - Var[z | cell]"""


def standard_cell(observation: Observation) -> Cell:
    """Through Mills' ratio R(x) = (1 - Cdf(x)) / pdf(x), which stays accurate any distance into the tail."""
    assert observation.cell is not None
    (lower, upper), precision = observation.cell, 1 / observation.spread
    mirrored = lower + upper < 2 * observation.mean
    side = np.where(mirrored, -1.0, 1.0)
    near = side * (np.where(mirrored, upper, lower) - observation.mean) * precision
    width: Value = 0.0
    decay = far_tail = width
    if observation.cell_shape == "closed":
        closed = upper - lower < math.inf
        width = np.where(closed, upper - lower, 0.0) * precision
        decay = np.where(closed, np.exp(-width * (near + width / 2)), 0.0)
        far_tail = decay * mills_ratio(np.abs(near + width))
    outside, near_tail = near >= 0, mills_ratio(np.abs(near))
    log_density = near * near * -0.5 - HALF_LOG_TWO_PI
    density = np.exp(log_density)
    # Outside the cell, Pr is kept as a multiple of pdf(near), which may be too small for a double.
    mass = np.where(outside, near_tail - far_tail, 1 - density * (near_tail + far_tail))
    near_share = np.where(outside, 1.0, density) / mass
    mean, far_share = near_share * (1 - decay), near_share * decay
    shrinkage = clip(mean * (mean - near) + width * far_share, 1e-300, 1.0)
    return Cell(-np.log(mass) - np.where(outside, log_density, 0.0), side, near, width, mean, far_share, shrinkage)


def cell_term(observation: Observation) -> Term:
    """-ln Pr is convex in the cell's place and width, and the rows are the Cholesky factor of that Hessian."""
    cell = standard_cell(observation)
    far, root = cell.near + cell.width, np.sqrt(cell.shrinkage)
    cross = cell.far_share * (far - cell.mean) / root
    rest = np.sqrt(np.maximum(cell.far_share * (cell.far_share + far) - cross * cross, 0.0))
    slope = _weighted(cell.mean, cell.near) - _weighted(cell.far_share, cell.width)
    rows = [_weighted(root, cell.near) + _weighted(cross, cell.width), _weighted(rest, cell.width)]
    return Term(with_slope(cell.cost, slope), rows, cell.side * cell.mean)


def _weighted(weight: Value, value: Value) -> Value:
    return held(weight) * value


def mills_ratio(x: Value) -> Value:
    """R(x) for x >= 0, to about 1e-14: (x + c) R(x) is a polynomial in t = (x - c) / (x + c)."""
    inverse = 1 / (x + _MILLS_PIVOT)
    t = 1 - 2 * _MILLS_PIVOT * inverse
    terms: list[Value] = list(_mills_coefficients())
    while len(terms) > 1:
        # Estrin's scheme: a tree of short chains, where Horner's rule is one long one.
        terms = [terms[i] + t * terms[i + 1] if i + 1 < len(terms) else terms[i] for i in range(0, len(terms), 2)]
        t = t * t
    return terms[0] * inverse


@cache
def _mills_coefficients() -> tuple[float, ...]:
    def scaled_ratio(t: float) -> float:
        x = _MILLS_PIVOT * (1 + t) / (1 - t)
        if x < 3:
            return (x + _MILLS_PIVOT) * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2 + HALF_LOG_TWO_PI) / 2
        fraction = x
        for depth in range(100, 0, -1):
            fraction = x + depth / fraction
        return (x + _MILLS_PIVOT) / fraction

    chebyshev = np.polynomial.chebyshev
    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(scaled_ratio), _MILLS_DEGREE)).tolist())


def normal_cost(count: int, rms: float) -> float:
    """The negative log-likelihood of `count` normal errors of this RMS, with the noise level set to it."""
    return count * (math.log(rms) + HALF_LOG_TWO_PI + 0.5)

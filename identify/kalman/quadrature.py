"""Points and weights that average a function over a standard normal variable z, on traced values."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...blocks.maths import clip
from ...blocks.parameters import Value
from ...graph.compiler import held, with_slope
from ..likelihood import HALF_LOG_TWO_PI, mills_ratio

Rule = list[tuple[Value, Value]]
"""Pairs of a point and its weight."""

_FARTHEST_CUT = 6.0
_NO_MASS = 1e-14


def fitted_line(rule: Rule, values: Sequence[Value]) -> tuple[Value, Value, Value]:
    """E[f], E[z f] and the variance of f about that line, from the values of f at the rule's points."""
    average = sum(weight * f for (_, weight), f in zip(rule, values, strict=True))
    deviations = [(z, weight, f - average) for (z, weight), f in zip(rule, values, strict=True)]
    rise = sum(weight * z * f for z, weight, f in deviations)
    return average, rise, sum(weight * (f - rise * z) ** 2 for z, weight, f in deviations)


def smooth_rule(count: int) -> Rule:
    """Gauss-Hermite, which gives the exact mean and variance of a polynomial of degree below `count`."""
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return list(zip(points.tolist(), (weights / weights.sum()).tolist(), strict=True))


def piecewise_rule(cuts: Sequence[Value]) -> Rule:
    """Two points in each piece between increasing cuts, which match the mass, mean and variance of z there.

    This is exact for a function that is straight within each piece. Unlike fixed points, these never cross a
    jump as the parameters move, so the averages are smooth and their derivatives see the jump.
    """
    edges = [(0.0, 0.0, 0.0), *(_moments_below(cut) for cut in cuts), (1.0, 0.0, 1.0)]
    rule: Rule = []
    for lower, upper in pairwise(edges):
        mass, first, second = (high - low for low, high in zip(lower, upper, strict=True))
        inverse = 1 / np.maximum(mass, _NO_MASS)
        mean = first * inverse
        spread = np.sqrt(np.maximum(second * inverse - mean * mean, 0.0))
        rule += [(mean - spread, mass * 0.5), (mean + spread, mass * 0.5)]
    return rule


def _moments_below(cut: Value) -> tuple[Value, Value, Value]:
    """The integrals of pdf(z), z pdf(z) and z^2 pdf(z) up to the cut."""
    z = clip(cut, -_FARTHEST_CUT, _FARTHEST_CUT)
    density = np.exp(z * z * -0.5 - HALF_LOG_TWO_PI)
    tail = density * mills_ratio(np.abs(z))
    mass = with_slope(np.where(z < 0, tail, 1 - tail), held(density) * z)
    return mass, -density, mass - z * density


def inserted(cuts: Sequence[Value], cut: Value) -> list[Value]:
    """Increasing cuts with one more in its place, which is not known until the program runs."""
    result = []
    for other in cuts:
        result.append(np.minimum(other, cut))
        cut = np.maximum(other, cut)
    return [*result, cut]

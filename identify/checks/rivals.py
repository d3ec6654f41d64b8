"""Comparing a solution with a rival."""

import math

import numpy as np

from ..solver import Solution

_POOR_FIT = 0.02
"""A residual of this size, relative to its signal, could hide a wrong model."""
_CLEAR, _MATTERS = 4.0, 0.03
"""A shift in standard errors, and relative to the parameter."""


def is_doubtful(solution: Solution) -> bool:
    """Whether the residual is neither white nor tiny."""
    conclusion = solution.conclusion
    return math.isfinite(conclusion.cost) and not (conclusion.left.white or 0 < conclusion.left.share < _POOR_FIT)


def better(solution: Solution, rival: Solution, margin: float = 1.0) -> Solution:
    return rival if rival.conclusion.cost < solution.conclusion.cost - margin else solution


def disagreement(solution: Solution, rival: Solution) -> str | None:
    """Words on the first parameter of the plant that the rival clearly puts elsewhere."""
    if set(solution.pins.names) != set(rival.pins.names):
        return None
    problem, ours, theirs = rival.problem, solution.values, rival.values
    errors = np.sqrt(np.diag(rival.conclusion.covariance))
    for slot, error in zip(problem.variables[rival.active], errors[rival.active], strict=True):
        name = problem.names[slot]
        of_plant = name in problem.taps.model.params and not name.endswith(".std")
        if of_plant and abs(theirs[name] - ours[name]) > max(_CLEAR * error, _MATTERS * abs(theirs[name])):
            return f"{name} would be {theirs[name]:.4g}"
    return None

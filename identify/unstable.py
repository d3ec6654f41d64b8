"""The check for a plant that only its feedback keeps stable.

With all noise at the sensor, the usual predictor simulates such a plant from its input and diverges. The search
then settles on a stable model, which is wrong.
"""

import numpy as np

from .conclusion import Conclusion
from .problem import Problem
from .stability import pole_radius
from .start.equation_error import equation_error
from .start.places import places_of
from .start.scenery import stand_in
from .taps import Taps

_ORDER, _SAMPLES, _MOST_STATES = 12, 5000, 16
_POOR_FIT = 0.02


def with_unstable_blocks(conclusion: Conclusion) -> Problem | None:
    """The problem whose predictor allows for the blocks that look unstable, if the fit is poor and any do.

    A block looks so if a long ARX model from its input to the next sensor is, since that holds in closed loop too.
    """
    problem, taps, left = conclusion.problem, conclusion.problem.taps, conclusion.left
    if left.white or 0 < left.share < _POOR_FIT or not np.isfinite(conclusion.cost):
        return None
    head = problem.on([problem.experiments[0][:_SAMPLES]])
    theta, keys = head.vector(problem.values(conclusion.theta)), []
    for place in places_of(problem.graph, problem.sensors):
        block = problem.graph[place.key]
        if block.inputs and 0 < block.state_size(problem.dt or 1.0) <= _MOST_STATES and not place.feeds_back:
            u, y = head.traces(theta[None], block.inputs[:1])[0, 0], stand_in(head, place.sensor)
            denominator = equation_error(u, y, list(range(1, _ORDER + 1)), _ORDER)[1]
            keys += [place.key] if pole_radius(denominator) > 1 + 5 / len(y) else []
    if set(keys) <= set(taps.unstable):
        return None
    steadied = Taps(taps.model, taps.columns, taps.uncensored, [*taps.unstable, *keys])
    return Problem(steadied, problem.experiments, problem.dt, problem.loss)

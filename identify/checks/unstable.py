"""The checks for a plant that is unstable, and for a model that is so needlessly."""

from functools import reduce
from operator import or_

import numpy as np

from ...blocks import Free, TransferFunction
from ...graph.compiler import Array
from ..problem import Values
from ..solver import Solution, Solver
from ..stability import pole_radius
from ..start.equation_error import equation_error
from ..start.guesses import listed
from ..start.places import places_of
from ..start.scenery import stand_in
from ..taps import Taps
from ..uncertainty import chance_gain
from .rivals import better, is_doubtful

_ORDER, _SAMPLES, _MOST_STATES = 12, 5000, 16
_BESIDE = 0.1


def with_unstable_blocks(solution: Solution, solver: Solver) -> Solution:
    """Fit again, with a predictor that allows for the blocks that look unstable.

    With all noise at the sensor, the usual predictor simulates such a block from its input and diverges. The
    search then settles on a stable model, which is wrong.
    """
    problem, taps = solution.problem, solution.problem.taps
    if not is_doubtful(solution) or set(keys := _looking_unstable(solution)) <= set(taps.unstable):
        return solution
    steadied = Taps(taps.model, taps.columns, taps.uncensored, [*taps.unstable, *keys])
    rival = solver.solve(problem.with_taps(steadied))
    return better(solution, rival, chance_gain(len(rival.problem.variables)))


def _looking_unstable(solution: Solution) -> list[str]:
    """The blocks for which a long ARX model up to the next sensor is unstable. That holds in closed loop too."""
    problem = solution.problem
    head = problem.on([problem.experiments[0][:_SAMPLES]])
    theta, keys = head.vector(solution.values), []
    for place in places_of(problem.graph, problem.sensors):
        block = problem.graph[place.key]
        if block.inputs and 0 < block.state_size(problem.dt or 1.0) <= _MOST_STATES and not place.feeds_back:
            u, y = head.traces(theta[None], block.inputs[:1])[0, 0], stand_in(head, place.sensor)
            denominator = equation_error(u, y, list(range(1, _ORDER + 1)), _ORDER)[1]
            keys += [place.key] if pole_radius(denominator) > 1 + 5 / len(y) else []
    return keys


def with_needless_instability_removed(solution: Solution, solver: Solver) -> Solution:
    """The best stable model, if each unstable pole has a zero beside it and the loss is within chance.

    A model of too high an order fits noise with a pole and a zero that nearly cancel, on either side of the circle.
    A note names the blocks that stay unstable.
    """
    problem, values = solution.problem, solution.values
    longest = max(experiment.samples for experiment in problem.experiments)
    keys = [
        key
        for key, block in problem.graph.wiring.blocks.items()
        if isinstance(block, TransferFunction) and len(block.a) > 1 and all(x == Free() for x in block.a[1:])
        if pole_radius(_polynomial(values, f"{key}.a", len(block.a))) > 1 + 0.2 / longest
    ]
    if not keys or not np.isfinite(solution.conclusion.cost):
        return solution
    if all(changes := [_with_unstable_poles_cancelled(key, problem.graph[key], values) for key in keys]):
        rival = solver.polished(problem.keeping_stable(keys), reduce(or_, changes, values))
        exact = solution.conclusion.left.negligible and rival.conclusion.left.negligible
        if exact or better(rival, solution, 2 * chance_gain(len(problem.variables))) is rival:
            return rival
    solution.conclusion.notes += [f"Block {key!r} is unstable, so a free run of it alone diverges." for key in keys]
    return solution


def _polynomial(values: Values, field: str, length: int) -> Array:
    return np.nan_to_num([values[f"{field}[{index}]"] for index in range(length)])


def _with_unstable_poles_cancelled(key: str, block: TransferFunction, values: Values) -> Values:
    """The coefficients with each unstable pole and the zero beside it moved to 0; none if a pole has no such zero."""
    a, b = _polynomial(values, f"{key}.a", len(block.a)), _polynomial(values, f"{key}.b", len(block.b))
    delay = int(np.argmax(b != 0))
    poles, zeros = np.roots(a), np.roots(b[delay:])
    for pole in poles[np.abs(poles) > 1]:
        if np.abs(zeros - pole).min(initial=np.inf) > _BESIDE:
            return {}
        zeros[np.abs(zeros - pole).argmin()] = 0
    poles[np.abs(poles) > 1] = 0
    return listed(f"{key}.a", a[0] * np.poly(poles).real) | listed(f"{key}.b", b[delay] * np.poly(zeros).real, delay)

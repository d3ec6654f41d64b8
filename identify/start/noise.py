"""From a model with white noise at each sensor to the noise as it was drawn, which takes a Kalman filter."""

from collections.abc import Callable

import numpy as np

from ...blocks.errors import BlockidError, listing
from ...graph.compiler import Array, compile_program
from ...graph.simulation import noise_blocks
from ..correlation import leftovers
from ..descent import Descent
from ..likelihood import term
from ..problem import Problem, Values
from ..progress import Progress
from .scenery import size_of, stand_in
from .search import search, short_stretch

_SIZES = 10 ** np.arange(-7, 5, 1 / 3)
"""Relative to the smallest sensor's signal. Gains between a noise and its sensors can be anything."""
_TOLERATED = 0.01
"""A loss in log-likelihood for each sample."""
_SETTLED = 1e-3
_POLES = (0.0, 0.6, 0.95, -0.5)


def with_noise_found(
    problem: Problem, values: Values, variants: list[Values], effort: float, seed: int, progress: Progress
) -> Values:
    """Descend from several colours of the noise, and from other `variants` of the plant's values.

    Where white noise is a poor stand-in, as for an unstable plant, the residuals show it and a search follows.
    """
    progress.update("finding the noise")
    stretch, from_start = short_stretch(problem)
    missing = {problem.names[slot] for slot in np.flatnonzero(np.isnan(problem.vector(values)))}
    sizes = sorted(name for name in missing if name.endswith(".std"))
    white = values | dict.fromkeys(missing, 0.0)
    rest = white | dict.fromkeys(problem.names[problem.slots :], 0.0)
    costs = _cost_function(stretch)
    at_rest = _with_sizes(stretch, costs, rest, sizes)
    white = _with_sizes(stretch, costs, white, sizes) if from_start else at_rest
    # The white model's initial state may only be standing in for a drift that the noise caused.
    starts = [at_rest, *(white | change for change in (*_colours(white, missing), *variants))]
    trials = Descent(stretch, np.array([stretch.vector(x) for x in starts]))
    thetas = trials.run(25, 0.05).keep(2).thetas
    thetas[:, problem.slots :] *= from_start
    best = Descent(problem, thetas, damping=1e-5).run(8, 0.05).keep(1).run(40, 0.05)
    if effort and not (np.isfinite(best.cost[0]) and leftovers(problem, best.best).white):
        found = search(problem, best.active, min(effort, 1.0) / 4, seed, progress)
        best = Descent(problem, np.array([best.best, found])).keep(1)
    _check_taps_differ(problem, best.best)
    return problem.values(_without_needless_noise(best))


def _cost_function(problem: Problem) -> Callable[[Array], Array]:
    """The cost of each estimate without its derivatives, which are most of a filter's work."""
    cost = sum(term(observation, problem.loss).cost for observation in problem.criterion.prediction.observations)
    kernel = compile_program(problem.criterion.program(totals=[cost]))

    def costs(thetas: Array) -> Array:
        runs = (problem.frames(kernel, thetas, n, [0, x.samples]) for n, x in enumerate(problem.experiments))
        total: Array = np.sum([next(run).totals[:, 0] for run in runs], axis=0)
        return np.where(np.isfinite(total), total, np.inf)

    return costs


def _with_sizes(problem: Problem, cost_of: Callable[[Array], Array], values: Values, names: list[str]) -> Values:
    """Each noise in turn gets the largest size that the data tolerates, since one that starts near 0 stays there."""
    grid = _SIZES * (min(size_of(stand_in(problem, sensor)) for sensor in problem.sensors) or 1.0)
    values = values | dict.fromkeys(names, grid[0])
    for name in names * min(len(names), 2):
        costs = cost_of(np.array([problem.vector(values | {name: size}) for size in grid]))
        values[name] = grid[costs <= costs.min() + _TOLERATED * problem.samples][-1]
    return values


def _without_needless_noise(descent: Descent) -> Array:
    """Set to 0 each `std` whose variance the data would take below 0. A descent would never arrive there."""
    problem = descent.problem
    sizes = problem.mask([f"{key}.std" for key in noise_blocks(problem.graph)]) & (problem.lower <= 0)
    descent.run(20, _SETTLED)
    for index in np.flatnonzero(sizes):
        theta, slot = descent.best.copy(), problem.variables[index]
        if descent.newton_steps()[0][0, index] < -theta[slot] / 2:
            theta[slot] = 0.0
            without = Descent(problem, theta, damping=1e-5).run(20, _SETTLED)
            descent = without if without.cost[0] < descent.cost[0] + _SETTLED else descent
    return descent.best


def _check_taps_differ(problem: Problem, theta: Array) -> None:
    """Taps that share one noise and have none of their own give a likelihood with no maximum."""
    residuals = np.concatenate(problem.residuals(theta), axis=1)
    sizes = np.linalg.norm(residuals, axis=1) / np.sqrt([len(readings) for readings in problem.readings])
    shared = {x.tap: size for x, size in zip(problem.sensors, sizes, strict=True) if x.own_noise and x.kind == "exact"}
    if len(shared) > 1 and min(shared.values()) < 0.01 and max(shared.values()) > 0.5:
        raise BlockidError(
            f"The taps {listing(shared)} fix one another exactly: they see the same noise, and the data shows "
            "none of their own. Leave one out, or fit the block between them alone."
        )


def _colours(white: Values, missing: set[str]) -> list[Values]:
    """One real pole in each noise that has a free one, at the same variance."""
    keys = [name.removesuffix(".ar[1]") for name in sorted(missing) if name.endswith(".ar[1]")]
    return [
        {f"{key}.ar[1]": -pole for key in keys}
        | {name: white[name] * (1 - pole**2) ** 0.5 for key in keys if (name := f"{key}.std") in missing}
        for pole in (_POLES if keys else _POLES[:1])
    ]

"""From a model with white noise at each sensor to the noise as it was drawn, which takes a Kalman filter."""

import numpy as np

from ...blocks import ARMANoise, Free
from ...graph.compiler import Array
from ..correlation import leftovers
from ..descent import Descent
from ..problem import Problem, Values
from ..progress import Progress
from .guesses import listed
from .scenery import size_of, stand_in
from .search import search, short_stretch

_SIZES = 10 ** np.arange(-7, 5, 1 / 3)
"""Relative to the smallest sensor's signal. Gains between a noise and its sensors can be anything."""
_TOLERATED = 0.01
"""A loss in log-likelihood for each sample."""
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
    white = white if from_start else white | dict.fromkeys(problem.names[problem.slots :], 0.0)
    white = _with_sizes(stretch, white, sizes)
    starts = [white | change for change in (*_colours(white, missing), *variants)]
    if variants:
        # Noise that now and then crosses a jump leaves outliers, and those would decide between the starts.
        stretch = Problem(stretch.taps, stretch.experiments, stretch.dt, "robust", stretch.graph, stretch.held)
    trials = Descent(stretch, np.array([stretch.vector(x) for x in starts]))
    thetas = trials.run(25, 0.05).keep(2).thetas
    thetas[:, problem.slots :] *= from_start
    best = Descent(problem, thetas, damping=1e-5).run(8, 0.05).keep(1).run(40, 0.05)
    if effort and not (np.isfinite(best.cost[0]) and leftovers(problem, best.best).white):
        found = search(problem, best.active, min(effort, 1.0) / 4, seed, progress)
        best = Descent(problem, np.array([best.best, found]))
    return _invertible(problem, problem.values(best.best))


def _with_sizes(problem: Problem, values: Values, names: list[str]) -> Values:
    """Each noise in turn gets the largest size that the data tolerates, since one that starts near 0 stays there."""
    grid = _SIZES * (min(size_of(stand_in(problem, sensor)) for sensor in problem.sensors) or 1.0)
    values = values | dict.fromkeys(names, grid[0])
    for name in names * min(len(names), 2):
        costs = problem.evaluate(np.array([problem.vector(values | {name: size}) for size in grid])).cost
        values[name] = grid[costs <= costs.min() + _TOLERATED * problem.samples][-1]
    return values


def _colours(white: Values, missing: set[str]) -> list[Values]:
    """One real pole in each noise that has a free one, at the same variance."""
    keys = [name.removesuffix(".ar[1]") for name in sorted(missing) if name.endswith(".ar[1]")]
    return [
        {f"{key}.ar[1]": -pole for key in keys}
        | {name: white[name] * (1 - pole**2) ** 0.5 for key in keys if (name := f"{key}.std") in missing}
        for pole in (_POLES if keys else _POLES[:1])
    ]


def _invertible(problem: Problem, values: Values) -> Values:
    """A zero of a noise and its mirror image in the unit circle give the same spectrum. Report the inner one."""
    for key, block in problem.graph.wiring.blocks.items():
        if isinstance(block, ARMANoise) and all(x == Free() for x in (block.std, *block.ma[1:])):
            polynomial: Array = np.array([values[f"{key}.ma[{i}]"] for i in range(len(block.ma))])
            zeros = np.roots(np.nan_to_num(polynomial))
            if (outside := np.abs(zeros) > 1).any():
                growth = float(np.abs(zeros[outside]).prod())
                zeros[outside] = 1 / zeros[outside].conj()
                values = values | listed(f"{key}.ma", polynomial[0] * np.poly(zeros).real)
                values[f"{key}.std"] *= growth
    return values

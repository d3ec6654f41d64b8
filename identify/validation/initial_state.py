"""The state at the start of a record, from its first samples.

A few readings cannot fix many states, and least squares would then invent a huge transient. So the state
gets a prior: the states that the model visits under like inputs, widened as far as the readings demand.
"""

import math

import numpy as np

from ...graph.compiler import Array
from ..experiments import Experiment
from .forecast import Forecaster

_VISITS, _MOST_DIRECTIONS, _MOST_VALUES = 2000, 400, 1_000_000
_RUNAWAY = 1e4
"""A state this many times its early size ends the visit: the model integrates, or is unstable."""
_THINNEST = 1e-3
"""The prior's least width, against its largest, so that no direction is ruled out."""
_CLEAR_LEVEL = 10.0
"""In standard errors, how far from 0 an input's mean must be to count as an operating point."""
_WIDTHS = (1.0, 1e1, 1e2, 1e3, 1e4, 1e6, 1e9)
_STARTS_TRIED, _STARTS_REFINED, _STEPS = 64, 3, 30
_STEP_LENGTHS = np.array([1.0, 0.5, 0.2, 0.05, 0.01, 1e-3])


def initial_state(forecaster: Forecaster, window: Experiment) -> Array:
    """The most probable state: at rest, or under the width of prior that the window supports best."""
    rest = np.zeros(forecaster.size)
    if not (forecaster.size and window.samples):
        return rest
    with np.errstate(all="ignore"):
        basis, visited = _prior(_visited_states(forecaster, window))
        search = _Search(forecaster, window[: _MOST_VALUES // len(basis)], basis)
        at_rest = np.zeros((1, len(basis)))
        starts = np.vstack([at_rest, visited[:: -(-len(visited) // _STARTS_TRIED)]])
        best = starts[np.argsort(search.costs(starts, 1.0))[:_STARTS_REFINED]]
        found = [min((search.descend(start, 1.0) for start in best), key=lambda x: x[0])]
        for width in _WIDTHS[1:]:
            found.append(search.descend(found[-1][1], width))
        found.insert(0, (float(search.costs(at_rest, 1.0)[0]), at_rest[0]))
    return min(found, key=lambda x: x[0])[1] @ basis


def _visited_states(forecaster: Forecaster, window: Experiment) -> Array:
    """A row for each sample of a run on random inputs, quick and slow, of the window's level and size."""
    random, inputs = np.random.default_rng(0), []
    for tap in forecaster.inputs:
        values = window.signals[tap]
        clear = len(values) > 2 and abs(values.mean()) > _CLEAR_LEVEL * values.std() / math.sqrt(len(values))
        level = values.mean() if clear else 0.0
        size = math.sqrt(np.mean((values - level) ** 2)) + 0.01 * abs(level) or 1.0
        slow = random.standard_normal(_VISITS // 20).repeat(20)
        inputs.append(level + size * (slow + random.standard_normal(_VISITS)) / math.sqrt(2))
    draws = random.standard_normal((len(forecaster.noises), _VISITS))
    states = forecaster.run(np.zeros(forecaster.size), [*inputs, *draws], _VISITS, None).T
    sizes = np.abs(states).max(axis=1)
    early = np.nanmedian(sizes[1 : forecaster.size + 10]) or math.inf
    lost = np.flatnonzero(~(sizes < _RUNAWAY * early))
    return states[: max(lost[0], 1)] if len(lost) else states


def _prior(visited: Array) -> tuple[Array, Array]:
    """Rows B such that z B, for standard normal z, has the visits' second moments; and each visit's z."""
    scales = np.sqrt(np.mean(visited**2, axis=0))
    scales[scales == 0] = scales.max() or 1.0
    scaled = visited / scales
    energies, directions = (x[..., ::-1][..., :_MOST_DIRECTIONS] for x in np.linalg.eigh(scaled.T @ scaled))
    widths = np.sqrt(np.maximum(energies / len(visited), _THINNEST**2))
    return (directions * widths).T * scales, scaled @ directions / widths


class _Search:
    """Gauss-Newton on the prior's coordinates z. Slopes come from differences, in one batch of runs."""

    def __init__(self, forecaster: Forecaster, window: Experiment, basis: Array) -> None:
        self._forecaster, self._window, self._basis = forecaster, window, basis

    def _misfits(self, points: Array) -> Array:
        return self._forecaster.misfits(points @ self._basis, self._window)

    def costs(self, points: Array, width: float) -> Array:
        costs = ((self._misfits(points) ** 2).sum(axis=1) + (points**2).sum(axis=1) / width**2) / 2
        return np.where(np.isnan(costs), math.inf, costs)

    def descend(self, point: Array, width: float) -> tuple[float, Array]:
        """The best z under this width of prior, and the negative log of the evidence, by Laplace's method.

        Each tenfold width counts as ten times less likely beforehand.
        """
        cost, gains, unit = self.costs(point[None], width)[0], np.zeros(0), np.eye(len(point))
        for _ in range(_STEPS):
            nudge = 1e-5 * max(1.0, np.abs(point).max())
            misfits = self._misfits(np.vstack([point, point + nudge * unit]))
            slopes = (misfits[1:] - misfits[0]).T * (width / nudge)
            if not np.isfinite(slopes).all():
                return math.inf, point
            left, gains, right = np.linalg.svd(slopes, full_matrices=False)
            target = (gains * (right @ point) / width - misfits[0] @ left) * gains / (1 + gains**2)
            trials = point + _STEP_LENGTHS[:, None] * (width * target @ right - point)
            costs = self.costs(trials, width)
            fall = cost - costs.min()
            if fall > 0:
                cost, point = costs.min(), trials[costs.argmin()]
            if not fall > 1e-3 + 1e-6 * cost:
                break
        return float(cost + np.log1p(gains**2).sum() / 2 + math.log(width)), point

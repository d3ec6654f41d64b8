"""The check for lone wild readings, such as the 0 that a logger writes in its first row."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...graph.compiler import Array
from ..problem import Problem
from ..solver import Solution, Solver
from .rivals import disagreement

_WILD = 2.0
"""How far a spike lies beyond the range of nearly all readings, in widths of that range."""
_EXPLAINED = 8.0
"""In standard deviations of the residual."""
_FEWEST_READINGS = 50


def check_spikes(solution: Solution, solver: Solver) -> None:
    """Name the spikes that a fit without them does not predict. It is a fault if they decide the estimate."""
    problem, conclusion = solution.problem, solution.conclusion
    taps = [sensor.tap for sensor in problem.sensors if sensor.kind == "exact"]
    if problem.loss == "robust" or conclusion.left.negligible:
        return
    spikes = [{tap: _spikes(x.signals[tap]) for tap in taps} for x in problem.experiments]
    places = [(number, tap, int(k)) for number, found in enumerate(spikes) for tap in taps for k in found[tap]]
    if not places:
        return
    masked = [
        replace(x, signals={**x.signals, **{tap: _without(x.signals[tap], found[tap]) for tap in taps}})
        for x, found in zip(problem.experiments, spikes, strict=True)
    ]
    rival = solver.solve(Problem(problem.taps, masked, problem.dt, problem.loss))
    errors = rival.problem.on(problem.experiments).residuals(rival.conclusion.theta)
    usual = np.concatenate(rival.problem.residuals(rival.conclusion.theta), axis=1).std(axis=1)
    rows = {sensor.tap: row for row, sensor in enumerate(problem.sensors)}
    wild = [(n, tap, k) for n, tap, k in places if abs(errors[n][rows[tap], k]) > _EXPLAINED * usual[rows[tap]]]
    if not wild:
        return
    number, tap, sample = wild[0]
    where = f"{tap!r} is {problem.experiments[number].signals[tap][sample]:g} at sample {sample}"
    where += f" of experiment {number}" * (len(spikes) > 1) + f", and {len(wild) - 1} more are as wild" * (
        len(wild) > 1
    )
    advice = 'Mark such readings NaN, or use PEM(loss="robust").'
    if change := disagreement(solution, rival):
        conclusion.faults.append(f"Outliers distort the estimate: {where}. Without them, {change}. {advice}")
    else:
        conclusion.notes.append(f"Outliers widen the standard errors: {where}. {advice}")


def _spikes(readings: Array) -> NDArray[np.intp]:
    """The samples that lie far outside the range of the rest, while their neighbours do not."""
    present = np.flatnonzero(~np.isnan(readings))
    values = readings[present]
    # No reading lies many widths out unless it also lies several standard deviations out, which is quick to test.
    if len(values) < _FEWEST_READINGS or np.ptp(values) < 5 * values.std():
        return present[:0]
    low, high = np.quantile(values[:: -(-len(values) // 2000)], [0.03, 0.97])
    excess = np.maximum(values - high, low - values)
    beside = np.maximum(np.r_[0.0, excess[:-1]], np.r_[excess[1:], 0.0])
    return present.compress((excess > _WILD * (high - low)) & (beside < 0.1 * excess))


def _without(readings: Array, samples: NDArray[np.intp]) -> Array:
    readings = readings.copy()
    readings[samples] = np.nan
    return readings

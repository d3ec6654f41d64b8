"""The check for lone wild readings, such as the 0 that a logger writes in its first row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...graph.compiler import Array
from ..experiments import Experiment
from ..problem import Problem
from ..solver import Solution, Solver
from .rivals import disagreement
from .steady import after_lead_in, with_steady_start

_WILD = 2.0
"""How far a spike lies beyond the range of nearly all readings, in widths of that range."""
_NOTICED, _EXPLAINED = 3.0, 8.0
"""In standard deviations of the residual, with the spikes and without."""
_FEWEST_READINGS = 50

Place = tuple[int, str, int]
"""An experiment, a tap and a sample."""


def check_spikes(solution: Solution, solver: Solver, measured: Sequence[Experiment]) -> None:
    """Name the spikes that a fit without them does not predict. It is a fault if they decide the estimate."""
    problem, conclusion = solution.problem, solution.conclusion
    taps = [sensor.tap for sensor in problem.sensors if sensor.kind == "exact"]
    if problem.loss == "robust" or conclusion.left.negligible:
        return
    places = [(n, tap, int(k)) for n, x in enumerate(measured) for tap in taps for k in _spikes(x.signals[tap])]
    # The response to an impulse is a spike too. The fit predicts that, as it does one that its initial state absorbs.
    absorbed = [place for place in places if place[2] < len(problem.criterion.prediction.states)]
    if not (places := sorted({*absorbed, *_missed(solution, measured, places, _NOTICED)})):
        return
    masked = [replace(x, signals={tap: values.copy() for tap, values in x.signals.items()}) for x in measured]
    for number, tap, sample in places:
        masked[number].signals[tap][sample] = np.nan
    rival = with_steady_start(solver.solve(Problem(problem.taps, masked, problem.dt, problem.loss)), solver)
    if not (wild := _missed(rival, measured, places, _EXPLAINED)):
        return
    number, tap, sample = wild[0]
    where = f"{tap!r} is {measured[number].signals[tap][sample]:g} at sample {sample}"
    where += f" of experiment {number}" * (len(measured) > 1)
    where += f", and {len(wild) - 1} more are as wild" * (len(wild) > 1)
    advice = 'Mark such readings NaN, or use PEM(loss="robust").'
    if change := disagreement(solution, rival):
        conclusion.faults.append(f"Outliers distort the estimate: {where}. Without them, {change}. {advice}")
    else:
        conclusion.notes.append(f"Outliers widen the standard errors: {where}. {advice}")


def _missed(solution: Solution, measured: Sequence[Experiment], places: list[Place], reach: float) -> list[Place]:
    """The readings that lie further from their prediction than `reach` times the RMS of the solution's residual."""
    if not places:
        return []
    problem, theta = solution.problem, solution.conclusion.theta
    led_in = problem.experiments[0].samples > measured[0].samples
    errors = problem.on([after_lead_in(x, problem.taps.scored) if led_in else x for x in measured]).residuals(theta)
    squares = (np.concatenate(problem.residuals(theta), axis=1) ** 2).sum(axis=1)
    usual = np.sqrt(squares / [len(readings) for readings in problem.readings])
    rows = {sensor.tap: row for row, sensor in enumerate(problem.sensors)}
    return [
        (number, tap, sample)
        for number, tap, sample in places
        if abs(errors[number][rows[tap], sample - measured[number].samples]) > reach * usual[rows[tap]]
    ]


def _spikes(readings: Array) -> NDArray[np.intp]:
    """The samples that lie far outside the range of the rest, while their neighbours do not."""
    present = np.flatnonzero(~np.isnan(readings))
    values = readings[present]
    if len(values) < _FEWEST_READINGS:
        return present[:0]
    ranked = np.sort(values[:: -(-len(values) // 2000)])
    low, high = ranked[len(ranked) // 33], ranked[-1 - len(ranked) // 33]
    if max(values.max() - high, low - values.min()) <= _WILD * (high - low):
        return present[:0]
    excess = np.maximum(values - high, low - values)
    beside = np.maximum(np.r_[0.0, excess[:-1]], np.r_[excess[1:], 0.0])
    return present.compress((excess > _WILD * (high - low)) & (beside < 0.1 * excess) & (high > low))

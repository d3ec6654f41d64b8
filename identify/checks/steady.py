"""The check for a single step from a steady state.

A free initial state can then mend the model's errors: its transient imitates part of the step response, and
the gain comes out wrong. The cure is to start the model long before the record, under the first inputs.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...graph.compiler import Array
from ..correlation import leftovers
from ..descent import Descent
from ..experiments import Experiment
from ..fit import Fit
from ..problem import Problem, Values
from ..solver import Solution, Solver
from ..start.lead_in import has_operating_point, states_after
from ..step_test import CALM_READING, calm_samples
from ..taps import Taps

_DRIFT = 0.05
"""A model that would move this share of the range under the first inputs contradicts a steady start."""
_MOST_LOSS = math.log(5)
"""For each reading. If a steady start makes the residual five times as large, the start was not steady."""
_CLEAR_SLOPE = 3.5
"""In standard errors."""
_FEWEST_LEVELS = 8
_LONGEST_LEAD_IN = 100_000


def with_steady_start(solution: Solution, solver: Solver) -> Solution:
    """The solution from a steady state, if the record is a step test and the fitted initial state is not steady."""
    problem, conclusion = solution.problem, solution.conclusion
    at_rest = not (problem.skip or (solution.active & problem.is_state).any())
    exact = conclusion.left.negligible and not problem.skip
    # From rest, an input's first level is a step too, which a long dead time can pass off as the real one.
    if solver.initial != "auto" or exact or (at_rest and not has_operating_point(problem)):
        return solution
    calm = min(_calm(solution, x) for x in problem.experiments)
    if not (calm and math.isfinite(conclusion.cost) and _shows_levels(problem)):
        return solution
    if not (problem.skip or _would_drift(solution)) or _was_moving(solution):
        return solution
    longer = [after_lead_in(x, problem.taps.scored) for x in problem.experiments]
    rival = replace(solver, initial="rest", effort=max(solver.effort, 1.0)).solve(
        Problem(problem.taps, longer, problem.dt, problem.loss)
    )
    loss = rival.conclusion.cost / rival.conclusion.count - conclusion.cost / conclusion.count
    # A fit that leaves out the step itself has a small residual for no good reason.
    return rival if loss < (math.inf if problem.skip > calm else _MOST_LOSS) else solution


def without_lead_in(fit: Fit, experiments: Sequence[Experiment]) -> Fit:
    """The same fit on the records as they were measured, from the states that the lead-ins end in."""
    led, at_rest = _free_run(fit.taps, fit.experiments, fit.dt, fit.values)
    scored, runs = fit.taps.scored, []
    for number, x in enumerate(experiments):
        outputs = led.traces(at_rest[None], scored, number)[: len(scored), 0, -x.samples :]
        runs.append(replace(x, signals={**x.signals, **dict(zip(scored, outputs, strict=True))}))
    ends = states_after(
        led.on([x[: -run.samples] for x, run in zip(fit.experiments, runs, strict=True)]), at_rest[None]
    )
    # A filter's initial unknowns are fewer than its states, so they have to make up for the rest.
    theta = Descent(led.on(runs), ends, led.is_state, damping=1e-9).run(20, 1.0).best
    states = dict(zip(led.names[led.slots :], theta[led.slots :].tolist(), strict=True))
    return replace(fit, experiments=list(experiments), values=fit.values | states)


def _free_run(taps: Taps, experiments: Sequence[Experiment], dt: float | None, values: Values) -> tuple[Problem, Array]:
    """The model without its noise and its sensors' steps or limits, and these values as an estimate of it."""
    problem = Problem(taps.with_ideal_sensors(), experiments, dt)
    return problem, np.nan_to_num(problem.vector(values), nan=1.0)


def _shows_levels(problem: Problem) -> bool:
    """Whether each sensor is exact, or else fine enough to show a calm and unseen by the other blocks."""
    network = problem.taps.model.wiring.network
    return all(
        sensor.kind == "exact" or (not network.out_degree(sensor.tap) and len(np.unique(readings)) >= _FEWEST_LEVELS)
        for sensor, readings in zip(problem.sensors, problem.readings, strict=True)
    )


def _calm(solution: Solution, experiment: Experiment) -> int:
    """The samples before the step; 0 if this is no step test."""
    taps, left = solution.problem.taps, solution.conclusion.left
    inputs = [experiment.signals[tap] for tap in taps.feeds.values() if tap in taps.model.inputs]
    # Where the noise is white its size is known, and a slighter movement shows.
    allowed = min(CALM_READING, 3 * left.share) if left.white and left.share else CALM_READING
    return calm_samples(inputs, [experiment.signals[tap] for tap in taps.scored], allowed)


def _was_moving(solution: Solution) -> bool:
    """Whether the readings have a slope before the step, where white noise at the sensor is all that could fake one."""
    problem = solution.problem
    free, theta = _free_run(problem.taps, problem.experiments, problem.dt, solution.values)
    if not (solution.conclusion.left.white and leftovers(free, theta).white):
        return False
    for experiment, residuals in zip(problem.experiments, free.residuals(theta), strict=True):
        calm = _calm(solution, experiment)
        for sensor, errors in zip(free.sensors, residuals, strict=True):
            readings = experiment.signals[sensor.tap]
            times = np.flatnonzero(~np.isnan(readings[:calm]))
            ramp, noise = times - times.mean(), errors[~np.isnan(readings)].std()
            if abs(ramp @ (readings[times] - readings[times[0]])) > _CLEAR_SLOPE * noise * math.sqrt(ramp @ ramp):
                return True
    return False


def _would_drift(solution: Solution) -> bool:
    problem = solution.problem
    if any(sensor.kind == "cell" for sensor in problem.sensors):
        return True  # The readings may be counts, which give no scale for a drift.
    held, theta = _free_run(problem.taps, [_held(x) for x in problem.experiments], problem.dt, solution.values)
    errors = held.residuals(theta)
    return any(
        not np.ptp(error) <= _DRIFT * np.ptp(readings)
        for rows in errors
        for error, readings in zip(rows, problem.readings, strict=True)
    )


def _held(experiment: Experiment) -> Experiment:
    """Each signal kept at its first value."""
    signals = {tap: np.full(len(x), x[~np.isnan(x)][0]) for tap, x in experiment.signals.items()}
    return replace(experiment, signals=signals)


def after_lead_in(experiment: Experiment, scored: Sequence[str]) -> Experiment:
    length = min(3 * experiment.samples, _LONGEST_LEAD_IN)
    signals = {
        tap: np.r_[np.full(length, np.nan if tap in scored else x[0]), x] for tap, x in experiment.signals.items()
    }
    codes = {tap: np.r_[np.full(length, np.nan), x] for tap, x in experiment.codes.items()}
    return Experiment(signals, codes, length + experiment.samples)

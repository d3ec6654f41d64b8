"""The Fit of a recursive estimate, which is judged as any other: by how far it is from the batch optimum."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...blocks.errors import BlockidError
from ..checks.offsets import missed_offset, with_offsets
from ..conclusion import Conclusion
from ..descent import Descent
from ..experiments import Experiment
from ..fit import Fit
from ..gauge import Pins, normalise
from ..problem import Problem, Values
from ..solver import Solution, Solver
from ..start.stages import behind_jumps
from ..uncertainty import chance_gain
from .log import LEAST_CAPACITY
from .starts import batch_fit, with_initial_states
from .tracker import Tracker

_STEPS = 10
_SLACK = 2.0
"""In standard errors. A recursion sees each sample once, and so ends near the optimum and not on it."""
_EXACT = 1e-6
"""A residual this small, relative to its signal, is the trace of the recursion's start on data with no noise."""
_WINDOW_SLACK = 4.5
"""The optimum of part of the data lies a standard error or two from that of all of it, by chance alone."""


def conclude(tracker: Tracker, experiments: Sequence[Experiment]) -> Fit:
    """`experiments` is the data that is at hand: all that the tracker has seen, or the latest of it."""
    judged = latest(experiments, tracker.horizon)
    problem = Problem(tracker.taps, judged, tracker.dt)
    values, pinned = tracker.values()
    pins = tracker.pins
    if pinned:
        scales = normalise(problem, problem.values(problem.vector(values)), dict.fromkeys(pinned, 0.0))[1]
        pins = Pins([*pinned, *pins.names], [*scales.notes, *pins.notes])
    whole = problem.samples == tracker.log.samples and tracker.identifier.forgetting == 1
    conclusion = judgement(problem, values, pins, _SLACK if whole else _WINDOW_SLACK, convex=bool(tracker.recovery))
    notes = []
    if problem.samples < tracker.log.samples:
        notes.append(
            f"The estimate follows {tracker.log.samples} samples. The standard errors and the verdict are those of "
            f"the last {problem.samples}."
        )
    # The history is thinned already, and thinning it again could drop its last row.
    history = tracker.history()
    fit = replace(conclusion.fit(repr(tracker.identifier), pins, history[:0], notes), history=history)
    if problem.samples == sum(x.samples for x in experiments):
        return fit
    everything = problem.on(experiments)
    return replace(fit, experiments=experiments, values=everything.values(with_initial_states(everything, values)[0]))


def judgement(problem: Problem, values: Values, pins: Pins, slack: float, convex: bool = False) -> Conclusion:
    """What the data says of an estimate that did not come from descending its likelihood."""
    for sensor, readings in zip(problem.sensors, problem.readings, strict=True):
        if not len(readings):
            raise BlockidError(f"Tap {sensor.tap!r} has no readings to judge an estimate by. Check its column.")
    theta, moved = with_initial_states(problem, values)
    active = ~problem.mask(pins.names) & (moved | ~problem.is_state)
    conclusion = Conclusion(problem, theta, active, slack, behind_jumps(problem))
    conclusion.theta = theta
    if 0 < conclusion.left.share < _EXACT and conclusion.count > len(problem.variables):
        conclusion.faults.clear()
        return conclusion
    if conclusion.count <= len(problem.variables):
        conclusion.faults.append(f"{conclusion.count} readings are too few to confirm the estimate.")
    if not conclusion.faults and not conclusion.left.negligible:
        conclusion.faults += _better_optimum(conclusion, slack, search=not convex)
    if not conclusion.faults and (widened := with_offsets(conclusion)):
        rival = Solver().solve(widened)
        conclusion.faults += missed_offset(conclusion, rival)
    return conclusion


def _better_optimum(conclusion: Conclusion, slack: float, search: bool) -> list[str]:
    """A fault if a descent raises the likelihood by more than chance explains.

    Parameters that are each within their errors can be far off together. And no step sees another valley, so
    a `search` from cold on the latest samples gives a second start.
    """
    problem, starts = conclusion.problem, [conclusion.theta]
    if search and (rival := batch_fit(problem.taps, latest(problem.experiments, LEAST_CAPACITY), problem.dt)):
        starts.append(with_initial_states(problem, _without_states(rival))[0])
    allowed = chance_gain(max(int(conclusion.moving.sum()), 1)) * slack / _SLACK
    descent = Descent(problem, np.array(starts), conclusion.moving, damping=1e-7).run(_STEPS, allowed / 20)
    gain = conclusion.cost - descent.cost.min()
    if gain < allowed:
        return []
    return [f"The estimate is not at the optimum: a batch fit raises the log-likelihood by {gain:.3g}."]


def _without_states(solution: Solution) -> Values:
    values = solution.problem.values(solution.theta)
    return {name: values[name] for name in solution.problem.graph.params}


def latest(experiments: Sequence[Experiment], count: float) -> list[Experiment]:
    """The last `count` samples."""
    kept: list[Experiment] = []
    for experiment in reversed(experiments):
        if count >= 1:
            kept.insert(0, experiment if count >= experiment.samples else experiment[-math.floor(count) :])
        count -= experiment.samples
    return kept

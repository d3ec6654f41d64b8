"""Initial states for a record that begins at an operating point, far from rest."""

import numpy as np

from ...graph.compiler import Array
from ..problem import Problem


def has_operating_point(problem: Problem) -> bool:
    """Whether some input begins well away from 0, for how much it moves."""
    inputs = [x.signals[tap] for x in problem.experiments for tap in problem.inputs]
    return bool(problem.is_state.any()) and any(abs(x[0]) > 2 * x.std() < abs(x.mean()) for x in inputs if len(x))


def led_in(problem: Problem, thetas: Array) -> Array:
    """Each estimate with the states that a run backwards through each experiment ends in."""
    return states_after(problem.on([experiment.reversed() for experiment in problem.experiments]), thetas)


def states_after(problem: Problem, thetas: Array) -> Array:
    """Each estimate with its initial states replaced by those that its experiments end in."""
    criterion, thetas = problem.criterion, thetas.copy()
    for number, experiment in enumerate(problem.experiments):
        (frame,) = problem.frames(criterion.recorder(()), thetas, number, [0, experiment.samples])
        slots = problem.slots + number * len(criterion.initial_names) + criterion.initial_owners
        states = frame.states[:, criterion.initial_entries]
        # Of a history that counts as one value, the newest entry is written last.
        thetas[:, slots[::-1]] = np.where(np.abs(states) < 1e100, states, 0.0)[:, ::-1]
    return problem.confined(thetas)

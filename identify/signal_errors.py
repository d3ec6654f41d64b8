"""How far reconstructed signals may be from the true ones."""

from collections.abc import Sequence

import numpy as np

from ..graph.compiler import Array, Program, compile_program
from .kalman import kalman_filter
from .problem import Problem
from .uncertainty import principal_axes


def signal_errors(
    problem: Problem, theta: Array, names: Sequence[str], estimated: Sequence[str], covariance: Array
) -> list[Array]:
    """For each experiment, a row of standard deviations for each signal.

    They add the variance that the readings leave in the noise to that which the estimated parameters cause.
    """
    step = kalman_filter(problem.graph, problem.sensors, problem.dt, problem.criterion.gaps)
    outputs = [step.spreads[name] for name in names]
    kernel = compile_program(Program(problem.slots, step.states, step.updates, outputs))
    neighbours = _neighbours(problem, theta, estimated, covariance)
    errors = []
    for number, experiment in enumerate(problem.experiments):
        variances = next(problem.frames(kernel, theta[None], number, [0, experiment.samples])).outputs[:, 0] ** 2
        for pair in neighbours:
            above, below = problem.traces(pair, names, number)[: len(names)].swapaxes(0, 1)
            variances += ((above - below) / 2) ** 2
        errors.append(np.sqrt(variances))
    return errors


def _neighbours(problem: Problem, theta: Array, estimated: Sequence[str], covariance: Array) -> list[Array]:
    """A pair of estimates either side of this one, along each axis of the covariance."""
    layout, known = problem.graph.layout, np.flatnonzero(np.diag(covariance) > 0)
    slots = [layout.slots[estimated[index]] for index in known.tolist()]
    pairs = []
    for move in principal_axes(covariance[np.ix_(known, known)]):
        pair = np.array([theta, theta])
        pair[:, slots] = np.clip(pair[:, slots] + [move, -move], layout.lower[slots], layout.upper[slots])
        pairs.append(pair)
    return pairs

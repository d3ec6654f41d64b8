"""Whether a recursion on key terms stays at an optimum once it is there."""

import math

import numpy as np

from ...graph.compiler import Program, compile_program
from ..likelihood import term
from ..solver import Solution
from .recursion import Recursion


def contracts(recursion: Recursion, solution: Solution) -> bool:
    """Whether M + M' is positive, for M the sum of phi psi' over the batch's data: the positive real condition.

    phi takes the hidden signals as given, but they move with theta too, and psi is the whole derivative. Where
    the two point apart, the steps lead away from the optimum, however close to it they start.
    """
    scheme, size = recursion.scheme, len(recursion.theta)
    regression, slots = scheme.regression, [product[-1] for product in scheme.regression.products]
    lanes = [*regression.lanes, *([scheme.setting.parameters[slot]] for slot in slots)]
    rows = [term(observation).rows[0] for observation in regression.observations]
    kernel = compile_program(Program(scheme.size, regression.states, regression.updates, lanes=lanes, grams=[rows]))
    gram = np.zeros((2 * size, 2 * size))
    for experiment in solution.problem.experiments:
        columns, rest = scheme.setting.columns.of(experiment), np.zeros((1, kernel.state_size))
        gram += kernel.run(recursion.vector[None], rest, columns, experiment.samples).grams[0, 0]
    theta_by_parameter = [
        [math.prod(recursion.vector[x] for x in product if x != slot) * (slot in product) for slot in slots]
        for product in regression.products
    ]
    # Each row ends in its own unknown, so the diagonal holds the key factors, which must not be 0.
    if not (np.isfinite(gram).all() and np.diag(theta_by_parameter).all() and np.diag(gram)[:size].all()):
        return False
    direct = gram[:size, :size]
    whole = direct + np.linalg.solve(np.transpose(theta_by_parameter), gram[size:, :size]).T
    scales = 1 / np.sqrt(np.diag(direct))
    return bool(np.linalg.eigvalsh(np.nan_to_num((whole + whole.T) * scales * scales[:, None]))[0] > 0)

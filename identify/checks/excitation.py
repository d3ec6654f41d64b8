"""The checks for parameters that the data cannot determine, although the curvature of the cost says that it can."""

import numpy as np

from ...blocks.errors import listing
from ...blocks.limits import Band
from ..conclusion import Conclusion
from ..likelihood import normal_cost
from ..taps import block_of
from ..uncertainty import chance_gain

_MOST_LAGS, _SAMPLES_FOR_RANK = 24, 2000
_FEWEST_BEYOND = 5


def check_steady_response(conclusion: Conclusion) -> None:
    """A fault if the inputs hold too few frequencies for the unknowns, and no transient makes up for that.

    The model then fits a faint transient to the noise, and takes its confidence from it.
    """
    problem, active = conclusion.problem, conclusion.active
    if len(problem.experiments) > 1 or not (active & problem.is_state).any() or not problem.criterion.profiled:
        return
    names = [problem.names[slot] for slot in problem.variables[active & ~problem.is_state]]
    dynamic = [x for x in names if (block := problem.graph[block_of(x)]).inputs and block.state_size(problem.dt or 1.0)]
    signals, lags = problem.experiments[0].signals, len(dynamic)
    if len(problem.sensors) > 1 or problem.criterion.gaps or not 2 <= lags <= min(_MOST_LAGS, problem.samples // 10):
        return
    inputs = [signals[tap] for tap in problem.inputs]
    columns = [(x / (np.abs(x).max() or 1.0))[lags - lag : len(x) - lag] for x in inputs for lag in range(lags)]
    picks = slice(None, None, -(-problem.samples // _SAMPLES_FOR_RANK))
    if np.linalg.matrix_rank(np.array([x[picks] for x in columns]), rtol=1e-4) >= lags:
        return
    readings = problem.readings[0][lags:]
    regressors = np.column_stack([*columns, np.ones(len(readings))])
    errors = readings - regressors @ np.linalg.lstsq(regressors, readings, rcond=1e-4)[0]
    steady_cost = normal_cost(conclusion.count, errors.std() or 1e-300)
    if steady_cost < conclusion.cost + 2 * chance_gain(int(active.sum())):
        conclusion.forget_errors(problem.mask(dynamic))
        conclusion.faults.append(
            f"Poor excitation: the input holds too few frequencies to determine {listing(dynamic)}. "
            "Use steps, a multisine or a random input."
        )


def check_limits_reached(conclusion: Conclusion) -> None:
    """A limit that the signal hardly reaches settles on its last few samples, and fits their noise."""
    problem, theta = conclusion.problem, conclusion.theta
    for key, block in problem.graph.wiring.blocks.items():
        names = {side: f"{key}.{end}" for side, end in ((-1, "lower"), (1, "upper")) if isinstance(block, Band)}
        names = {side: name for side, name in names.items() if (problem.mask([name]) & conclusion.active).any()}
        if not names or conclusion.left.negligible:
            continue
        (signal,) = problem.joined_traces(theta, block.inputs)
        for side, name in names.items():
            beyond = int((side * (signal - theta[problem.graph.layout.slots[name]]) > 0).sum())
            if 0 < beyond < _FEWEST_BEYOND:
                conclusion.forget_errors(problem.mask([name]))
                conclusion.notes.append(
                    f"Poor excitation: only {beyond} of the samples pass {name}, which may lie anywhere further out. "
                    "Use a larger input."
                )

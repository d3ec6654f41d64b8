"""The bias of an approximate likelihood, measured by simulating the fitted model and then removed."""

import math
from collections.abc import Iterator

import numpy as np

from ..blocks.errors import BlockidError
from ..graph.compiler import Array
from .conclusion import Conclusion
from .descent import Descent
from .experiments import Experiment, experiment_of
from .kalman import Filtering
from .problem import Problem
from .taps import Taps

_SIMULATED_SAMPLES, _FEWEST_COPIES, _MOST_COPIES = 2_000_000, 4, 32
_MOST_ROUNDS = 8
_SETTLED = 0.7
"""In standard errors. A round leaves only a fraction of its own move for the next."""
_FIRST_SEED = 7_000_000_000


def remove_bias(conclusion: Conclusion) -> None:
    """Move the estimate to the parameters whose simulated records would, on average, have given it.

    This is indirect inference. At the estimate, the gradient of the cost is 0 on the data; the result makes it
    0 on copies of the data too, each with noise of its own. That holds at the true parameters, however rough
    the filter is, and it costs a share 1 / copies of extra variance.
    """
    problem, estimate = conclusion.problem, conclusion.theta
    prediction = problem.criterion.prediction
    if (
        prediction.exact
        or not isinstance(prediction, Filtering)
        or conclusion.faults
        or problem.loss != "normal"
    ):
        return
    copies = int(np.clip(_SIMULATED_SAMPLES // problem.samples, _FEWEST_COPIES, _MOST_COPIES))
    errors = np.sqrt(np.diag(conclusion.covariance))
    corrected = _matching_parameters(conclusion, copies, errors)
    if corrected is None:
        conclusion.notes.append(
            "Simulating the fitted model did not show how large the approximation's bias is, so it is still in "
            "the estimates. If the plant runs under feedback, draw the loop and tap its reference."
        )
        return
    conclusion.theta, conclusion.covariance = corrected, conclusion.covariance * (1 + 1 / copies)
    move = _largest((corrected - estimate)[problem.variables], errors)
    conclusion.notes.append(
        f"The bias of the approximation was measured on {copies} simulated records and removed. "
        f"That moved the estimates by up to {move:.1f} standard errors."
    )


def _largest(step: Array, errors: Array) -> float:
    return float(np.abs(step[errors > 0] / errors[errors > 0]).max(initial=0.0))


def _matching_parameters(conclusion: Conclusion, copies: int, errors: Array) -> Array | None:
    problem, theta = conclusion.problem, conclusion.theta.copy()
    descent, rig = Descent(problem, conclusion.theta, conclusion.active), problem.taps.with_loops_closed()
    moving = conclusion.moving & ~problem.is_state & (errors > 0)
    descent.active = moving | (conclusion.active & problem.is_state)
    for _ in range(_MOST_ROUNDS):
        try:
            runs = [problem.on(x).evaluate(descent.thetas) for x in _copies(problem, rig, theta, copies)]
        except BlockidError:  # The simulation diverged, or a parameter left what its block accepts.
            return None
        if not all(math.isfinite(run.cost[0]) for run in runs):
            return None
        descent.at.gradient = np.mean([run.gradient for run in runs], axis=0)
        bias = descent.newton_steps([0], np.array([1e-9]))[0][0] * moving
        before = theta[problem.variables]
        with np.errstate(all="ignore"):
            theta[problem.variables] = descent.moved(before, -bias)
        if _largest(theta[problem.variables] - before, errors) < _SETTLED:
            return theta
    return None


def _copies(problem: Problem, rig: Taps, theta: Array, count: int) -> Iterator[list[Experiment]]:
    """The experiments as these parameters would have played out: the same inputs, start and gaps."""
    values, taps = problem.values(theta), problem.taps
    plant = rig.graph.with_params({name: values[name] for name in rig.graph.layout.unknown_names()})
    controls = {tap: tap for tap in taps.driving if tap in plant.signals}
    sources = controls | {sensor.tap: sensor.reading for sensor in rig.sensors}
    spans = problem.graph.equations(problem.dt).spans
    plant = plant.of_parts(plant.blocks, problem.dt)
    for copy in range(count):
        experiments = []
        for number, real in enumerate(problem.experiments):
            state = problem.initial_states(theta[None], number)[0]
            run = plant.simulate(
                {key: real.signals[rig.feeds[key]] for key in plant.inputs},
                seed=_FIRST_SEED + number * count + copy,
                taps=list(sources.values()),
                initial={key: state[span] for key, span in spans.items() if state[span].any()},
                samples=real.samples,
            )
            made = {tap: np.where(np.isnan(real.signals[tap]), np.nan, run[x]) for tap, x in sources.items()}
            experiments.append(experiment_of(taps, {**real.signals, **made}))
        yield experiments

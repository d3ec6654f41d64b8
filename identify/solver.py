"""From a problem to its best estimate: the cold start, the last descent, and the conventional scale."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..blocks.errors import BlockidError
from ..graph.compiler import Array
from .conclusion import Conclusion
from .correlation import unexplained_start
from .criterion import STATES
from .descent import Descent
from .gauge import Pins, normalise, traded_offsets
from .problem import Mask, Problem, Values
from .progress import Progress
from .start import cold_start
from .start.stages import behind_jumps
from .uncertainty import chance_gain, inverted

Initial = Literal["auto", "estimate", "rest"]

_STEPS, _STEPS_AT_REST = 200, 12
_MOST_VARIABLES = 5000
_MOST_SEARCHED_STATES = 32
"""Each initial state costs as much as a parameter. More than these join only if the fit at rest needs them."""


@dataclass
class Solution:
    """The best estimate of a problem, on the conventional scale."""

    problem: Problem
    theta: Array
    active: Mask
    """The variables that were estimated."""
    settled: list[str]
    """The parameters that the last descent left alone."""
    pins: Pins
    path: list[Array]

    @cached_property
    def conclusion(self) -> Conclusion:
        return Conclusion(self.problem, self.theta, self.active, settled=self.settled)

    @property
    def values(self) -> Values:
        return self.problem.values(self.conclusion.theta)


@dataclass(frozen=True)
class Solver:
    """Its settings are those of `PEM`."""

    initial: Initial = "auto"
    effort: float = 1.0
    seed: int = 0
    progress: bool = False

    def solve(self, problem: Problem) -> Solution:
        """The batch estimate from cold."""
        many_states = len(problem.criterion.initial_names) > _MOST_SEARCHED_STATES
        held = {*traded_offsets(problem.taps).names, *[STATES] * (self.initial == "rest" or many_states)}
        problem = problem.changed(problem.graph, problem.held | held) if held else problem
        _check_enough(problem)
        with Progress("PEM", shown=self.progress) as progress:
            solution = self.polished(*cold_start(problem, self.effort, self.seed, progress))
        if not many_states or self.initial == "rest" or (self.initial == "auto" and solution.conclusion.left.white):
            return solution
        problem = solution.problem.changed(solution.problem.graph, solution.problem.held - {STATES})
        _check_enough(problem)
        return self.polished(problem, solution.values)

    def polished(self, problem: Problem, values: Values) -> Solution:
        """The optimum nearest to these values."""
        values, anchors = normalise(problem, problem.values(problem.vector(values)))
        errors = _standard_errors(problem, values, anchors) if anchors.names else {}
        # The search holds the largest coefficients, which is well conditioned; the result shows the first ones.
        path = [problem.vector(normalise(problem, values, errors)[0] if errors else values)]
        settled = [*anchors.names, *behind_jumps(problem)]
        descent = self._finished(problem, ~problem.mask(settled), path)
        problem, stated = descent.problem, (descent.active & problem.is_state).any()
        theta, pins, offsets = descent.best, anchors, traded_offsets(problem.taps)
        if errors:
            values, pins = normalise(problem, problem.values(theta), errors)
            theta = problem.vector(values)
        active = ~problem.mask(pins.names) & (stated | ~problem.is_state)
        pins = Pins([*pins.names, *offsets.names], [*pins.notes, *offsets.notes])
        return Solution(problem, theta, active, settled, pins, path)

    def _finished(self, problem: Problem, active: Mask, path: list[Array]) -> Descent:
        """The last descent, with the initial state only if the data needs it."""
        # Short records are cheap to polish to many digits. Long ones stop within a twentieth of a standard error.
        tolerance = min(4e-12 * problem.samples**2, 1.25e-3)
        descent = Descent(problem, path[0], active, damping=1e-7).run(_STEPS, tolerance, path.append)
        while skip := unexplained_start(descent.problem, descent.best):
            problem = problem.on(problem.experiments, skip)
            descent = Descent(problem, descent.best, active, damping=1e-7).run(_STEPS, tolerance, path.append)
        if self.initial == "estimate" or not problem.is_state.any():
            return descent
        theta = descent.best.copy()
        theta[problem.slots :] = 0
        rest = Descent(problem, problem.confined(theta), active & ~problem.is_state, damping=1e-7)
        enough = descent.cost[0] + chance_gain(int(problem.is_state.sum()))
        for _ in range(_STEPS_AT_REST):
            if not enough < rest.cost[0] < math.inf or rest.cost[0] - 30 * rest.newton_steps()[1][0] > enough:
                break
            rest.run(1, tolerance)
        return rest.run(_STEPS, tolerance) if rest.cost[0] < enough else descent


def _check_enough(problem: Problem) -> None:
    unknowns = int((~problem.is_state).sum())
    for sensor, readings in zip(problem.sensors, problem.readings, strict=True):
        if not len(readings):
            raise BlockidError(f"Tap {sensor.tap!r} has no readings. Check its column, or leave the tap out.")
        if sensor.kind == "exact" and len(readings) > 1 and readings.min() == readings.max():
            raise BlockidError(
                f"Tap {sensor.tap!r} is {readings[0]:g} throughout. Check its column, or excite the plant."
            )
    if len(problem.variables) > _MOST_VARIABLES:
        raise BlockidError(
            f"With the initial states of {len(problem.experiments)} experiments there are {len(problem.variables)} "
            f"unknowns, and the limit is {_MOST_VARIABLES}. Fit them in groups."
        )
    if (count := sum(map(len, problem.readings))) <= len(problem.variables):
        raise BlockidError(
            f"There are {count} readings for {unknowns} unknowns and {len(problem.variables) - unknowns} initial "
            "states. Record longer, or lower the orders."
        )


def _standard_errors(problem: Problem, values: Values, pins: Pins) -> Values:
    hessian = problem.evaluate(problem.vector(values)[None]).hessian[0]
    errors = np.sqrt(np.diag(inverted(hessian, ~problem.mask(pins.names)).inverse))
    return {problem.names[slot]: error for slot, error in zip(problem.variables, errors.tolist(), strict=True)}

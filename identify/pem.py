"""The prediction-error method: batch maximum likelihood on any graph, from no starting values."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..blocks.errors import BlockidError, listing
from ..graph import Record
from ..graph.compiler import Array
from .bias import remove_bias
from .conclusion import Conclusion
from .correlation import unexplained_start
from .descent import Descent
from .estimator import Identifier
from .experiments import prepare
from .feedback import feedback_bias
from .fit import Fit
from .gauge import Pins, normalise, traded_offsets
from .likelihood import Loss
from .offsets import bare_values, missed_offset, with_offsets
from .problem import Mask, Problem, Values
from .progress import Progress
from .sensor_limits import limits_read
from .start import cold_start
from .start.stages import behind_jumps
from .taps import Taps
from .uncertainty import chance_gain, inverted
from .unstable import with_unstable_blocks

_STEPS, _STEPS_AT_REST = 200, 12
_MOST_VARIABLES = 5000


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

    def conclusion(self) -> Conclusion:
        return Conclusion(self.problem, self.theta, self.active, settled=self.settled)


class PEM(Identifier):
    """Maximises the likelihood that follows from where the graph's noise and quantizer blocks sit."""

    loss: Loss = "normal"
    """With "robust" the noise is taken as Student's t, so that outliers have little pull."""
    initial: Literal["auto", "estimate", "rest"] = "auto"
    """With "auto" the initial state is estimated where the data shows that it was not at rest."""
    effort: float = Field(default=1.0, ge=0, le=100)
    """Scales how long the global search goes on. At 0 it descends from the starts or its first guess alone."""
    seed: int = Field(default=0, ge=0)
    progress: bool = True

    def estimate(self, taps: Taps, data: Any) -> Fit:
        notes = []
        if limits := limits_read(taps, data):
            taps = taps.with_model(taps.model.with_params(limits))
            notes.append(f"The sensor saturates, so {listing(limits)} were taken from its extreme readings.")
        taps, experiments, dt = prepare(taps, data)
        solution, conclusion = self._checked(self.solve(Problem(taps, experiments, dt, self.loss)))
        problem = solution.problem
        conclusion.faults += feedback_bias(conclusion)
        remove_bias(conclusion)
        names = [name for name in problem.graph.layout.unknown_names() if name in taps.model.params]
        path = np.array([*solution.path, conclusion.theta])
        path[:, problem.criterion.profiled_slots] = conclusion.theta[problem.criterion.profiled_slots]
        history = Record({name: path[:, problem.graph.layout.slots[name]] for name in names}, dt=1)
        if problem.skip:
            notes.append(f"The first {problem.skip} samples are left out: they answer inputs from before the record.")
        return conclusion.fit(repr(self), solution.pins, history, notes)

    def _checked(self, solution: Solution) -> tuple[Solution, Conclusion]:
        """The solution and the verdict on it, after further searches if the data hints at instability or an offset."""
        conclusion = solution.conclusion()
        if steadied := with_unstable_blocks(conclusion):
            second = self.solve(steadied)
            if (verdict := second.conclusion()).cost < conclusion.cost - chance_gain(len(steadied.variables)):
                solution, conclusion = second, verdict
        if not (widened := with_offsets(conclusion)):
            return solution, conclusion
        rival = self.solve(widened)
        if missed_offset(conclusion, rival.problem, rival.theta):
            # That search may just have been luckier, which shows if its result is as good without the offset.
            second = self._polished(solution.problem, bare_values(rival.problem, rival.theta))
            if (verdict := second.conclusion()).cost < conclusion.cost:
                solution, conclusion = second, verdict
        conclusion.faults[:0] = missed_offset(conclusion, rival.problem, rival.theta)
        return solution, conclusion

    def solve(self, problem: Problem) -> Solution:
        """The batch estimate from cold, without the verdict."""
        offsets = traded_offsets(problem.taps)
        problem = problem.changed(problem.graph, offsets.names) if offsets.names else problem
        _check_enough(problem)
        with Progress("PEM", shown=self.progress) as progress:
            problem, values = cold_start(problem, self.effort, self.seed, progress)
        return self._polished(problem, values)

    def _polished(self, problem: Problem, values: Values) -> Solution:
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
        while self.initial != "rest" and (skip := unexplained_start(descent.problem, descent.best)):
            problem = problem.on(problem.experiments, skip)
            descent = Descent(problem, descent.best, active, damping=1e-7).run(_STEPS, tolerance, path.append)
        if self.initial == "estimate" or not problem.is_state.any():
            return descent
        theta = descent.best.copy()
        theta[problem.slots :] = 0
        rest = Descent(problem, problem.confined(theta), active & ~problem.is_state, damping=1e-7)
        if self.initial == "auto":
            enough = descent.cost[0] + chance_gain(int(problem.is_state.sum()))
            for _ in range(_STEPS_AT_REST):
                if enough < rest.cost[0] < math.inf and rest.cost[0] - 30 * rest.newton_steps()[1][0] < enough:
                    rest.run(1, tolerance)
            if not rest.cost[0] < enough:
                return descent
        return rest.run(_STEPS, tolerance)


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


def _standard_errors(problem: Problem, values: dict[str, float], pins: Pins) -> dict[str, float]:
    hessian = problem.evaluate(problem.vector(values)[None]).hessian[0]
    errors = np.sqrt(np.diag(inverted(hessian, ~problem.mask(pins.names)).inverse))
    return {problem.names[slot]: error for slot, error in zip(problem.variables, errors.tolist(), strict=True)}

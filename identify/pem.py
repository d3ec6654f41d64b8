"""The prediction-error method: batch maximum likelihood on any graph, from no starting values."""

from typing import Any

import numpy as np
from pydantic import Field

from ..graph import Record
from .bias import remove_bias
from .checks import reviewed
from .checks.steady import without_lead_in
from .estimator import Identifier
from .experiments import prepare
from .fit import Fit
from .likelihood import Loss
from .problem import Problem
from .sensor_limits import with_limits_read
from .solver import Initial, Solution, Solver
from .taps import Taps


class PEM(Identifier):
    """Maximises the likelihood that follows from where the graph's noise and quantizer blocks sit."""

    loss: Loss = "normal"
    """With "robust" the noise is taken as Student's t, so that outliers have little pull."""
    initial: Initial = "auto"
    """With "auto" the initial state is estimated where the data shows that it was not at rest."""
    effort: float = Field(default=1.0, ge=0, le=100)
    """Scales how long the global search goes on. At 0 it descends from the starts or its first guess alone."""
    seed: int = Field(default=0, ge=0)
    progress: bool = True

    def estimate(self, taps: Taps, data: Any) -> Fit:
        taps, notes = with_limits_read(taps, data)
        problem = Problem(*prepare(taps, data), self.loss)
        solver = Solver(self.initial, self.effort, self.seed, self.progress)
        solution = reviewed(solver.solve(problem), solver)
        remove_bias(solution.conclusion)
        if skip := solution.problem.skip:
            notes.append(f"The first {skip} samples are left out: they answer inputs from before the record.")
        if led_in := solution.problem.samples > problem.samples:
            notes.append(
                "The record is a step from a calm start, so the model starts in its steady state. "
                'If the plant had not settled, use PEM(initial="estimate").'
            )
        fit = solution.conclusion.fit(repr(self), solution.pins, _history(solution), notes)
        return without_lead_in(fit, problem.experiments) if led_in else fit


def _history(solution: Solution) -> Record:
    problem, theta = solution.problem, solution.conclusion.theta
    layout, profiled = problem.graph.layout, problem.criterion.profiled_slots
    path = np.array([*solution.path, theta])
    path[:, profiled] = theta[profiled]
    names = [name for name in layout.unknown_names() if name in problem.taps.model.params]
    return Record({name: path[:, layout.slots[name]] for name in names}, dt=1)

"""Levenberg-Marquardt with bounds, on many estimates at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.compiler import Array
from .problem import Evaluation, Mask, Problem

_LEAST_DAMPING, _MOST_DAMPING = 1e-14, 1e8
_UNDAMPED = 1e-11
_CORRECTIONS, _CORRECTION_DAMPING = 3, 100.0
_LARGEST_LOG_STEP = 1.5
_GOOD = 0.6
"""The share of its promise that a step must keep for the next to be bolder."""


class Descent:
    """Estimates on their way downhill. Each has its own damping, and none depends on the others."""

    def __init__(self, problem: Problem, thetas: Array, active: Mask | None = None, damping: float = 1e-3) -> None:
        self.problem, self.thetas = problem, np.array(thetas, ndmin=2)
        self.active = np.ones(len(problem.variables), dtype=bool) if active is None else active
        self.stiffness = np.zeros((len(self.thetas), len(self.active)))
        """Added to each estimate's Hessian. It shortens steps without moving the optimum; infinity holds a variable."""
        self.at = problem.evaluate(self.thetas)
        self.damping = np.full(len(self.thetas), damping)

    @property
    def cost(self) -> Array:
        return self.at.cost

    @property
    def best(self) -> Array:
        return self.thetas[int(np.argmin(self.cost))]  # type: ignore[no-any-return]

    def newton_steps(self, rows: Any = slice(1), damping: Array | float = _UNDAMPED) -> tuple[Array, Array]:
        """The Gauss-Newton step of the first estimate or of these, and the fall in cost that each promises."""
        thetas = self.thetas[rows]
        with np.errstate(all="ignore"):
            return self._steps(thetas, self.at[rows], self.stiffness[rows], np.full(len(thetas), damping))

    def keep(self, count: int) -> "Descent":
        """Drop all but the lowest `count`, and sort those."""
        rows = np.argsort(self.cost, kind="stable")[:count]
        self.thetas, self.damping, self.stiffness = self.thetas[rows], self.damping[rows], self.stiffness[rows]
        self.at = self.at[rows]
        return self

    def run(self, steps: int, tolerance: float, watch: Callable[[Array], None] | None = None) -> "Descent":
        """Take up to `steps`, each estimate stopping once it stands to gain less log-likelihood than `tolerance`."""
        rows = np.flatnonzero(np.isfinite(self.cost))
        with np.errstate(all="ignore"):
            for _ in range(steps if self.active.any() else 0):
                rows = self._step(rows, tolerance) if len(rows) else rows
                if not len(rows):
                    break
                if watch:
                    watch(self.best)
        return self

    def _step(self, rows: Any, tolerance: float) -> Any:
        """Try one step for these rows, and return those that go on."""
        thetas, at, stiffness, damping = self.thetas[rows], self.at[rows], self.stiffness[rows], self.damping[rows]
        step, gain = self._steps(thetas, at, stiffness, damping)
        if not (going := gain > tolerance).all():
            # Damping can hide a long flat valley, so a small gain counts only if the undamped one is small too.
            if (doubtful := ~going & (gain > 1e-4 * tolerance)).any():
                going[doubtful] = self.newton_steps(rows[doubtful])[1] > tolerance
            if not going.any():
                return rows[going]
            rows, thetas, stiffness, damping, step, gain = (
                x[going] for x in (rows, thetas, stiffness, damping, step, gain)
            )
        cost = self.cost[rows]
        trials = self.moved(thetas, step)
        new = self.problem.evaluate(trials)
        self._correct(trials, new, stiffness, damping, cost - _GOOD * gain)
        fall = cost - new.cost
        better = fall > 0
        shrink = np.where(fall > _GOOD * gain, 0.1, np.where(fall > 0.2 * gain, 0.6, 2.0))
        self.damping[rows] = np.maximum(damping * np.where(better, shrink, 8.0), _LEAST_DAMPING)
        self.thetas[rows[better]], self.at[rows[better]] = trials[better], new[better]
        return rows[self.damping[rows] < _MOST_DAMPING]

    def _correct(self, trials: Array, at: Evaluation, stiffness: Array, damping: Array, goal: Array) -> None:
        """Bring back, in place, the trials that ran up the side of a curved valley.

        Blocks in series multiply their parameters, which bends the valleys. A more damped step from the trial
        undoes the climb but keeps the way made along the valley. It is tried where it promises to reach the goal.
        """
        rows = np.flatnonzero((at.cost > goal) & np.isfinite(at.cost))
        for _ in range(_CORRECTIONS):
            if not len(rows):
                return
            step, gain = self._steps(trials[rows], at[rows], stiffness[rows], _CORRECTION_DAMPING * damping[rows])
            hopeful = at.cost[rows] - self.problem.fall(gain) < goal[rows]
            if not hopeful.any():
                return
            rows, corrected = rows[hopeful], self.moved(trials[rows[hopeful]], step[hopeful])
            new = self.problem.evaluate(corrected)
            better = new.cost < at.cost[rows]
            rows = rows[better]
            trials[rows], at[rows] = corrected[better], new[better]
            rows = rows[at.cost[rows] > goal[rows]]

    def moved(self, thetas: Array, step: Array) -> Array:
        """Sizes that must stay positive move along their logarithm."""
        problem, thetas = self.problem, thetas.copy()
        position = thetas[..., problem.variables]
        target = position + step
        if problem.positive.any():
            growth = np.exp(np.clip(step / position, -_LARGEST_LOG_STEP, _LARGEST_LOG_STEP))
            target = np.where(problem.positive & (position > 0), position * growth, target)
        thetas[..., problem.variables] = target
        return problem.confined(thetas)

    def _steps(self, thetas: Array, at: Evaluation, stiffness: Array, damping: Array) -> tuple[Array, Array]:
        """Solve (H + damping diag(H)) step = -gradient. Also returns the fall in cost that each step promises.

        Variables that the gradient presses against a bound stay where they are.
        """
        problem, diagonal = self.problem, at.hessian.diagonal(0, 1, 2) + stiffness
        usable = self.active & (diagonal > 1e-290)
        if problem.bounded:
            position = thetas[:, problem.variables]
            usable &= np.where(at.gradient > 0, position > problem.lower, position < problem.upper)
        scale = usable / np.sqrt(np.where(usable, diagonal, 1.0))
        hessian = at.hessian * scale[:, :, None] * scale[:, None, :]
        hessian.reshape(len(hessian), -1)[:, :: len(self.active) + 1] = 1 + damping[:, None]
        gradient = at.gradient * scale
        try:
            step = np.linalg.solve(hessian, -gradient[..., None])[..., 0]
        except np.linalg.LinAlgError:
            step = -(np.linalg.pinv(hessian, hermitian=True) @ gradient[..., None])[..., 0]
        return step * scale, np.abs((step * (damping[:, None] * step - gradient)).sum(axis=1)) / 2

"""Levenberg-Marquardt with bounds, on many estimates at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.compiler import Array
from .problem import Evaluation, Mask, Problem

_LEAST_DAMPING, _MOST_DAMPING = 1e-14, 1e8
UNDAMPED = 1e-11
_LARGEST_LOG_STEP = 1.5


class Descent:
    """Estimates on their way downhill. Each has its own damping, and none depends on the others."""

    def __init__(self, problem: Problem, thetas: Array, active: Mask | None = None, damping: float = 1e-3) -> None:
        self.problem, self.thetas = problem, np.array(thetas, ndmin=2)
        self.active = np.ones(len(problem.variables), dtype=bool) if active is None else active
        self.anchored = np.zeros((len(self.thetas), len(self.active)), dtype=bool)
        """Variables that single estimates leave alone."""
        self.at = problem.evaluate(self.thetas)
        self.damping = np.full(len(self.thetas), damping)

    @property
    def cost(self) -> Array:
        return self.at.cost

    @property
    def best(self) -> Array:
        return self.thetas[int(np.argmin(self.cost))]  # type: ignore[no-any-return]

    def promise(self) -> float:
        """The fall in cost that the first estimate's Gauss-Newton model promises."""
        return float(self.newton_steps([0], np.array([UNDAMPED]))[1][0])

    def keep(self, count: int) -> "Descent":
        """Drop all but the lowest `count`, and sort those."""
        rows = np.argsort(self.cost, kind="stable")[:count]
        self.thetas, self.damping, self.anchored = self.thetas[rows], self.damping[rows], self.anchored[rows]
        self.at = Evaluation(self.cost[rows], self.at.gradient[rows], self.at.hessian[rows])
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
        problem, at = self.problem, self.at
        step, gain = self.newton_steps(rows, self.damping[rows])
        if not (gain > tolerance).all():
            # Damping can hide a long flat valley, so a small gain counts only if the undamped one is small too.
            undamped = self.newton_steps(rows, np.full(len(rows), UNDAMPED))[1]
            going = (gain > tolerance) | ((undamped > tolerance) & (gain > 1e-4 * tolerance))
            rows, step, gain = rows[going], step[going], gain[going]
            if not len(rows):
                return rows
        trials = self.thetas[rows]
        trials[:, problem.variables] = self.moved(trials[:, problem.variables], step)
        new = problem.evaluate(trials)
        fall = at.cost[rows] - new.cost
        better = fall > 0
        shrink = np.where(fall > 0.6 * gain, 0.1, np.where(fall > 0.2 * gain, 0.6, 2.0))
        self.damping[rows] = np.maximum(self.damping[rows] * np.where(better, shrink, 8.0), _LEAST_DAMPING)
        moved = rows[better]
        self.thetas[moved], at.cost[moved] = trials[better], new.cost[better]
        at.gradient[moved], at.hessian[moved] = new.gradient[better], new.hessian[better]
        return rows[self.damping[rows] < _MOST_DAMPING]

    def moved(self, position: Array, step: Array) -> Array:
        """Sizes that must stay positive move along their logarithm."""
        problem, target = self.problem, position + step
        if problem.positive.any():
            growth = np.exp(np.clip(step / position, -_LARGEST_LOG_STEP, _LARGEST_LOG_STEP))
            target = np.where(problem.positive & (position > 0), position * growth, target)
        return np.minimum(np.maximum(target, problem.lower), problem.upper)

    def movable(self, rows: Any) -> Mask:
        """The active variables, less those that the gradient presses against a bound."""
        problem, gradient = self.problem, self.at.gradient[rows]
        position = self.thetas[rows][..., problem.variables]
        pressed = np.where(gradient > 0, position <= problem.lower, position >= problem.upper)
        return self.active & ~(pressed | self.anchored[rows])  # type: ignore[no-any-return]

    def newton_steps(self, rows: Any, damping: Array) -> tuple[Array, Array]:
        """Solve (H + damping diag(H)) step = -gradient. Also returns the fall in cost that each step promises."""
        hessian = self.at.hessian[rows]
        diagonal = np.einsum("bii->bi", hessian)
        usable = self.movable(rows) & (diagonal > 1e-290)
        scale = usable / np.sqrt(np.where(usable, diagonal, 1.0))
        hessian *= scale[:, :, None]
        hessian *= scale[:, None, :]
        diagonal[:] = 1 + damping[:, None]
        gradient = self.at.gradient[rows] * scale
        try:
            step = np.linalg.solve(hessian, -gradient[..., None])[..., 0]
        except np.linalg.LinAlgError:
            step = -(np.linalg.pinv(hessian, hermitian=True) @ gradient[..., None])[..., 0]
        return step * scale, np.abs((step * (damping[:, None] * step - gradient)).sum(axis=1)) / 2

"""The linear model that least squares gives in one step."""

import numpy as np

from ...graph.compiler import Array


def equation_error(u: Array, y: Array, taps: list[int], poles: int) -> tuple[Array, Array]:
    """Least squares on y[k] + a1 y[k-1] + ... = b u + constant, where b has these taps. Returns b and a."""
    first = max([poles, *taps])
    if len(y) < 2 * (poles + len(taps)) + first + 2:
        return np.zeros(len(taps)), np.eye(1, poles + 1)[0]
    u, y = u - u.mean(), y - y.mean()
    rows = np.array([*(u[first - i : len(u) - i] for i in taps), *(-y[first - i : -i] for i in range(1, poles + 1))])
    gram = rows @ rows.T
    solution = np.linalg.solve(gram + np.diag(1e-10 * np.diag(gram) + 1e-300), rows @ y[first:])
    return solution[: len(taps)], np.concatenate([[1.0], solution[len(taps) :]])

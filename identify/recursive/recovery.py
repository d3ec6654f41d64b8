"""From estimates of products such as b[i] c[j] back to the parameters of the blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...graph.compiler import Array
from ...graph.parameters import Parameters
from .expansion import Product

RecoveryName = Literal["weighted", "average", "svd"]

_STEPS, _HALVINGS, _SIGNIFICANT = 30, 12, 4.0


@dataclass
class _Matrix:
    """The entries of theta that hold row x column. Unknowns are numbered, and -1 stands for a known factor."""

    rows: list[int]
    columns: list[int]
    entries: NDArray[np.intp]
    """-1 where there is no such entry."""


class Recovery:
    """Works on many estimates at once, one to a row."""

    def __init__(self, products: Sequence[Product], layout: Parameters, method: RecoveryName) -> None:
        self._method = method
        self.slots = sorted({slot for product in products for slot in product})
        number = {slot: index for index, slot in enumerate(self.slots)}
        self._factors = np.array([[number[slot] for slot in key] + [-1] * (2 - len(key)) for key in products])
        self._lower, self._upper = layout.lower[self.slots], layout.upper[self.slots]
        entry = {tuple(pair): index for index, pair in enumerate(self._factors.tolist())}
        pairs = [pair for pair in entry if pair[1] >= 0]
        entry |= {(-1, first): index for (first, second), index in entry.items() if second < 0}
        self._matrices = []
        for group in nx.connected_components(nx.Graph(pairs)):
            rows, columns = (sorted({pair[side] for pair in pairs} & group) for side in (0, 1))
            known_row, known_column = any((-1, j) in entry for j in columns), any((i, -1) in entry for i in rows)
            rows, columns = [-1] * known_row + rows, [-1] * known_column + columns
            entries = np.array([[entry.get((i, j), -1) for j in columns] for i in rows])
            self._matrices.append(_Matrix(rows, columns, entries))

    @property
    def is_direct(self) -> bool:
        """Whether theta holds the parameters themselves."""
        return not self._matrices

    def parameters(self, thetas: Array, covariance: Array, noise: float) -> tuple[Array, list[int]]:
        """The unknowns for each theta, and the slots that were set to 1 to settle a scale.

        `noise` times `covariance` is the uncertainty of the last theta.
        """
        values = np.ones((len(thetas), len(self.slots) + 1))
        single = self._factors[:, 1] < 0
        values[:, self._factors[single, 0]] = thetas[:, single]
        pinned = []
        with np.errstate(all="ignore"):
            spreads = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
            for matrix in self._matrices:
                pinned += self._split(values, thetas, matrix, spreads * np.sqrt(noise), spreads)
            if self._method == "weighted" and self._matrices:
                self._refine(values, thetas, _whitener(covariance, spreads), pinned)
        values = np.clip(np.nan_to_num(values[:, :-1]), self._lower, self._upper)
        return values, [self.slots[index] for index in pinned]

    def _split(self, values: Array, thetas: Array, matrix: _Matrix, errors: Array, spreads: Array) -> list[int]:
        """Fill in the rows and columns of one matrix from a rank-one approximation of it."""
        rows, columns, entries = matrix.rows, matrix.columns, matrix.entries
        if rows[0] >= 0 > columns[0]:
            rows, columns, entries = columns, rows, entries.T
        table = np.where(entries >= 0, thetas[:, entries], np.logical_and.outer(np.less(rows, 0), np.less(columns, 0)))
        clearness = np.nan_to_num(np.where(entries >= 0, np.abs(table[-1]) / errors[entries], 0.0)).max(axis=1)
        clear = clearness >= min(max(_SIGNIFICANT, 1e-6 * clearness.max()), clearness.max())
        free = rows[0] >= 0
        pivot = int(np.argmax(clear)) if free else 0
        if self._method == "average":
            right = table[:, pivot]
            left = (table / right[:, None]).mean(axis=2)
        else:
            # In units of their own uncertainty, the columns weigh the same whatever the units of the signals.
            scales = np.where(entries >= 0, spreads[entries], 0.0).max(axis=0) if self._method == "weighted" else 1.0
            u, sizes, v = np.linalg.svd(np.nan_to_num(table / scales), full_matrices=False)
            left, right = u[:, :, 0] / u[:, pivot, :1], v[:, 0] * scales * sizes[:, :1] * u[:, pivot, :1]
        last, unknowns = np.concatenate([left[-1], right[-1]]), rows + columns
        if free and self._excess(-last, unknowns) < self._excess(last, unknowns):
            left, right = -left, -right
        values[:, rows], values[:, columns] = np.nan_to_num(left, posinf=0, neginf=0), np.nan_to_num(right)
        values[:, -1] = 1.0
        if free:
            values[:, rows[pivot]] = np.where(values[-1, rows[pivot]] < 0, -1.0, 1.0)
        return [rows[pivot]] * free

    def _excess(self, values: Array, unknowns: list[int]) -> float:
        """How far these values lie outside their bounds."""
        return float(np.abs(values - np.clip(values, self._lower[unknowns], self._upper[unknowns])).sum())

    def _refine(self, values: Array, thetas: Array, whitener: Array, pinned: list[int]) -> None:
        """Gauss-Newton on (theta - products)' P^-1 (theta - products), which is the least-squares cost itself."""
        first, second = self._factors.T
        choose = np.eye(len(self.slots) + 1)
        choose[:, [*pinned, -1]] = 0.0

        def misfit(at: Array, rows: NDArray[np.intp]) -> Array:
            return (thetas[rows] - at[:, first] * at[:, second]) @ whitener.T

        rows = np.arange(len(values))
        for _ in range(_STEPS):
            at = values[rows]
            errors = misfit(at, rows)
            slopes = whitener @ (choose[first] * at[:, second, None] + choose[second] * at[:, first, None])
            normal = np.nan_to_num(slopes.swapaxes(1, 2) @ slopes)
            diagonal = np.einsum("bii->bi", normal)
            diagonal[:] = np.where(diagonal > 0, diagonal * (1 + 1e-12), 1.0)
            step = np.linalg.solve(normal, (errors[:, None] @ slopes).swapaxes(1, 2))[..., 0]
            before = (errors * errors).sum(axis=1)
            for _ in range(_HALVINGS):
                after = (misfit(at + step, rows) ** 2).sum(axis=1)
                if (after <= before * (1 + 1e-12)).all():
                    break
                step[~(after <= before * (1 + 1e-12))] /= 2
            values[rows] = np.where((after <= before)[:, None], at + step, at)
            rows = rows[after < before * (1 - 1e-6)]
            if not len(rows):
                break


def _whitener(covariance: Array, spreads: Array) -> Array:
    """W, with W'W the inverse of the covariance."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(covariance / spreads / spreads[:, None]))
    whitener: Array = directions.T / np.sqrt(np.maximum(sizes, 1e-15))[:, None] / spreads
    return whitener

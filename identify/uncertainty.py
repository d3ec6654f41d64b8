"""The covariance of an estimate, and the combinations of parameters that the data leaves open."""

import math
from dataclasses import dataclass

import numpy as np

from ..graph.compiler import Array
from .correlation import lagged_products
from .problem import Mask, Problem

_RANK_TOLERANCE = 2e-14
"""Relative to the largest eigenvalue of the scaled Hessian. Rounding puts true zeros at a few 1e-16."""
_INVOLVED = 1e-3
_PIECES, _HIGHEST_ORDER = 160, 8
_SHORT_RECORD = 200_000
"""In samples times variables."""


@dataclass
class Information:
    """The Hessian of the cost over some variables, inverted where it can be."""

    inverse: Array
    """Over all variables, with zeros for those left out."""
    open_directions: Array
    """Rows of unit length, in units of each variable's own sensitivity, along which the cost is flat."""
    scales: Array

    @property
    def unidentifiable(self) -> Mask:
        return np.sqrt((self.open_directions**2).sum(axis=0)) > _INVOLVED  # type: ignore[no-any-return]


def inverted(hessian: Array, active: Mask) -> Information:
    hessian = np.nan_to_num(hessian, posinf=0.0, neginf=0.0)
    diagonal = np.diag(hessian)
    scales = active / np.sqrt(np.where(diagonal > 1e-290, diagonal, 1.0))
    scaled = hessian * scales[:, None] * scales + np.diag(~active)
    sizes, directions = np.linalg.eigh(scaled)
    kept = sizes > _RANK_TOLERANCE * max(sizes.max(initial=0.0), 1.0)
    factor = directions[:, kept] / np.sqrt(sizes[kept]) * scales[:, None]
    return Information(factor @ factor.T, directions[:, ~kept].T, scales)


def principal_axes(covariance: Array) -> Array:
    """Rows whose outer products add up to a covariance with a positive diagonal, whatever its units."""
    scales = np.sqrt(np.diag(covariance))
    sizes, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    return (axes * np.sqrt(np.maximum(sizes, 0.0))).T * scales  # type: ignore[no-any-return]


def sandwich(problem: Problem, theta: Array, inverse: Array) -> Array:
    """H^-1 S H^-1, with S the long-run variance of the gradient: right even where the noise model is not.

    S comes from the gradients of consecutive stretches, under a Bartlett window as wide as their correlation
    needs. No standard error is let below the plain one, since few stretches may hold all the information.
    """
    with np.errstate(all="ignore"):
        moves = problem.piecewise_gradients(theta, min(_PIECES, max(problem.samples // 2, 1))) @ inverse
        moves = np.nan_to_num(moves - moves.mean(axis=0))
        count, energy = len(moves), (moves * moves).sum(axis=0)
        lag_one = ((moves[1:] * moves[:-1]).sum(axis=0) / energy)[(energy > 0) & ~problem.is_state]
    memory = min(max(np.median(lag_one) if len(lag_one) else 0.0, 0.0), 0.95)
    window = min(1 + 1.5 * (4 * memory**2 / (1 - memory**2) ** 2 * count) ** (1 / 3), count / 4 + 1)
    covariance = moves.T @ moves
    for lag in range(1, math.ceil(window)):
        cross = moves[lag:].T @ moves[:-lag]
        covariance += (1 - lag / window) * (cross + cross.T)
    covariance /= max(1 - 2 * window / count, 0.5)
    if problem.criterion.profiled and len(problem.experiments) == 1 and problem.samples * len(inverse) < _SHORT_RECORD:
        modelled = inverse @ _gradient_variance(problem, theta) @ inverse
        with np.errstate(all="ignore"):
            widening = np.sqrt(np.fmax(np.nan_to_num(np.diag(modelled) / np.diag(covariance), posinf=1.0), 1.0))
        covariance *= np.outer(widening, widening)
    return covariance + np.diag(np.maximum(np.diag(inverse) - np.diag(covariance), 0.0))  # type: ignore[no-any-return]


def _gradient_variance(problem: Problem, theta: Array) -> Array:
    """J' Cov(e) J / var(e)^2, where each residual e is autoregressive.

    A fit takes the noise out of the very motions that it rests on. Where those are few and slow, as in a step
    test, the gradients then look too quiet, and a model of the residual's spectrum fills in what was taken.
    """
    (frame,) = problem.frames(problem.criterion.sensitivity_kernel, theta[None], 0, [0, problem.samples])
    variance = np.zeros((len(problem.variables),) * 2)
    for errors, slopes in zip(
        frame.outputs[:, 0, problem.skip :], frame.jacobians[:, 0, :, problem.skip :], strict=True
    ):
        scored = np.flatnonzero(errors)
        if len(scored) < 30:
            continue
        errors, slopes, count = errors[scored], slopes[:, scored], len(scored)
        lags = np.arange(min(count // 25, _HIGHEST_ORDER) + 1)
        products = lagged_products(errors, errors, lags[-1]) / count
        weights = np.linalg.lstsq(products[np.abs(lags[:, None] - lags)], lags == 0, rcond=None)[0]
        spectrum = weights[0] / np.abs(np.fft.fft(weights, 2 * count)) ** 2
        spectra = np.fft.fft(slopes, 2 * count)
        taken = min(len(slopes) * spectrum[0] / products[0] / count, 0.4)
        variance += ((spectra * spectrum) @ spectra.conj().T).real / (2 * count * products[0] ** 2 * (1 - taken) ** 2)
    return variance


def chance_gain(count: int) -> float:
    """The log-likelihood that `count` needless unknowns gain once in a thousand fits (Wilson and Hilferty)."""
    return count / 2 * (1 - 2 / (9 * count) + 3.09 * math.sqrt(2 / (9 * count))) ** 3

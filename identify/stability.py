"""The poles of 1 / (a0 + a1 z^-1 + ...), for polynomials along the last axis of an array."""

import numpy as np

from ..graph.compiler import Array


def pole_radius(polynomials: Array) -> Array:
    """The size of the largest pole."""
    order = polynomials.shape[-1] - 1
    companion = np.zeros((*polynomials.shape[:-1], order, order)) + np.eye(order, k=-1)
    companion[..., :1, :] = np.nan_to_num(-polynomials[..., None, 1:] / polynomials[..., None, :1])
    return np.abs(np.linalg.eigvals(companion)).max(axis=-1, initial=0.0)  # type: ignore[no-any-return]


def pulled_in(polynomials: Array, radius: float) -> Array:
    """With all poles moved towards 0 by one factor, if that is needed to bring them within the radius."""
    powers = np.arange(polynomials.shape[-1])
    if not (np.abs(polynomials[..., 1:]) @ radius ** -powers[1:] > np.abs(polynomials[..., 0])).any():
        return polynomials
    return polynomials * (radius / np.maximum(pole_radius(polynomials), radius))[..., None] ** powers

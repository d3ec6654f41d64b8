# mypy: ignore-errors
"""The arithmetic of `LeastSquares`."""

import math

from ....graph.compiler import LANES
from .native import floats, gather, load, splat, store, times, times_plus
from .shared import add, dot, inlined, note_error, part

_MOST_LEVERAGE = 1e12
"""A sample that would shrink the covariance by more counts for less, so that rounding leaves it positive."""
_STARTUP_DECAY = 0.99


@inlined
def multiply(covariance, phi, gain, padded):
    """G = P phi. Two sums of four rows at a time keep the chains of additions short."""
    for group in range(0, padded, LANES):
        even = odd = splat(0.0)
        for first in range(0, padded, LANES):
            for i in range(0, LANES, 2):
                row = first + i
                even = times_plus(splat(phi[row]), load(covariance, row * padded + group), even)
                odd = times_plus(splat(phi[row + 1]), load(covariance, (row + 1) * padded + group), odd)
        store(gain, group, times_plus(splat(1.0), even, odd))


@inlined
def shrink(covariance, direction, factor, padded):
    """P -= d d' with d scaled by the root of the factor, which stays symmetric to the last bit."""
    root = splat(math.sqrt(factor))
    for group in range(0, padded, LANES):
        store(direction, group, times(root, load(direction, group)))
    for first in range(0, padded, LANES):
        for group in range(0, padded, LANES):
            along = times(splat(-1.0), load(direction, group))
            for i in range(LANES):
                place = (first + i) * padded + group
                store(covariance, place, times_plus(splat(direction[first + i]), along, load(covariance, place)))


@part
def forget(plan, factor):
    """P /= factor. A variance that passes its ceiling is brought back by a made-up reading of its own estimate."""
    covariance, ceiling, direction = floats(plan.covariance), floats(plan.ceiling), floats(plan.work)
    padded, growth = plan.padded, splat(1 / factor)
    for place in range(0, plan.size * padded, LANES):
        store(covariance, place, times(growth, load(covariance, place)))
    for i in range(plan.size):
        variance = covariance[i * padded + i]
        if variance > ceiling[i]:
            for group in range(0, padded, LANES):
                store(direction, group, load(covariance, i * padded + group))
            shrink(covariance, direction, (1 - ceiling[i] / variance) / variance, padded)


@inlined
def least_squares(plan, sample, padded):
    """For each row: G = P phi, theta += G e / (1 + c phi'G), P -= c G G' / (1 + c phi'G), with c 1 or 0."""
    block = plan.block
    table, covariance, theta = floats(plan.table + 8 * sample), floats(plan.covariance), floats(plan.theta)
    gain, phi = floats(plan.work), floats(plan.work + 8 * padded)
    factor = plan.forgetting * plan.startup
    if plan.fading > 0:
        factor *= 1 - plan.fading / plan.age
    if factor < 1:
        forget(plan, factor)
        plan.startup = 1.0 if plan.startup > 1 - 1e-12 else 1 - _STARTUP_DECAY * (1 - plan.startup)
    sound = True
    for row in range(plan.rows):
        for group in range(0, padded, LANES):
            store(phi, group, gather(table, (plan.first_slope + row * padded + group) * block, block))
        multiply(covariance, phi, gain, padded)
        leverage, error = dot(phi, gain, padded), table[row * block]
        if plan.fixed:
            error -= dot(phi, theta, padded)
        if not abs(leverage) < math.inf:
            sound = False
        elif not error * error < math.inf:
            pass  # A gap.
        elif floats(plan.curvature)[row] == 0:
            add(theta, error, gain, padded)
        elif leverage >= 0:
            share = 1 / (leverage * (1 + 1 / _MOST_LEVERAGE) + 1)
            add(theta, error * share, gain, padded)
            shrink(covariance, gain, share, padded)
            note_error(plan, row, error * error * share)
    return sound

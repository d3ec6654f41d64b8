# mypy: ignore-errors
"""The arithmetic of `Gradient`. With no covariance to limit, the plan's `ceiling` holds the metric that scales phi."""

import math

from ....graph.compiler import LANES
from ..plan import CHANGED, COLOUR, FILTER, INTERNAL_ITERATION, LAST_READING, MEAN, READING, RHO, RHO_ENERGY
from .native import floats
from .shared import add, call, dot, note_error, part

_MOST_COLOUR = 0.95
_COLOUR_FIELDS = len(COLOUR)


@part
def kept(plan, lag, row):
    """The address of what is kept of a row `lag` samples ago: phi, the context, and the filter's value."""
    slot = (int(plan.age) + plan.length + 1 - lag) % (plan.length + 1)
    return plan.past + 8 * (slot * plan.rows + row) * (plan.padded + LANES)


@part
def remember(plan):
    """Keep this sample's rows, each mean as its part that theta does not explain."""
    table, padded, sound = floats(plan.table), plan.padded, True
    for row in range(plan.rows):
        entry = floats(kept(plan, 0, row))
        for i in range(plan.size):
            entry[i] = table[plan.first_slope + row * padded + i]
        for field in range(plan.fields):
            entry[padded + field] = table[row * plan.fields + field]
        entry[padded + MEAN] -= dot(entry, floats(plan.theta), padded)
        if not dot(entry, entry, padded) + abs(entry[padded + MEAN]) < math.inf:
            sound, entry[padded + READING] = False, math.nan
        if math.isnan(entry[padded + READING]):
            for i in range(plan.size):
                entry[i] = 0.0
        colour = floats(plan.colour + 8 * _COLOUR_FIELDS * row)
        colour[FILTER] = plan.smoothing * colour[FILTER] + (1 - plan.smoothing) * (0.5 + colour[CHANGED])
        colour[CHANGED] = 1.0 if entry[padded + READING] != colour[LAST_READING] else 0.0
        colour[LAST_READING], entry[padded + plan.fields] = entry[padded + READING], colour[FILTER]
    return sound


@part
def judge(plan, lag, row):
    """The innovation of an earlier sample under the present theta. It is 0 at a gap."""
    table, entry, padded = floats(plan.table), floats(kept(plan, lag, row)), plan.padded
    for field in range(plan.fields):
        table[row * plan.fields + field] = entry[padded + field]
    table[row * plan.fields + MEAN] += dot(entry, floats(plan.theta), padded)
    call(plan.judge, 0, 1)
    error = floats(plan.verdicts)[row]
    if lag >= plan.age or not error * error < math.inf:
        return 0.0
    if lag == 0:
        note_error(plan, row, error * error)
    return error


@part
def step_size(plan, energy):
    """gain / r, but never so large that a step overshoots on regressors of this energy."""
    return plan.gain / max(plan.energy, plan.gain * plan.steepness * energy)


@part
def window(plan):
    """theta += gain / r sum of phi(i) e(i) over the window, both filtered by 1 + rho z^-1 when whitening."""
    padded, metric = plan.padded, floats(plan.ceiling)
    move, phi = floats(plan.work), floats(plan.work + 8 * padded)
    for i in range(padded):
        move[i] = 0.0
    energy = 0.0
    for row in range(plan.rows):
        colour = floats(plan.colour + 8 * _COLOUR_FIELDS * row)
        rho, error = colour[RHO], judge(plan, 0, row)
        for lag in range(plan.length):
            earlier = judge(plan, lag + 1, row) if plan.whitening or lag + 1 < plan.length else 0.0
            now, before, square = floats(kept(plan, lag, row)), floats(kept(plan, lag + 1, row)), 0.0
            for i in range(plan.size):
                filtered = now[i] + rho * before[i]
                phi[i] = metric[i] * filtered
                square += phi[i] * filtered
            add(move, error + rho * earlier, phi, padded)
            energy += square
            if lag == 0 or plan.every_term:
                plan.energy += square
            if lag == 0 and plan.whitening:
                colour[RHO_ENERGY] = plan.forgetting * colour[RHO_ENERGY] + earlier * earlier
                change = earlier * (error + rho * earlier) / max(colour[RHO_ENERGY], 1.0)
                colour[RHO] = min(max(rho - change, -_MOST_COLOUR), _MOST_COLOUR)
            error = earlier
    add(floats(plan.theta), step_size(plan, energy), move, padded)


@part
def weigh(plan, lag, row):
    """Put phi / nu^2 of an earlier sample to work, and return its energy."""
    entry, metric, phi = floats(kept(plan, lag, row)), floats(plan.ceiling), floats(plan.work)
    energy = 0.0
    for i in range(plan.size):
        phi[i] = metric[i] * entry[i] / entry[plan.padded + plan.fields] ** 2
        energy += phi[i] * entry[i]
    return energy


@part
def internal_iteration(plan):
    """One scalar step for each sample of the window, oldest first, each from where the last one ended."""
    for row in range(plan.rows):
        if not plan.every_term:
            plan.energy += weigh(plan, 0, row)
        for lag in range(min(plan.length, int(plan.age)) - 1, -1, -1):
            energy = weigh(plan, lag, row)
            if plan.every_term:
                plan.energy += energy
            add(floats(plan.theta), step_size(plan, energy) * judge(plan, lag, row), floats(plan.work), plan.padded)


@part
def gradient(plan):
    sound = remember(plan)
    plan.energy = max(plan.forgetting * plan.energy, plan.least_energy)
    if plan.rule == INTERNAL_ITERATION:
        internal_iteration(plan)
    else:
        window(plan)
    return sound

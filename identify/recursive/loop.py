# mypy: ignore-errors
"""The one loop behind every recursive identifier. All that depends on the graph is in the kernels it calls.

For each sample: `step` predicts on a spare copy of the state, a gain rule moves theta, `project` turns theta into
admissible parameters, and `step` advances the state with those. A regressor that does not depend on the estimate
is `fixed`, and is computed a block of samples at a time.

numba renews its cache only when this file changes, so touch it after changing the plan or the intrinsics.
"""

import math

import numba
from numba import types

from ...graph.compiler import LANES
from .native import floats, gather, integers, invoke, load, splat, store, times, times_plus, total
from .plan import BASES, FIRST_COLUMN, FUNCTION, INTERNAL_ITERATION, LEAST_SQUARES, MEAN, MOVING, PLAN, READING, WORDS

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
part = numba.njit(**_OPTIONS)
inlined = numba.njit(**_OPTIONS, forceinline=True)

_MOST_LEVERAGE = 1e12
"""A sample that would shrink the covariance by more counts for less, so that rounding leaves it positive."""
_STARTUP_DECAY = 0.99
_MOST_COLOUR = 0.95
_RHO, _RHO_ENERGY, _LAST_READING, _CHANGED, _FILTER, _COLOUR_FIELDS = range(6)


@part
def call(address, sample, count):
    words = integers(address)
    bases = integers(words[BASES])
    for column in range(words[MOVING]):
        words[FIRST_COLUMN + column] = bases[column] + 8 * sample
    words[WORDS] = count
    invoke(words[FUNCTION], address + 8 * WORDS)


@inlined
def dot(left, right, padded):
    products = splat(0.0)
    for group in range(0, padded, LANES):
        products = times_plus(load(left, group), load(right, group), products)
    return total(products)


@inlined
def add(target, factor, source, padded):
    for group in range(0, padded, LANES):
        store(target, group, times_plus(splat(factor), load(source, group), load(target, group)))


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


@inlined
def note_error(plan, row, square):
    """The mean square of a row's errors, in which early samples count for less."""
    power, weight = floats(plan.power), floats(plan.weight)
    weight[row] = plan.forgetting * weight[row] + plan.age
    power[row] += (square - power[row]) * (plan.age / weight[row])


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
            pass
        elif floats(plan.curvature)[row] == 0:
            add(theta, error, gain, padded)
        elif leverage >= 0:
            share = 1 / (leverage * (1 + 1 / _MOST_LEVERAGE) + 1)
            add(theta, error * share, gain, padded)
            shrink(covariance, gain, share, padded)
            note_error(plan, row, error * error * share)
    return sound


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
        colour[_FILTER] = plan.smoothing * colour[_FILTER] + (1 - plan.smoothing) * (0.5 + colour[_CHANGED])
        colour[_CHANGED] = 1.0 if entry[padded + READING] != colour[_LAST_READING] else 0.0
        colour[_LAST_READING], entry[padded + plan.fields] = entry[padded + READING], colour[_FILTER]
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
        rho, error = colour[_RHO], judge(plan, 0, row)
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
                colour[_RHO_ENERGY] = plan.forgetting * colour[_RHO_ENERGY] + earlier * earlier
                change = earlier * (error + rho * earlier) / max(colour[_RHO_ENERGY], 1.0)
                colour[_RHO] = min(max(rho - change, -_MOST_COLOUR), _MOST_COLOUR)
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


@part
def look_ahead(plan, sample):
    """Predict a sample, and leave the state as it was."""
    state, spare = floats(plan.state), floats(plan.spare_state)
    for i in range(plan.state_size):
        spare[i] = state[i]
    call(plan.step, sample, 1)
    for i in range(plan.state_size):
        state[i] = spare[i]
    for group in range(0, plan.padded, LANES):
        store(floats(plan.before), group, load(floats(plan.theta), group))


@part
def carry(plan):
    """Move the state to where it would be, to first order, had theta always had its new value."""
    padded, back = plan.padded, floats(plan.before)
    add(back, -1.0, floats(plan.theta), padded)
    for number in range(plan.carried_count):
        shift = dot(floats(plan.table + 8 * (plan.first_slope + (plan.rows + number) * padded)), back, padded)
        if abs(shift) < math.inf:
            floats(plan.state)[integers(plan.carried)[number]] -= shift


@part
def advance(plan, sample, sound):
    call(plan.project, 0, 1)
    carry(plan)
    call(plan.step, sample, 1)
    if plan.fragile and not sound:
        # A simulation that has diverged never comes back, so it starts again from rest.
        for i in range(plan.state_size):
            floats(plan.state)[i] = 0.0


@part
def publish_levels(plan):
    for row in range(plan.rows):
        slot = integers(plan.level_slots)[row]
        if slot >= 0 and floats(plan.weight)[row] > 0:
            floats(plan.vector)[slot] = math.sqrt(floats(plan.power)[row]) * floats(plan.level_units)[row]


@part
def write_history(plan):
    """Add a row. A full history drops every other one, and from then on takes rows half as often."""
    clock, history, width = integers(plan.clock), floats(plan.history), plan.watched_count
    row = clock[0] // clock[1] - 1
    publish_levels(plan)
    for i in range(width):
        history[row * width + i] = floats(plan.vector)[integers(plan.watched)[i]]
    if row + 1 == plan.history_rows:
        for target in range(plan.history_rows // 2):
            for i in range(width):
                history[target * width + i] = history[(2 * target + 1) * width + i]
        clock[1] *= 2


@part
def keep_recent(plan):
    first, last = integers(plan.clock)[0], plan.capacity - 1
    for column in range(plan.columns):
        source, ring = floats(integers(plan.sources)[column]), floats(plan.recent + 8 * column * plan.capacity)
        for sample in range(max(0, plan.count - plan.capacity), plan.count):
            ring[(first + sample) & last] = source[sample]


def run(plans):
    plan = numba.carray(plans, 1)[0]
    clock = integers(plan.clock)
    if plan.logging:
        keep_recent(plan)
    for first in range(0, plan.count, plan.block):
        count = min(plan.block, plan.count - first)
        if plan.fixed:
            call(plan.step, first, count)
        else:
            look_ahead(plan, first)
        for sample in range(count):
            plan.age += 1
            if plan.rule != LEAST_SQUARES:
                sound = gradient(plan)
            elif plan.padded == LANES:
                # With its size a constant, the commonest case has no inner loops left.
                sound = least_squares(plan, sample, LANES)
            else:
                sound = least_squares(plan, sample, plan.padded)
            if not plan.fixed:
                advance(plan, first, sound)
            if plan.observing:
                call(plan.observer, first + sample, 1)
            if plan.logging:
                clock[0] += 1
                if clock[0] & (clock[1] - 1) == 0:
                    write_history(plan)
    publish_levels(plan)


_SIGNATURE = types.void(types.CPointer(numba.from_dtype(PLAN)))
try:
    entry = numba.cfunc(_SIGNATURE, cache=True, error_model="numpy")(run)
except (RuntimeError, OSError):
    # There is nowhere to write the cache.
    entry = numba.cfunc(_SIGNATURE, error_model="numpy")(run)

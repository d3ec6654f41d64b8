# mypy: ignore-errors
"""What the parts of the loop have in common."""

import numba

from ....graph.compiler import LANES
from ..plan import BASES, FIRST_COLUMN, FUNCTION, MOVING, WORDS
from .native import floats, integers, invoke, load, splat, store, times_plus, total

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
part = numba.njit(**_OPTIONS)
inlined = numba.njit(**_OPTIONS, forceinline=True)


@part
def call(address, sample, count):
    """Run the kernel of a `Call` on `count` samples from this one."""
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
def note_error(plan, row, square):
    """The mean square of a row's errors, in which early samples count for less."""
    power, weight = floats(plan.power), floats(plan.weight)
    weight[row] = plan.forgetting * weight[row] + plan.age
    power[row] += (square - power[row]) * (plan.age / weight[row])

# mypy: ignore-errors
"""The way through the samples, and the entry to it from Python."""

import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types

from ....graph.compiler import LANES
from ..plan import LEAST_SQUARES, PLAN
from .gradient import gradient
from .least_squares import least_squares
from .logbook import keep_recent, publish_levels, write_history
from .native import floats, integers, load, store
from .shared import add, call, dot, inlined, part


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


@inlined
def run(plan):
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


@cache
def compiled() -> Any:
    """`run` as a C function of the address of a plan, cached on disk. Its code lives as long as the object does."""
    here = Path(__file__).parent
    sources = b"".join(path.read_bytes() for path in (here.parent / "plan.py", *sorted(here.glob("*.py"))))
    digest = int.from_bytes(hashlib.sha256(sources).digest()[:7]) + 1

    def entry(plans):
        # numba's cache watches this file and this closure alone, so the digest makes it follow the others too.
        if digest:
            run(numba.carray(plans, 1)[0])

    signature = types.void(types.CPointer(numba.from_dtype(PLAN)))
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(entry)
    except (RuntimeError, OSError):  # There is nowhere to write the cache.
        return numba.cfunc(signature, error_model="numpy")(entry)

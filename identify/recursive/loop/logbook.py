# mypy: ignore-errors
"""What the loop writes down: the noise levels, and the `Log` of recent samples and of estimates."""

import math

from .native import floats, integers
from .shared import part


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

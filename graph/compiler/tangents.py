"""Forward differentiation through time, with one SIMD lane for each direction."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ...blocks.parameters import Value
from .derivatives import ZERO, Tangent, combined, moving_operands, tangent_of
from .expression import LANES, Expr, ordered
from .program import Program


@dataclass
class Tangents:
    """What differentiating a program adds to it."""

    states: list[Expr]
    updates: list[Value]
    seeds: list[tuple[Expr, int]]
    """The state and lane of each tangent that starts at 1."""
    groups: list[list[Value]]
    """For each group of lanes, the wide derivative of each of `program.differentiated()`."""


def differentiate(program: Program) -> Tangents:
    """Each group of lanes gets tangents only for the values that it reaches, so sparse graphs stay cheap."""
    result = Tangents([], [], [], [])
    wanted = program.differentiated()
    if not program.lanes:
        return result

    def sources(node: Expr) -> list[Expr]:
        found = [program.updates[node.index]] if node.op == "state" else moving_operands(node)
        return [value for value in found if type(value) is Expr]

    needed = _closure([value for value in wanted if type(value) is Expr], sources)
    readers = defaultdict(list)
    for node in needed:
        for source in sources(node):
            readers[source].append(node)
    position = {node: number for number, node in enumerate(ordered(chain(wanted, program.updates)))}

    for first in range(0, len(program.lanes), LANES):
        group = program.lanes[first : first + LANES]
        lane_of = {symbol: lane for lane, symbols in enumerate(group) for symbol in symbols if symbol in needed}
        reached = _closure(lane_of, readers.__getitem__)
        states = sorted((node for node in reached if node.op == "state"), key=lambda node: node.index)
        tangents: dict[Any, Tangent] = {}
        for state in states:
            result.states.append(Expr("state", index=len(program.states) + len(result.states), wide=True))
            tangents[state] = (1.0, result.states[-1])
            if state in lane_of:
                result.seeds.append((result.states[-1], lane_of[state]))
        for node in sorted(reached.difference(states), key=position.__getitem__):
            unit = node.op == "param"
            tangents[node] = (1.0, Expr("unit", (), lane_of[node], True)) if unit else tangent_of(node, tangents)
        result.updates += [combined(tangents.get(program.updates[state.index], ZERO)) for state in states]
        result.groups.append([combined(tangents.get(value, ZERO)) for value in wanted])
    return result


def _closure(start: Iterable[Expr], neighbours: Callable[[Expr], list[Expr]]) -> set[Expr]:
    found = set(start)
    pending = list(found)
    while pending:
        fresh = set(neighbours(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found

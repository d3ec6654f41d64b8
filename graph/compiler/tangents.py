"""Forward differentiation through time, with one SIMD lane for each direction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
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


class Dependence:
    """The values that some ends are computed from, at this sample or earlier, through the chosen operands."""

    def __init__(self, updates: Sequence[Value], ends: Iterable[Value], operands: Callable[[Expr], Any]) -> None:
        def sources(node: Expr) -> list[Expr]:
            found = [updates[node.index]] if node.op == "state" else operands(node)
            return [value for value in found if type(value) is Expr]

        self.needed = _closure([value for value in ends if type(value) is Expr], sources)
        self._readers = defaultdict(list)
        for node in self.needed:
            for source in sources(node):
                self._readers[source].append(node)

    def reached_by(self, symbols: Iterable[Expr]) -> set[Expr]:
        """Those of them that depend on these symbols."""
        return _closure(symbols, self._readers.__getitem__)


def differentiate(program: Program) -> Tangents:
    """Each group of lanes gets tangents only for the values that it reaches, so sparse graphs stay cheap."""
    result = Tangents([], [], [], [])
    wanted = program.differentiated()
    if not program.lanes:
        return result

    dependence = Dependence(program.updates, wanted, moving_operands)
    position = {node: number for number, node in enumerate(ordered(chain(wanted, program.updates)))}

    for first in range(0, len(program.lanes), LANES):
        group = program.lanes[first : first + LANES]
        lane_of = {
            symbol: lane for lane, symbols in enumerate(group) for symbol in symbols if symbol in dependence.needed
        }
        reached = dependence.reached_by(lane_of)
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

"""Give each strand a lane. Strands share one only if they share no stretch of the column order."""

from collections.abc import Sequence
from math import ceil, inf

import networkx as nx

from .schematic import Schematic
from .strands import LEFT, Column, Strand

ABOVE, BELOW = -1, 1

# In units of one crossing of two wires.
_WRONG_SIDE_COST = 0.7
_NEW_LANE_COST = 0.3
_DISTANCE_COST = 0.05


def assign_lanes(schematic: Schematic, strands: Sequence[Strand], order: Sequence[Column]) -> dict[Strand, int]:
    """Lanes numbered from the top. Short strands choose first, so they end up nearest their anchors."""
    lanes = _Lanes(schematic, strands, order)
    waits = nx.DiGraph([(lanes.home[anchor], strand) for strand in strands for anchor in strand.anchors])
    waits.add_nodes_from(strands)
    waits.remove_node(strands[0])

    def length(strand: Strand) -> float:
        first, last = lanes.span[strand]
        return last - first if strand.anchors else inf

    for strand in nx.lexicographical_topological_sort(waits, key=length):
        lanes.place(strand)
    return lanes.lane


def _sides(schematic: Schematic, strands: Sequence[Strand]) -> dict[Strand, int]:
    """Feedback and further outputs go below and the rest above, unless a second source would crowd it."""
    side = {s: BELOW if not s.ends or (s.direction == LEFT and s.feed is not None) else ABOVE for s in strands}
    for strand in strands:
        if strand.feed is None and strand.ends and not any(schematic.nodes[n].noise for n in strand.nodes):
            rivals = [s for s in strands if s is not strand and strand.anchors[0] in s.anchors]
            if {side[rival] for rival in rivals} == {ABOVE}:
                side[strand] = BELOW
    return side


class _Lanes:
    def __init__(self, schematic: Schematic, strands: Sequence[Strand], order: Sequence[Column]) -> None:
        self.main = strands[0]
        self.lane = {self.main: 0}
        self.side = _sides(schematic, strands)
        self.home = {column: strand for strand in strands for column in strand.own}
        place = {column: index for index, column in enumerate(order)}
        self.joints = {s: [(place[anchor], self.home[anchor]) for anchor in s.anchors] for s in strands}
        places = {strand: [place[column] for column in strand.own + strand.anchors] for strand in strands}
        self.span = {strand: (min(found), max(found)) for strand, found in places.items()}

    def place(self, strand: Strand) -> None:
        """Put a strand on the best lane, where a level half way between two lanes opens a new one."""
        level = min(self._costs(strand))[1] if strand.anchors else max(self.lane.values()) + 0.5
        if level % 1:
            self.lane = {other: lane + (lane > level) for other, lane in self.lane.items()}
        self.lane[strand] = ceil(level)

    def _costs(self, strand: Strand) -> list[tuple[float, float]]:
        first, last = self.span[strand]
        hosts = [self.lane[host] for _, host in self.joints[strand]]
        # Each crossing is of a vertical wire with one end, or of a lane with one host, on either side.
        verticals = [
            (lane, self.lane[host])
            for other, lane in self.lane.items()
            for place, host in self.joints[other]
            if first < place < last
        ]
        horizontals = [
            (lane, self.lane[host])
            for place, host in self.joints[strand]
            for other, lane in self.lane.items()
            if self.span[other][0] < place < self.span[other][1]
        ]

        def cost(level: float) -> float:
            crossings = sum((a - level) * (b - level) < 0 for a, b in verticals)
            crossings += sum((level - lane) * (host - lane) < 0 for lane, host in horizontals)
            return (
                crossings
                + _WRONG_SIDE_COST * ((level - hosts[-1]) * self.side[strand] < 0)
                + _NEW_LANE_COST * bool(level % 1)
                + _DISTANCE_COST * sum(abs(level - host) for host in hosts)
            )

        return [(cost(level), level) for level in self._levels(strand)]

    def _levels(self, strand: Strand) -> list[float]:
        """The levels with room. Off the main path, only those on the right side and outside shorter loops."""
        first, last = self.span[strand]
        taken = {lane for s, lane in self.lane.items() if self.span[s][0] <= last and first <= self.span[s][1]}
        taken.add(self.lane[self.main])
        levels = [half / 2 for half in range(-1, 2 * max(self.lane.values()) + 2) if half / 2 not in taken]
        if not self._returns_to_main(strand):
            return levels
        side = self.side[strand]
        enclosed = [
            lane
            for other, lane in self.lane.items()
            if self._returns_to_main(other) and first <= self.span[other][0] and self.span[other][1] <= last
        ]
        outermost = max(side * lane for lane in [self.lane[self.main], *enclosed])
        return [level for level in levels if side * level > outermost]

    def _returns_to_main(self, strand: Strand) -> bool:
        return bool(strand.ends) and all(host is self.main for _, host in self.joints[strand])

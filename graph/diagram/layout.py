"""Turn a schematic into a scene.

Columns stand in one order from left to right, and each claims a width on every lane that it or its vertical
wires touch. Claims on a lane never overlap, and a lane's horizontal wires belong to strands that never
overlap. So no wire can meet a box or a label, or run along another signal, whatever the graph.
"""

from collections.abc import Iterator
from itertools import pairwise

from .lanes import assign_lanes
from .scene import Dot, Point, Rect, Scene, Wire, branch_dots
from .schematic import Edge, Schematic
from .spacing import column_order, spread
from .strands import LEFT, RIGHT, Column, Strand, strands_of
from .symbols import DOWN, UP, Symbol, node_symbol, perched_symbol, tail_symbol

_COLUMN_GAP = 11.0
_LANE_GAP = 12.0
_WIRE_ROOM = Rect(-2, -2, 2, 2)
_SHORTEST_ARROW = 5.0  # beyond the gap between columns


def lay_out(schematic: Schematic) -> Scene:
    """The diagram, with its main path along y = 0."""
    return _Layout(schematic).scene() if schematic.nodes else Scene()


class _Layout:
    def __init__(self, schematic: Schematic) -> None:
        self.schematic = schematic
        self.strands = strands_of(schematic)
        self.order = column_order(schematic, self.strands)
        self.lane = assign_lanes(schematic, self.strands, self.order)
        self.lanes = range(max(self.lane.values()) + 1)
        self.home = {column: strand for strand in self.strands for column in strand.own}
        self.branches: dict[str | None, list[Strand]] = {}
        self.arrivals: dict[str, list[tuple[Strand, Edge]]] = {name: [] for name in schematic.nodes}
        for strand in self.strands:
            self.branches.setdefault(strand.feed, []).append(strand)
            for edge in strand.ends:
                self.arrivals[edge.target].append((strand, edge))
        self.perched = {strand for strand in self.strands if self._can_perch(strand)}
        self.symbols = {column: self._symbol(column) for column in self.home if column.kind != "riser"}
        self.x = self._abscissas()
        self.y, self.top, self.bottom = self._ordinates()

    def _side(self, strand: Strand, name: str) -> int:
        return UP if self.lane[strand] < self.lane[self.home[Column("node", name)]] else DOWN

    def _can_perch(self, strand: Strand) -> bool:
        """Whether a strand is a lone source, and the only arrival on its side of the block that it feeds."""
        if len(strand.own) != 1 or len(strand.ends) != 1 or strand.last_signal in self.schematic.inlets:
            return False
        node, target = self.schematic.nodes[strand.nodes[0]], strand.ends[0].target
        sides = [self._side(other, target) for other, _ in self.arrivals[target]]
        return not node.inputs and len(node.outputs) == 1 and sides.count(self._side(strand, target)) == 1

    def _symbol(self, column: Column) -> Symbol:
        strand = self.home[column]
        if column.kind == "tail":
            port, *others = self.schematic.nodes[strand.nodes[-1]].outputs
            return tail_symbol(column.name, None if others else port.text)
        node = self.schematic.nodes[column.name]
        if strand in self.perched:
            return perched_symbol(node, self._side(strand, strand.ends[0].target))
        entries: dict[int, list[Edge]] = {UP: [], DOWN: []}

        def nesting(arrival: tuple[Strand, Edge]) -> tuple[int, int]:
            way = arrival[0].direction
            return way == LEFT, way * abs(self.lane[arrival[0]] - self.lane[strand])

        for other, edge in sorted(self.arrivals[node.name], key=nesting):
            entries[self._side(other, node.name)].append(edge)
        unlabelled = None if strand.ends or len(node.outputs) > 1 else strand.last_signal
        rows = self._output_rows(strand, node.name)
        return node_symbol(node, strand.direction, strand.inline.get(node.name), entries, rows, unlabelled)

    def _output_rows(self, strand: Strand, name: str) -> dict[str, int]:
        """Further outputs leave on the side that they are bound for, the first to turn being outermost."""
        rows = {strand.through[strand.nodes.index(name)]: 0}
        others = [port.signal for port in self.schematic.nodes[name].outputs if port.signal not in rows]
        for signal in reversed(others):
            highest, lowest = max(rows.values()), min(rows.values())
            sides = [self._side(branch, name) for branch in self.branches.get(signal, [])]
            upwards = sum(sides) > 0 if sides else highest < -lowest
            rows[signal] = highest + 1 if upwards else lowest - 1
        return rows

    def _claims(self, column: Column) -> Iterator[tuple[int, Rect]]:
        """The room that a column needs on each lane, measured from its own position and the lane's."""
        strand = self.home[column]
        lane = self.lane[strand]

        def wire(to: list[int], x: float = 0.0) -> Iterator[tuple[int, Rect]]:
            return ((i, _WIRE_ROOM.moved(x, 0)) for i in range(min(lane, *to), max(lane, *to) + 1))

        if column.kind == "riser":
            out = [self.lanes[-1]] if column.name in self.schematic.taps else []
            yield from wire([self.lane[branch] for branch in self.branches.get(column.name, [])] + out)
            return
        symbol = self.symbols[column]
        yield lane, symbol.room
        if column.kind == "tail":
            return
        if inline := strand.inline.get(column.name):
            yield (lane, _WIRE_ROOM.moved(symbol.inputs[inline.port][0] - strand.direction * _SHORTEST_ARROW, 0))
        if any(signal in self.schematic.inlets for signal in symbol.outputs):
            yield from wire([0])
        for other, edge in self.arrivals[column.name]:
            x = symbol.inputs[edge.port][0]
            yield from wire([self.lane[other]], x)
            if other in self.perched:
                yield self.lane[other], self.symbols[other.own[0]].room.moved(x, 0)

    def _abscissas(self) -> dict[Column, float]:
        order = [column for column in self.order if self.home[column] not in self.perched]
        rows: list[dict[Column, list[float]]] = [{} for _ in self.lanes]
        for column in order:
            for lane, room in self._claims(column):
                rows[lane].setdefault(column, []).extend((room.left, room.right))
        gaps = [(a, b, max(row[a]) + _COLUMN_GAP - min(row[b])) for row in rows for a, b in pairwise(row)]
        x = spread(order, gaps, self.strands)
        for strand in self.perched:
            target = Column("node", strand.ends[0].target)
            x[strand.own[0]] = x[target] + self.symbols[target].inputs[strand.ends[0].port][0]
        return x

    def _ordinates(self) -> tuple[list[float], float, float]:
        """The height of each lane, and those at which wires come in at the top and leave at the bottom."""
        rooms = [[_WIRE_ROOM] for _ in self.lanes]
        for column, symbol in self.symbols.items():
            rooms[self.lane[self.home[column]]].append(symbol.room)
        heights, floor = [], 0.0
        for row in rooms:
            heights.append(floor - _LANE_GAP - max(room.top for room in row))
            floor = heights[-1] + min(room.bottom for room in row)
        main = heights[self.lane[self.strands[0]]]
        return [height - main for height in heights], -main, floor - _LANE_GAP - main

    def _at(self, column: Column, offset: Point = (0.0, 0.0)) -> Point:
        return self.x[column] + offset[0], self.y[self.lane[self.home[column]]] + offset[1]

    def _output(self, signal: str) -> Point:
        column = Column("node", self.schematic.source[signal])
        return self._at(column, self.symbols[column].outputs[signal])

    def _input(self, edge: Edge) -> Point:
        column = Column("node", edge.target)
        return self._at(column, self.symbols[column].inputs[edge.port])

    def scene(self) -> Scene:
        scene = Scene()
        for column, symbol in self.symbols.items():
            scene.add(symbol.scene, *self._at(column))
        for strand in self.strands:
            scene.wires += [*self._strand_wires(strand), *self._stubs(strand)]
        scene.wires += [wire for column in self.order if column.kind == "riser" for wire in self._riser(column)]
        for signal in self.schematic.inlets:
            x, y = self._output(signal)
            scene.wires.append(Wire(signal, (x, self.top), (x, y), ink="accent"))
        taps = [Dot(s, (self.x[Column("riser", s)], self._output(s)[1]), True) for s in self.schematic.taps]
        scene.dots = [dot for dot in branch_dots(scene.wires) if all(dot.at != tap.at for tap in taps)] + taps
        return scene

    def _strand_wires(self, strand: Strand) -> Iterator[Wire]:
        y = self.y[self.lane[strand]]

        def start(signal: str, branches_off: bool) -> Point:
            return (self.x[Column("riser", signal)], y) if branches_off else self._output(signal)

        for name, edge in strand.inline.items():
            yield Wire(edge.signal, start(edge.signal, name == strand.nodes[0]), self._input(edge), arrow=True)
        signal = strand.last_signal
        origin = start(signal, not strand.nodes)
        targets = [self._input(edge) for edge in strand.ends]
        if not targets:
            yield Wire(signal, origin, self._at(strand.own[-1]), arrow=True)
        elif strand in self.perched:
            yield Wire(signal, origin, targets[0], arrow=True)
        else:
            furthest = max(targets) if strand.direction == RIGHT else min(targets)
            yield Wire(signal, origin, (furthest[0], y))
            yield from (Wire(signal, (target[0], y), target, arrow=True) for target in targets)

    def _stubs(self, strand: Strand) -> Iterator[Wire]:
        """The outputs that do not carry on along the lane: each runs to its riser, or ends in an arrow."""
        for name, through in zip(strand.nodes, strand.through, strict=True):
            column = Column("node", name)
            symbol = self.symbols[column]
            for signal in (signal for signal in symbol.outputs if signal != through):
                start, riser = self._output(signal), Column("riser", signal)
                reach = symbol.room.right if strand.direction == RIGHT else symbol.room.left
                tip = self.x[column] + reach + strand.direction * _SHORTEST_ARROW
                yield Wire(signal, start, (self.x.get(riser, tip), start[1]), arrow=riser not in self.x)

    def _riser(self, column: Column) -> Iterator[Wire]:
        signal, x = column.name, self.x[column]
        heights = [self._output(signal)[1], *(self.y[self.lane[s]] for s in self.branches.get(signal, []))]
        for y in (max(heights), min(heights)):
            if y != heights[0]:
                yield Wire(signal, (x, heights[0]), (x, y))
        if signal in self.schematic.taps:
            yield Wire(signal, (x, min(heights)), (x, self.bottom), ink="accent")

"""Cut a schematic into strands: straight runs of blocks and wire, each of which lies on one lane.

Everything that takes up width is a column: a node, the riser where a signal branches up or down, or the
arrow at an open end. A strand starts at the riser of an earlier strand and ends by turning into the top or
bottom of earlier nodes. Its direction is chosen so that the columns can always be put in one order.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

import networkx as nx

from .paths import next_path
from .schematic import Edge, Schematic

RIGHT, LEFT = 1, -1


class Column(NamedTuple):
    kind: Literal["node", "riser", "tail"]
    name: str


@dataclass(eq=False)
class Strand:
    nodes: list[str]
    through: list[str]  # the signal that carries on along the lane from each node
    inline: dict[str, Edge]  # the edge that enters each node along the lane
    feed: str | None  # the signal that the strand branches off
    ends: list[Edge]
    direction: int = RIGHT
    own: list[Column] = field(default_factory=list)  # in the direction of flow

    @property
    def last_signal(self) -> str:
        return self.through[-1] if self.through else self.ends[0].signal

    @property
    def anchors(self) -> list[Column]:
        """The columns of other strands to which this one is joined by vertical wires."""
        return self._head + [Column("node", edge.target) for edge in self.ends]

    @property
    def _head(self) -> list[Column]:
        return [] if self.feed is None else [Column("riser", self.feed)]

    def neighbours(self) -> list[tuple[Column, Column]]:
        """The pairs of columns that must stand left and right of each other."""
        run = self._head + self.own
        pairs = [*pairwise(run), *((run[-1], Column("node", edge.target)) for edge in self.ends)]
        return pairs if self.direction == RIGHT else [(b, a) for a, b in pairs]


def strands_of(schematic: Schematic) -> list[Strand]:
    """The main path, then the other strands, each after those to which it is anchored."""
    cutter = _Cutter(schematic)
    while len(cutter.home) < len(schematic.nodes):
        cutter.add_path(next_path(schematic, cutter.home))
    drawn = {edge for strand in cutter.strands for edge in (*strand.inline.values(), *strand.ends)}
    for edge in schematic.edges:
        if edge not in drawn:
            cutter.add_wire(edge)
    branching = {strand.feed for strand in cutter.strands} | set(schematic.taps)
    for strand in cutter.strands:
        strand.own = [column for column in strand.own if column.kind != "riser" or column.name in branching]
    return cutter.strands


class _Cutter:
    def __init__(self, schematic: Schematic) -> None:
        self.schematic = schematic
        self.strands: list[Strand] = []
        self.home: dict[str, Strand] = {}
        self.left_of = nx.DiGraph()

    def add_path(self, path: list[str]) -> None:
        entering, leaving = self.schematic.entering, self.schematic.leaving
        links = [self._plainest([e for e in entering[b] if e.source == a])[0] for a, b in pairwise(path)]
        feeds = self._plainest([edge for edge in entering[path[0]] if edge.source in self.home])
        ends = [edge for edge in leaving[path[-1]] if edge.target in self.home][:1]
        strand = Strand(
            nodes=path,
            through=[edge.signal for edge in links] + [ends[0].signal if ends else self._open_output(path[-1])],
            inline={edge.target: edge for edge in feeds + links},
            feed=feeds[0].signal if feeds else None,
            ends=ends,
        )
        for name, through in zip(path, strand.through, strict=True):
            others = [port.signal for port in self.schematic.nodes[name].outputs if port.signal != through]
            strand.own += [Column("node", name), *(Column("riser", signal) for signal in [*others, through])]
        if not ends:
            strand.own.append(Column("tail", strand.last_signal))
        self._add(strand)

    def add_wire(self, edge: Edge) -> None:
        """Draw an edge between placed nodes, by extending a strand that carries its signal if one can."""
        direction = self._direction(edge.signal, edge.target)
        for index, strand in enumerate(self.strands):
            if (
                strand.ends
                and (strand.last_signal, strand.direction) == (edge.signal, direction)
                and self.strands.index(self.home[edge.target]) < index
                and all(end.target != edge.target for end in strand.ends)
            ):
                strand.ends.append(edge)
                self.left_of.add_edges_from(strand.neighbours())
                return
        self._add(Strand(nodes=[], through=[], inline={}, feed=edge.signal, ends=[edge]))

    def _add(self, strand: Strand) -> None:
        if strand.ends:
            strand.direction = self._direction(strand.feed, strand.ends[0].target)
        self.left_of.add_edges_from(strand.neighbours())
        self.strands.append(strand)
        self.home |= dict.fromkeys(strand.nodes, strand)

    def _direction(self, signal: str | None, target: str) -> int:
        if signal is None:
            return self.home[target].direction
        riser, node = Column("riser", signal), Column("node", target)
        if nx.has_path(self.left_of, node, riser):
            return LEFT
        if nx.has_path(self.left_of, riser, node):
            return RIGHT
        return min(self.home[self.schematic.source[signal]].direction, self.home[target].direction)

    def _plainest(self, edges: list[Edge]) -> list[Edge]:
        """The first edge that is not subtracted, or else the first; none from none."""
        return sorted(edges, key=lambda edge: self.schematic.port(edge).subtracts)[:1]

    def _open_output(self, name: str) -> str:
        used = {edge.signal for edge in self.schematic.leaving[name]}
        return min((port.signal for port in self.schematic.nodes[name].outputs), key=used.__contains__)

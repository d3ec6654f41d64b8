"""Horizontal positions from least distances between pairs of columns."""

from collections.abc import Iterable, Mapping, Sequence

import networkx as nx

from .schematic import Schematic
from .strands import RIGHT, Column, Strand

_TYPICAL_WIRE = 20.0


def spread(
    order: Sequence[Column], gaps: Iterable[tuple[Column, Column, float]], strands: Sequence[Strand]
) -> dict[Column, float]:
    """Positions with x[b] - x[a] >= gap for each (a, b, gap), where a comes before b in `order`.

    Columns are packed to the left, and then those with room to spare slide right: all the way to shorten a
    loose end, or half way to stand in the middle of a loop. The mean of two solutions is a solution.
    """
    after: dict[Column, list[tuple[Column, float]]] = {column: [] for column in order}
    for a, b, gap in gaps:
        after[a].append((b, gap))
    packed = dict.fromkeys(order, 0.0)
    for a in order:
        for b, gap in after[a]:
            packed[b] = max(packed[b], packed[a] + gap)

    def slid(moving: set[Column]) -> Mapping[Column, float]:
        x = dict(packed)
        for a in reversed(order):
            if a in moving:
                x[a] = min((x[b] - gap for b, gap in after[a]), default=x[a])
        return x

    loose, between = _sliding(strands)
    near, far = slid(loose), slid(loose | between)
    return {column: (near[column] + far[column]) / 2 for column in order}


def _sliding(strands: Sequence[Strand]) -> tuple[set[Column], set[Column]]:
    """The columns that are held only from the right, and those held from both sides."""
    held = {anchor for strand in strands for anchor in strand.anchors}
    loose: set[Column] = set()
    between: set[Column] = set()
    for strand in strands:
        if strand.feed is None and strand.ends and strand.direction == RIGHT:
            loose.update(strand.own)
            continue
        fixed = [strand.feed is not None, *(column in held for column in strand.own), bool(strand.ends)]
        run, fixed = strand.own[:: strand.direction], fixed[:: strand.direction]
        for index, column in enumerate(run, start=1):
            if not fixed[index] and any(fixed[index:]):
                (between if any(fixed[:index]) else loose).add(column)
    return loose, between


def column_order(schematic: Schematic, strands: Sequence[Strand]) -> list[Column]:
    """All columns from left to right, by where they would stand if no lane were in another's way."""

    def reach(column: Column) -> float:
        width = schematic.nodes[column.name].width if column.kind == "node" else 0.0
        return (width + _TYPICAL_WIRE) / 2

    pairs = [pair for strand in strands for pair in strand.neighbours()]
    order = list(nx.topological_sort(nx.DiGraph(pairs)))
    x = spread(order, [(a, b, reach(a) + reach(b)) for a, b in pairs], strands)
    return sorted(order, key=x.__getitem__)

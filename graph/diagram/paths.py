"""Which blocks belong on one row: the forward path first, then the longest of what is left."""

from collections.abc import Container, Mapping
from math import inf

import networkx as nx

from .schematic import Schematic

_MOST_TRIED = 6
_REJOINING_BONUS = 1000.0


def next_path(schematic: Schematic, placed: Container[str]) -> list[str]:
    """The best run of connected nodes among those not yet placed."""
    free = nx.DiGraph()
    free.add_nodes_from(name for name in schematic.nodes if name not in placed)
    free.add_edges_from((e.source, e.target) for e in schematic.edges if e.source in free and e.target in free)
    parts = nx.strongly_connected_components(free)
    loop = {name: index for index, part in enumerate(parts) if len(part) > 1 for name in part}
    searches = (
        _Search(schematic, free, loop, start, entry)
        for start in _starts(schematic, free)[:_MOST_TRIED]
        for entry in _entries(free, loop, start)[:_MOST_TRIED]
    )
    return max((search.best() for search in searches), key=lambda found: found[0])[1]


def _entries(free: nx.DiGraph, loop: Mapping[str, int], start: str) -> list[str]:
    """The places where loops can be entered. Which of them comes first decides what counts as feedback."""
    edges = nx.edge_dfs(free, start)
    return list(dict.fromkeys(b for a, b in edges if b in loop and loop.get(a) != loop[b])) or [start]


def _starts(schematic: Schematic, free: nx.DiGraph) -> list[str]:
    sources = [name for name in free if not schematic.entering[name]]
    inputs = [name for name in sources if schematic.nodes[name].shape == "terminal"]
    if len(free) == len(schematic.nodes):
        driving = [name for name in inputs if schematic.leaving[name]]
        return driving or sources or sorted(free, key=lambda name: schematic.nodes[name].shape != "circle")
    fed = [name for name in free if any(edge.source not in free for edge in schematic.entering[name])]
    return sorted(fed + sources, key=free.in_degree) or list(free)


class _Search:
    """The longest paths from one start, once the edges that close loops are set aside."""

    def __init__(self, schematic: Schematic, free: nx.DiGraph, loop: Mapping[str, int], start: str, entry: str) -> None:
        self.schematic, self.free, self.start = schematic, free, start
        finished = dict.fromkeys(name for root in (entry, start) for name in nx.dfs_postorder_nodes(free, root))
        self.rank = {name: index for index, name in enumerate(reversed(finished))}
        self.length = {start: 1.0 if schematic.entering[start] else 1.25}
        self.before: dict[str, str] = {}
        for name in self.rank:
            for edge in schematic.leaving[name]:
                if self.rank.get(edge.target, -1) <= self.rank[name]:
                    continue
                # A loop outweighs the feedforward round it, and a minus sign in a loop suggests feedback.
                length = self.length[name] + (3 if edge.target in loop else 1)
                length -= schematic.port(edge).subtracts * (6 if name in loop else 0.5)
                if length > self.length.get(edge.target, -inf):
                    self.length[edge.target], self.before[edge.target] = length, name

    def best(self) -> tuple[float, list[str]]:
        leaving, nodes = self.schematic.leaving, self.schematic.nodes
        exits = [name for name in self.rank if any(edge.target not in self.free for edge in leaving[name])]
        if exits and self.schematic.entering[self.start]:
            end = max(exits, key=self.length.__getitem__)
            return self.length[end] + _REJOINING_BONUS, self._path(end)
        ends = [name for name in nodes if name in self.rank and (nodes[name].result or not leaving[name])]
        ends += exits
        end = max(ends, key=self.length.__getitem__, default=self.start)
        if not exits and not any(nodes[name].result for name in ends):
            loop = self._outer_loop()
            # A dead end that leaves the loop early is a monitor, not the plant's output.
            if not ends or 2 * len(set(loop) & set(self._path(end))) <= len(loop):
                end = max([end, *loop[-1:]], key=self.length.__getitem__)
        return self.length[end] + 0.5 * (not leaving[end]), self._path(end)

    def _outer_loop(self) -> list[str]:
        """The path to the end of the outermost loop, less the blocks that look like its feedback."""
        closing = [(a, b) for a in self.rank for b in self.free[a] if self.rank[b] <= self.rank[a]]
        if not closing:
            return []
        last, first = min(closing, key=lambda edge: (self.rank[edge[1]], -self.length[edge[0]]))
        path = self._path(last)
        while len(path) > 2 and first not in path[-2:] and self.schematic.nodes[path[-1]].minor:
            path.pop()
        return path

    def _path(self, end: str) -> list[str]:
        path = [end]
        while path[-1] != self.start:
            path.append(self.before[path[-1]])
        return path[::-1]

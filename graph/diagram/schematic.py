"""What the layout is told: nodes with sizes and ports, joined by the names of signals."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .scene import Ink, Scene, Text


@dataclass(frozen=True)
class Port:
    """An input with its sign or name, or an output with its signal's label."""

    signal: str
    text: Text | None = None
    subtracts: bool = False


@dataclass(frozen=True)
class Node:
    """A block to be placed. A terminal is the bare start of a wire.

    The last three fields only steer the choice of the main path and of sides.
    """

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    shape: Literal["box", "circle", "terminal"] = "box"
    width: float = 0.0
    height: float = 0.0
    contents: Scene = field(default_factory=Scene)  # centred on the origin
    summary: tuple[str, ...] = ()  # the contents as plain lines
    ink: Ink = "plain"
    noise: bool = False
    result: bool = False  # likely to be what the plant puts out
    minor: bool = False  # at the end of a loop, more likely its feedback than its plant


class Edge(NamedTuple):
    signal: str
    source: str
    target: str
    port: int


def tap_at(inlet: str) -> str:
    """The tap that feeds an input of an auxiliary model, whose key may add a note in brackets."""
    return inlet.partition("[")[0]


class Schematic:
    """Nodes and the edges between them.

    The signals in `taps` are also led out at the bottom, and those in `inlets` come in from the top.
    """

    def __init__(self, nodes: Iterable[Node], taps: Iterable[str] = (), inlets: Iterable[str] = ()) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.taps = tuple(taps)
        self.inlets = tuple(inlets)
        self.source = {port.signal: node.name for node in self.nodes.values() for port in node.outputs}
        self.edges = [
            Edge(port.signal, self.source[port.signal], node.name, index)
            for node in self.nodes.values()
            for index, port in enumerate(node.inputs)
        ]
        self.leaving: dict[str, list[Edge]] = {name: [] for name in self.nodes}
        self.entering: dict[str, list[Edge]] = {name: [] for name in self.nodes}
        for edge in self.edges:
            self.leaving[edge.source].append(edge)
            self.entering[edge.target].append(edge)

    def port(self, edge: Edge) -> Port:
        return self.nodes[edge.target].inputs[edge.port]

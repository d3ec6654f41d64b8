"""Where each block with unknowns sits in the graph, and what its output's size can be judged by."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx

from ...blocks import Block, Free, Saturation, Sum
from ...graph import SignalGraph
from ...graph.wiring import signal_names
from ..criterion import flow_order
from ..gauge import gain_entries, powers, readers
from ..taps import Sensor


@dataclass(frozen=True)
class Place:
    """Where a block with unknowns sits in the graph."""

    key: str
    slots: Mapping[str, int]
    """Of its unknown entries."""
    gains: list[int]
    """The slots that scale its output, if it has such."""
    sensor: Sensor
    feeds_back: bool
    """Whether its output reaches the sensors only by going back round a loop."""
    yardstick: str | float
    """A signal whose size its output should match, or that size."""
    port: int
    """The first of its outputs that is read."""
    tapped: Mapping[int, Sensor]
    """The outputs that reach a sensor through sums and limits alone."""


def places_of(graph: SignalGraph, sensors: tuple[Sensor, ...]) -> list[Place]:
    """In the order of the signal flow."""
    return graph.derived(("places", sensors), lambda: _places(graph, sensors))


def _places(graph: SignalGraph, sensors: tuple[Sensor, ...]) -> list[Place]:
    wiring, order = graph.wiring, flow_order(graph)
    rank = {name: order.index(key) for name, key in wiring.producers.items()}
    forward = nx.DiGraph((a, b) for a, b in wiring.network.edges if rank[a] < rank[b])
    forward.add_nodes_from(rank)
    direct = {x for sensor in sensors for x in (sensor.reading, *nx.ancestors(forward, sensor.reading))}
    by_reading, reading = {sensor.reading: sensor for sensor in sensors}, readers(graph)
    places = []
    for key in order:
        block = wiring.blocks[key]
        slots = {
            x: graph.layout.slots[f"{key}.{x}"] for x, value in block.parameters().items() if isinstance(value, Free)
        }
        if slots:
            outputs = signal_names(key, block)
            onward = [signal for layer in nx.bfs_layers(wiring.network, outputs) for signal in layer]
            sensor = next(by_reading[signal] for signal in onward if signal in by_reading)
            proportional = not block.source and set((powers(block, 1.0, 2.0) or {}).values()) == {1.0}
            gains = [slots[entry] for entry in gain_entries(block)] if proportional else []
            yardstick = _yardstick(graph, reading, onward, sensor, rank)
            port = next((number for number, signal in enumerate(outputs) if reading[signal]), 0)
            tapped = {
                number: each
                for number, signal in enumerate(outputs)
                for each in sensors
                if signal == each.reading or nx.has_path(_plumbing(graph), signal, each.analog)
            }
            places.append(Place(key, slots, gains, sensor, direct.isdisjoint(outputs), yardstick, port, tapped))
    return places


def _plumbing(graph: SignalGraph) -> nx.DiGraph:
    """The wires along which a signal keeps its units."""
    wiring = graph.wiring
    return nx.subgraph_view(
        wiring.network, filter_edge=lambda _, end: isinstance(wiring.blocks.get(end), Sum | Saturation)
    )


def _yardstick(
    graph: SignalGraph,
    reading: Mapping[str, list[str]],
    onward: list[str],
    sensor: Sensor,
    rank: Mapping[str, int],
) -> str | float:
    """Follow the signal until something tells its size: a sensor, a signal added to it, or a known curve."""
    for signal in onward:
        if signal in (sensor.analog, sensor.reading):
            break
        for key in reading[signal]:
            block = graph.wiring.blocks[key]
            earlier = [wire for wire in block.inputs if rank[wire] < rank[onward[0]] and wire in graph.inputs]
            if isinstance(block, Sum) and earlier and key != sensor.analog:
                return earlier[0]
            if (size := _natural_input_size(block)) is not None:
                return size
    return sensor.analog


def _natural_input_size(block: Block) -> float | None:
    """The size of input that a block's known values suit; None if it just passes its input's size on."""
    values = block.parameters()
    growth = powers(block, 2.0, 2.0)
    telling = [
        math.log(abs(value)) / power
        for name, power in (growth or {}).items()
        if isinstance(value := values[name], float)
    ]
    if telling:
        return math.exp(max(telling) if len(telling) > 3 else sum(telling) / len(telling))
    return 1.0 if growth is None or gain_entries(block) else None


def leads_to(graph: SignalGraph, first: str, second: str) -> bool:
    ends = (signal_names(key, graph.wiring.blocks[key])[0] for key in (first, second))
    return bool(nx.has_path(graph.wiring.network, *ends))

"""Whole starting estimates, guessed block by block along the signal flow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np

from ...blocks import ARMANoise, Block, Free, Quantizer, Saturation, Sum, TransferFunction
from ...graph import SignalGraph
from ...graph.compiler import Array
from ...graph.wiring import signal_names
from ..criterion import flow_order
from ..gauge import gain_entries, normalise, powers, readers
from ..problem import Problem
from ..taps import Sensor, block_of
from .guesses import Entries, Surroundings, guess, listed
from .roots import free_filters, redealt
from .scenery import band, size_of, stand_in, typical_levels

SMOOTHING = 0.3
"""The first width of a smoothed jump, relative to the size of the block's input."""
_MOST_TRACED = 4_000_000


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


class Candidates:
    """Draws starting estimates for a problem."""

    def __init__(self, problem: Problem) -> None:
        self.graph = graph = problem.graph
        self.places = graph.derived(("places", problem.sensors), lambda: _places(graph, problem.sensors))
        self._whole = problem
        self._shown = int(np.argmax([experiment.samples for experiment in problem.experiments]))
        first = sum(experiment.samples for experiment in problem.experiments[: self._shown])
        shown = slice(first, first + problem.experiments[self._shown].samples)
        self._goals = {sensor: stand_in(problem, sensor)[shown] for sensor in problem.sensors}
        self._starts = problem.vector({})
        self._state_slots: dict[str, list[tuple[str, int]]] = {}
        for slot, name in enumerate(problem.names[problem.slots :], problem.slots):
            key, _, entry = name.rpartition("@")[0].rpartition(".")
            self._state_slots.setdefault(key, []).append((entry, slot))
        self.has_starts = bool((graph.layout.free & np.isfinite(graph.layout.values)).any())

    @property
    def simple(self) -> bool:
        """Whether the unknowns are those of one block or of a linear plant, so that a white residual proves a fit."""
        plant = [block for place in self.places if (block := self.graph[place.key]).inputs]
        linear = (isinstance(x, TransferFunction | Sum) or not x.inputs for x in self.graph.wiring.blocks.values())
        return len(plant) <= 1 or all(linear)

    @cached_property
    def _bands(self) -> dict[Sensor, tuple[float, float]]:
        return {sensor: band(goal) for sensor, goal in self._goals.items()}

    @property
    def last_gains(self) -> list[int]:
        """The slots that enter the sensors linearly, or nearly: the gains with no other free gain after them."""
        scalable = [x for x in self.places if x.gains and not x.feeds_back]
        return [
            slot
            for number, place in enumerate(scalable)
            if not any(_leads_to(self.graph, place.key, later.key) for later in scalable[number + 1 :])
            for slot in place.gains
        ]

    def draw(
        self, count: int, random: np.random.Generator, parent: Array | None, decades: float
    ) -> tuple[Array, Array]:
        """Fresh estimates, and with a parent some that keep part of it. A lone one is the most ordinary guess.

        With them comes the stiffness that each variable needs on the way down.
        """
        thetas = np.tile(self._neutral(), (count, 1))
        stiffness = np.zeros_like(thetas)
        given = [self._inherited(row, count, parent, random) for row in range(count)]
        for place in self.places:
            block, states = self.graph.wiring.blocks[place.key], self._state_slots.get(place.key, [])
            traces = self._traces(thetas) if block.inputs else {}
            sizes = np.ones(count)
            for row, theta in enumerate(thetas):
                around = self._surroundings(place, traces, row, random, count == 1, decades)
                entries = self._guess(place, block, around) | given[row].get(place.key, {})
                for entry, slot in [*place.slots.items(), *states]:
                    theta[slot] = entries.get(entry, theta[slot])
                sizes[row] = math.nan if "exact" in entries else around.size
                if isinstance(block, TransferFunction | ARMANoise):
                    stiffness[row, [slot for _, slot in states]] = _state_stiffness(block, states, around)
            self._confine(thetas)
            if place.gains and block.inputs:
                self._scale(thetas, place, sizes)
        for place in self._before_jumps(thetas[0]):
            # A signal that is free to grow would sharpen a smoothed jump before the dynamics are found.
            largest = np.array(place.gains)[np.abs(thetas[:, place.gains]).argmax(axis=1)]
            stiffness[np.arange(count), largest] = math.inf
        return thetas, stiffness[:, self._whole.variables]

    def _before_jumps(self, theta: Array) -> list[Place]:
        """The blocks ahead of a smoothed jump whose gain other blocks can make up for."""
        problem = self._whole
        if not (jumps := [block_of(name) for name in problem.held if name.endswith(".width")]):
            return []
        pinned = set(map(block_of, normalise(problem, problem.values(theta))[1].names))
        places = [place for place in self.places if place.key in pinned and place.gains]
        return [place for place in places if any(_leads_to(self.graph, place.key, jump) for jump in jumps)]

    def _neutral(self) -> Array:
        """Values that keep the blocks not yet guessed from spoiling the signals."""
        theta, layout = self._starts.copy(), self.graph.layout
        for slot in np.flatnonzero(np.isnan(theta)):
            role = layout.roles[slot]
            theta[slot] = slot if role.placed else float(role.positive or layout.names[slot].endswith("a[0]"))
        return self._confine(theta[None])[0]  # type: ignore[no-any-return]

    def _confine(self, thetas: Array) -> Array:
        layout = self.graph.layout
        thetas[:, : len(layout.names)] = np.clip(thetas[:, : len(layout.names)], layout.lower, layout.upper)
        return thetas

    def _inherited(self, row: int, count: int, parent: Array | None, random: np.random.Generator) -> dict[str, Entries]:
        """The entries that a candidate takes over. "exact" among them means that they are not to be rescaled."""
        if parent is not None and row % 2 and len(self.places) > 1:
            if len(free_filters(self.graph)) > 1 and random.random() < 0.6:
                return redealt(self.graph, self._whole.values(parent), random)
            source, dropped = parent, self.places[random.integers(len(self.places))]
        elif self.has_starts and row < max(1, count // 4):
            source, dropped = self._starts, None
        else:
            return {}
        kept = {
            place.key: {x: source[slot] for x, slot in place.slots.items() if math.isfinite(source[slot])}
            for place in self.places
            if place is not dropped
        }
        sized = {place.key for place in self.places if np.isfinite(source[place.gains]).any()}
        return {key: entries | ({"exact": 1.0} if key in sized else {}) for key, entries in kept.items()}

    def _traces(self, thetas: Array) -> dict[str, Array]:
        signals, experiment = self.graph.signals, self._whole.experiments[self._shown]
        length = max(200, _MOST_TRACED // (len(thetas) * len(signals)))
        problem = self._whole if len(self._whole.experiments) == 1 and experiment.samples <= length else None
        problem = problem or self._whole.on([experiment[:length]])
        return dict(zip(signals, problem.traces(thetas, signals), strict=False))

    def _surroundings(
        self,
        place: Place,
        traces: Mapping[str, Array],
        row: int,
        random: np.random.Generator,
        plain: bool,
        decades: float,
    ) -> Surroundings:
        goal, wires = self._goals[place.sensor], self.graph.wiring.blocks[place.key].inputs
        signal = traces[wires[0]][row] if wires else goal
        goal = goal[: len(signal)]
        if not 0 < np.abs(signal).max() < 1e100:
            signal = goal if goal.any() else np.linspace(-1, 1, len(goal))
        if isinstance(place.yardstick, float):
            size = place.yardstick * (1.0 if plain else 10 ** random.uniform(-0.4, 0.4))
        else:
            size = size_of(traces[place.yardstick][row] if place.yardstick in self.graph.inputs and traces else goal)
        if place.feeds_back and place.gains:
            size *= 1e-3 if plain else 10 ** random.uniform(-2.5, 0)
        timeless = plain and place.gains and not self.graph.wiring.blocks[place.key].needs_dt
        frequencies = (0.1, 2.0) if timeless else self._bands[place.sensor]
        signals = [signal, *(np.nan_to_num(traces[wire][row]).clip(-1e100, 1e100) for wire in wires[1:])]
        tapped = {port: self._goals[sensor][: len(signal)] for port, sensor in place.tapped.items()}
        return Surroundings(
            random,
            signal,
            size or 1.0,
            goal,
            frequencies,
            self._whole.dt or 1.0,
            plain,
            decades,
            signals[: len(wires)],
            place.port,
            tapped,
        )

    def _guess(self, place: Place, block: Block, around: Surroundings) -> Entries:
        if isinstance(block, Quantizer) and place.key == place.sensor.reading:
            return listed("thresholds", typical_levels(self._whole, place.sensor)[1])
        entries = guess(block, around)
        if f"{place.key}.width" in self._whole.held:
            # While a jump is smooth, a narrower feature beside it would only imitate the jump.
            size = size_of(around.signal)
            entries |= {"width": SMOOTHING * size, "velocity": size}
        return entries

    def _scale(self, thetas: Array, place: Place, sizes: Array) -> None:
        """Give the block's output its size. Where a loop blows up instead, lower the gain until it does not."""
        output = signal_names(place.key, self.graph.wiring.blocks[place.key])[place.port]
        if output == place.sensor.analog and place.sensor.kind == "exact":
            return
        pending = np.flatnonzero(np.isfinite(sizes))
        for _ in range(6):
            if not len(pending):
                break
            with np.errstate(all="ignore"):
                traces = self._traces(thetas[pending])[output]
                actual = np.where(traces.std(axis=1) > 0, traces.std(axis=1), np.abs(traces).max(axis=1))
                calm = np.abs(traces[:, len(traces[0]) // 2 :]).max(axis=1) <= 1e3 * np.abs(
                    traces[:, : len(traces[0]) // 2 + 1]
                ).max(axis=1)
                calm &= np.isfinite(actual)
                factors = np.where(calm, np.where(actual > 0, sizes[pending] / actual, 1.0), 0.03)
            thetas[np.ix_(pending, place.gains)] *= factors[:, None]
            pending = pending[~calm]
        self._confine(thetas)


def _state_stiffness(block: Block, states: list[tuple[str, int]], around: Surroundings) -> list[float]:
    """A filter's initial state counts only times its coefficients, and would run off while those are small."""
    sizes = block.rescaled_state([1.0] * block.state_size(around.dt), np.abs(around.signal).max() / 3, around.size)
    return [1 / (sizes[int(entry.split()[1])] ** 2 + 1e-300) for entry, _ in states]


def _leads_to(graph: SignalGraph, first: str, second: str) -> bool:
    ends = (signal_names(key, graph.wiring.blocks[key])[0] for key in (first, second))
    return bool(nx.has_path(graph.wiring.network, *ends))

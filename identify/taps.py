"""What each measured signal means for a model: which drive it, which are scored, and through what noise."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import networkx as nx
import numpy as np

from ..blocks import ARMANoise, Block, Constant, Input, Saturation, Sum
from ..blocks.errors import BlockidError, listing, suggestion
from ..blocks.parameters import all_known
from ..blocks.quantizers import CellSensor
from ..blocks.traits import is_known
from ..graph import SignalGraph
from .stability import pole_radius

TapNames = Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Sensor:
    """A tap that the model has to predict."""

    tap: str
    kind: Literal["exact", "cell", "censored"]
    analog: str
    """The noisy signal ahead of any quantizer or limit."""
    reading: str
    """The signal that equals the measurement, and that later blocks see as measured."""
    own_noise: str | None
    """The white noise block that was added because none of the model's reaches this tap."""
    steadies: tuple[str, ...]
    """The blocks that would run away in a prediction, unless the readings corrected their state."""


class Taps:
    """A model and its measured signals.

    `graph` is the flat graph to identify: driving taps are its inputs, and every sensor has its noise written
    out. Added blocks have keys such as "y[noise]", which no user's key can equal.

    Data may show that a tapped saturation is part of the plant (`uncensored`), or that a block is `unstable`.
    """

    def __init__(
        self, model: SignalGraph, taps: TapNames, uncensored: Collection[str] = (), unstable: Collection[str] = ()
    ) -> None:
        if not isinstance(model, SignalGraph):
            raise BlockidError(f"The model must be a SignalGraph, not a {type(model).__name__}.")
        self.model, self.columns, self.uncensored = model, _columns(model, taps), frozenset(uncensored)
        blocks = model.wiring.blocks
        self.unstable = tuple(sorted(key for key, x in blocks.items() if key in unstable or _has_no_stable_inverse(x)))
        cones = {tap: self.cone(tap) for tap in self.columns}
        self.driving = [tap for tap in model.wiring.order if tap in cones and _drives([blocks[k] for k in cones[tap]])]
        self.scored = [tap for tap in model.wiring.order if tap in cones and tap not in self.driving]
        if not self.scored:
            raise BlockidError(
                f"No tap of {listing(self.columns)} depends on anything unknown. Tap a signal downstream of "
                "the blocks to identify, and make their values unknown with Free() or graph.free(...)."
            )
        sources = {tap: {key for key in cones[tap] if blocks[key].source == "noise"} for tap in self.scored}
        self._arrange(dict(blocks), _without_own_source(sources))
        self._check_reach()

    def cone(self, tap: str) -> set[str]:
        """The blocks that compute a tap from the other taps."""
        wiring = self.model.wiring
        signals = {tap}
        pending = [tap]
        while pending:
            fresh = set(wiring.network.predecessors(pending.pop())) - signals - self.columns.keys()
            signals |= fresh
            pending += fresh
        return {wiring.producers[signal] for signal in signals}

    def _arrange(self, blocks: dict[str, Block], unreached: Collection[str], opened: bool = False) -> None:
        feeds = _cut(blocks, self.driving)
        self.sensors = tuple(self._add_sensor(blocks, tap, tap in unreached) for tap in self.scored)
        measured = {x.tap: x.reading for x in self.sensors if opened and x.own_noise and x.kind == "exact"}
        for key in blocks.keys() - measured.values() if measured else ():
            blocks[key] = blocks[key](*(measured.get(wire, wire) for wire in blocks[key].inputs))
        whole = SignalGraph.of_parts(blocks, self.model.dt)
        self.feeds = {key: tap for tap, key in feeds.items()}
        """The tap that feeds each input of `graph`."""
        self._unfed = [key for key in whole.inputs if key not in self.feeds]
        lost = {signal for key in self._unfed for signal in nx.descendants(whole.wiring.network, key) | {key}}
        readings = [sensor.reading for sensor in self.sensors]
        self.graph = upstream_part(whole, readings)
        self.complete = upstream_part(whole, [*readings, *(name for name in whole.signals if name not in lost)])
        """`graph`, and every other block whose signal follows from the taps."""

    def _add_sensor(self, blocks: dict[str, Block], tap: str, needs_noise: bool) -> Sensor:
        block = blocks.get(tap)
        limits_known = isinstance(block, Saturation) and is_known(block)
        if isinstance(block, Saturation) and not limits_known and not needs_noise:
            raise BlockidError(
                f"Tap {tap!r} is a saturating sensor with unknown limits. Give them: they are its extreme readings."
            )
        censored = limits_known and not (needs_noise and tap in self.uncensored)
        kind: Literal["exact", "cell", "censored"] = (
            "cell" if isinstance(block, CellSensor) else "censored" if censored else "exact"
        )
        analog = tap if kind == "exact" else blocks[tap].inputs[0]
        if not needs_noise:
            return Sensor(tap, kind, analog, tap, None, self.unstable)
        noise, noisy = f"{tap}[noise]", f"{tap}[noisy]"
        blocks[noise], blocks[noisy] = ARMANoise(), Sum("++")(analog, noise)
        reading = {"exact": noisy, "cell": tap, "censored": f"{tap}[reading]"}[kind]
        if kind != "exact":
            blocks[reading] = blocks[tap](noisy)
        return Sensor(tap, kind, noisy, reading, noise, self.unstable)

    def _check_reach(self) -> None:
        if missing := [key for key in self._unfed if key in self.graph.inputs]:
            raise BlockidError(f"Input {listing(missing)} drives the unknown blocks, but is not a tap. Add it to taps.")
        layout, blocks = self.model.layout, self.model.wiring.blocks
        seen = {layout.slots[name] for name in self.graph.layout.slots if name in layout.slots}
        unseen = [name for name in layout.unknown_names() if layout.slots[name] not in seen]
        if unseen := [name for name in unseen if blocks[block_of(name)].source != "noise"]:
            raise BlockidError(
                f"No tap depends on {listing(unseen)}. Tap a signal downstream of it, or give it a value."
            )

    def inputs_of(self, graph: SignalGraph) -> list[str]:
        """The tap that feeds each input of `graph`, or of a variant of it."""
        return [self.feeds[key] for key in graph.inputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Taps, (self.model, self.columns, self.uncensored, self.unstable)

    def with_model(self, model: SignalGraph) -> "Taps":
        return Taps(model, self.columns, self.uncensored, self.unstable)

    def with_columns(self, columns: TapNames) -> "Taps":
        return Taps(self.model, columns, self.uncensored, self.unstable)

    def without_censoring(self, taps: Collection[str]) -> "Taps":
        """The same taps, where these saturations are part of the plant, with the noise after them."""
        return Taps(self.model, self.columns, self.uncensored.union(taps), self.unstable) if taps else self

    def whitened(self) -> "Taps":
        """The same taps with no noise blocks in the model, so that each sensor has white noise of its own."""
        return self._rearranged(self._silent_blocks(), self.driving, self.scored)

    def with_ideal_sensors(self) -> "Taps":
        """As `whitened`, and each quantizer or limit at a tap passes its input on unchanged."""
        blocks = self._silent_blocks()
        blocks |= {x.tap: Sum("+")(*blocks[x.tap].inputs) for x in self.sensors if x.kind != "exact"}
        return self._rearranged(blocks, self.driving, self.scored)

    def with_loops_closed(self) -> "Taps":
        """The same taps, where `graph` computes the controllers' outputs too, and so can play out an experiment."""
        blocks = dict(self.model.wiring.blocks)
        return self._rearranged(blocks, self._outside(), [sensor.tap for sensor in self.sensors if sensor.own_noise])

    def with_loops_simulated(self) -> "Taps":
        """Both `whitened` and `with_loops_closed`: the model runs on the outside inputs alone."""
        return self._rearranged(self._silent_blocks(), self._outside(), self.scored)

    def with_loops_opened(self) -> "Taps":
        """The same taps, where other blocks see each reading instead of the simulated signal."""
        unreached = [sensor.tap for sensor in self.sensors if sensor.own_noise]
        return self._rearranged(dict(self.model.wiring.blocks), self.driving, unreached, opened=True)

    def _silent_blocks(self) -> dict[str, Block]:
        return {key: Constant(0.0) if x.source == "noise" else x for key, x in self.model.wiring.blocks.items()}

    def _outside(self) -> list[str]:
        """The driving taps that no blocks compute from the other taps."""
        return [tap for tap in self.driving if any(self.model.wiring.blocks[key].source for key in self.cone(tap))]

    def _rearranged(
        self, blocks: dict[str, Block], driving: list[str], unreached: Collection[str], opened: bool = False
    ) -> "Taps":
        other = object.__new__(Taps)
        other.__dict__ |= {name: value for name, value in self.__dict__.items() if name != "auxiliary"}
        other.driving = driving
        other._arrange(blocks, unreached, opened)
        return other

    @cached_property
    def auxiliary(self) -> SignalGraph:
        """The graph that rebuilds the unmeasured signals from the taps. Noise in it is at its mean, 0."""
        blocks = dict(self.model.wiring.blocks)
        _cut(blocks, [*self.driving, *(sensor.tap for sensor in self.sensors if sensor.reading == sensor.tap)])
        noises = [key for key, block in blocks.items() if block.source == "noise"]
        cut = SignalGraph.of_parts(blocks | dict.fromkeys(noises, Constant(0.0)), self.model.dt)
        known = set(self.complete.signals) - self.columns.keys() - set(noises)
        hidden = [name for name in self.model.signals if name in known]
        return upstream_part(cut, hidden or list(self.columns))


def block_of(parameter: str) -> str:
    return parameter.rpartition(".")[0]


def upstream_part(graph: SignalGraph, signals: Iterable[str]) -> SignalGraph:
    """The blocks that these signals depend on."""
    wiring, wanted = graph.wiring, set(signals)
    reached = nx.bfs_layers(wiring.network.reverse(copy=False), list(wanted))
    keys = {wiring.producers[signal] for layer in reached for signal in layer}
    if len(keys) == len(wiring.blocks):
        return graph
    return SignalGraph.of_parts({key: block for key, block in graph.blocks.items() if key in keys}, graph.dt)


def _columns(model: SignalGraph, taps: TapNames) -> dict[str, str]:
    if isinstance(taps, str) or not isinstance(taps, Iterable):
        raise BlockidError('taps lists the measured signals, inputs included, as in taps=["u", "y"].')
    pairs = list(taps.items() if isinstance(taps, Mapping) else ((tap, tap) for tap in taps))
    for tap, _ in pairs:
        if not isinstance(tap, str) or tap not in model.wiring.producers:
            raise BlockidError(f"The model has no signal {tap!r} to tap. {suggestion(tap, model.signals)}")
    return dict(pairs)


def _has_no_stable_inverse(block: Block) -> bool:
    """Whether this is a noise whose draws cannot be worked out from its past, because of a known zero."""
    return isinstance(block, ARMANoise) and all_known(block.ma) and bool(pole_radius(np.array(block.ma)) > 1)


def _drives(cone: list[Block]) -> bool:
    """Whether known blocks compute a tap from other taps, or from an input that only this tap shows."""
    sources = {block.source for block in cone}
    known = all(is_known(block) for block in cone if block.source != "noise")
    return known and ("input" in sources or "noise" not in sources)


def _without_own_source(sources: Mapping[str, set[str]]) -> list[str]:
    """The taps that some best pairing of taps with noise blocks leaves out. They would fix one another exactly."""

    def pairs(taps: Iterable[str]) -> int:
        edges = [(("tap", tap), key) for tap in taps for key in sources[tap]]
        return len(nx.bipartite.maximum_matching(nx.Graph(edges), {tap for tap, _ in edges})) if edges else 0

    most = pairs(sources)
    return [tap for tap in sources if pairs(sources.keys() - {tap}) == most]


def _cut(blocks: dict[str, Block], taps: Iterable[str]) -> dict[str, str]:
    """Make each tap an Input, and return its key. One output of several needs a key of its own."""
    keys = {tap: tap if tap in blocks else f"{tap}[tap]" for tap in taps}
    for key, block in blocks.items():
        blocks[key] = block(*(keys.get(wire, wire) for wire in block.inputs))
    blocks |= dict.fromkeys(keys.values(), Input())
    return keys

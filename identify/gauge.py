"""Gains and offsets that blocks can trade without changing any tap, and the convention that settles them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..blocks import Block, Constant, Delay, Free, Gain, Polynomial, Quantizer, Sum, TransferFunction
from ..blocks.curves import Curve
from ..blocks.errors import listing
from ..blocks.traits import offset_entry
from ..graph import SignalGraph
from ..graph.wiring import signal_names
from .criterion import flow_order
from .problem import Problem, Values
from .taps import Taps

_SIGNIFICANT = 4.0
"""How many standard errors from 0 a coefficient must be to set a scale."""


@dataclass
class Pins:
    """Parameters that are fixed by convention and not by the data, and the report's sentence on each."""

    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def numeric(graph: SignalGraph, key: str, values: Mapping[str, float]) -> Block:
    """An unchecked copy of a block with these values in it."""
    block = graph.wiring.blocks[key]
    return block.bound({name: values[f"{key}.{name}"] for name in block.parameters()})


def rescaled_entries(block: Block, input_gain: float, output_gain: float) -> dict[str, float] | None:
    changes = block.rescaled(input_gain, output_gain)
    return None if changes is None else block.model_copy(update=changes).parameters()  # type: ignore[return-value]


def powers(block: Block, input_gain: float, output_gain: float) -> dict[str, float] | None:
    """The power of 2 by which each entry grows under gains of 1 or 2, leaving out those that stay."""
    before = {name: 1.0 if isinstance(x, Free) else x for name, x in block.parameters().items()}
    after = rescaled_entries(block.bound(before), input_gain, output_gain)
    if after is None:
        return None
    return {name: math.log2(after[name] / old) for name, old in before.items() if after[name] != old}


def gain_entries(block: Block) -> list[str]:
    """The entries that set the size of the output, if all of them are unknown."""
    entries, values = powers(block, 1.0, 2.0) or {}, block.parameters()
    return list(entries) if all(isinstance(values[name], Free) for name in entries) else []


def readers(graph: SignalGraph) -> dict[str, list[str]]:
    """The blocks that read each signal."""
    wiring = graph.wiring
    return {x: list(dict.fromkeys(wiring.producers[y] for y in wiring.network.successors(x))) for x in wiring.order}


class _Trader:
    """Moves gains between blocks, keeping the taps, every known value and every pin as they are."""

    def __init__(self, problem: Problem, values: Values) -> None:
        self.problem, self.graph, self.values = problem, problem.graph, dict(values)
        self.measured = {*self.graph.inputs, *(sensor.reading for sensor in problem.sensors)}
        self.readers = self.graph.derived("readers", lambda: readers(self.graph))
        self.pinned: list[str] = []

    def set(self, key: str, entry: str, target: float) -> list[str] | None:
        """Scale signals so that the entry takes this value. Returns those signals, or None if it cannot be done."""
        name, block = f"{key}.{entry}", self.graph.wiring.blocks[key]
        ratio = target / self.values[name]
        if not math.isfinite(ratio):
            return None
        for signals, gain in ((block.inputs, 1 / ratio), (signal_names(key, block), ratio)):
            found = self._spread(signals, gain, ties=False)
            if not found and len(self.graph.layout.slots) > len(self.graph.layout.names):
                found = self._spread(signals, gain, ties=True)
            if found and math.isclose(found[1].get(name, math.nan), target):
                self._scale_states(found[0], gain)
                self.values |= found[1] | {name: target}
                return [signal for signal in self.graph.signals if signal in found[0]]
        return None

    def _spread(self, seeds: Collection[str], gain: float, ties: bool) -> tuple[frozenset[str], Values] | None:
        """Each block next to a scaled signal absorbs the gain in its unknowns, or else passes it on.

        With `ties`, shared unknowns may absorb it too, provided that they stay equal.
        """
        wiring, scaled, pending = self.graph.wiring, frozenset(seeds), list(seeds)
        changes: Values = {}
        while pending:
            signal = pending.pop()
            if signal in self.measured:
                return None
            for key in (wiring.producers[signal], *self.readers[signal]):
                sides = [wiring.blocks[key].inputs, signal_names(key, wiring.blocks[key])]
                touched = [not scaled.isdisjoint(side) for side in sides]
                entries = self._absorbed(key, ties, *(gain if hit else 1.0 for hit in touched))
                if entries is None:
                    touched, entries = [True, True], self._absorbed(key, ties, gain, gain)
                if entries is None:
                    return None
                changes |= entries
                fresh = {x for side, hit in zip(sides, touched, strict=True) if hit for x in side} - scaled
                scaled, pending = scaled | fresh, [*pending, *sorted(fresh)]
        return (scaled, changes) if scaled and (not ties or self._stay_equal(changes)) else None

    def _stay_equal(self, changes: Values) -> bool:
        values, first = self.values | changes, dict[int, float]()
        return all(first.setdefault(slot, values[x]) == values[x] for x, slot in self.graph.layout.slots.items())

    def _absorbed(self, key: str, ties: bool, input_gain: float, output_gain: float) -> Values | None:
        entries = rescaled_entries(numeric(self.graph, key, self.values), input_gain, output_gain)
        if entries is None:
            return None
        changes, layout = {f"{key}.{name}": float(value) for name, value in entries.items()}, self.graph.layout
        for name, value in changes.items():
            if value == self.values[name]:
                continue
            slot, given = layout.slots[name], self.graph.params[name]
            movable = isinstance(given, Free) and (ties or given.name is None) and name not in self.pinned
            if not (movable and layout.lower[slot] <= value <= layout.upper[slot]):
                return None
        return changes

    def _scale_states(self, scaled: Collection[str], gain: float) -> None:
        dt = self.problem.dt or 1.0
        for key, block in self.graph.wiring.blocks.items() if self.problem.is_state.any() else ():
            gains = [gain if set(side) & set(scaled) else 1.0 for side in (block.inputs, signal_names(key, block))]
            factors = block.rescaled_state([1.0] * block.state_size(dt), *gains)
            for first, *_ in block.initial_unknowns(dt):
                for number in range(len(self.problem.experiments)):
                    self.values[f"{key}.state {first}@{number}"] *= factors[first]


def _scale_setters(graph: SignalGraph) -> list[tuple[str, list[str]]]:
    """The blocks that may be pinned, with their gain entries: transfer functions first, then gains, then noise."""
    blocks = graph.wiring.blocks

    def rank(key: str) -> int:
        block = blocks[key]
        return [isinstance(block, TransferFunction), isinstance(block, Gain), bool(block.source), True].index(True)

    return [(key, gains) for key in sorted(flow_order(graph), key=rank) if (gains := gain_entries(blocks[key]))]


def normalise(problem: Problem, values: Values, stderr: Mapping[str, float] | None = None) -> tuple[Values, Pins]:
    """The equivalent estimate in which each tradable gain is settled by setting one coefficient to 1.

    That is the first one clearly away from 0, or the largest where there are no standard errors to tell by.
    """
    trader, pins = _Trader(problem, values), Pins()
    for key, entries in problem.graph.derived("scale setters", lambda: _scale_setters(problem.graph)):
        sizes = {entry: abs(values[f"{key}.{entry}"]) for entry in entries}
        largest = max(entries, key=sizes.__getitem__)
        errors = {entry: (stderr or {}).get(f"{key}.{entry}", math.inf) for entry in entries}
        clear = (x for x in entries if sizes[x] > max(_SIGNIFICANT * errors[x], 1e-6 * sizes[largest]))
        entry = next(clear, largest)
        name = f"{key}.{entry}"
        if not trader.values[name]:
            continue
        nudged = trader.set(key, entry, trader.values[name] * (1 + 2**-20))
        if nudged:
            trader.set(key, entry, math.copysign(1.0, trader.values[name]))
        if trader.values[name] < 0 and (nudged or isinstance(problem.graph[key], TransferFunction)):
            trader.set(key, entry, -trader.values[name])
        if nudged:
            trader.pinned.append(name)
            hidden = listing(signal for signal in nudged if "[" not in signal)
            pins.notes.append(
                f"Scale ambiguity: the taps cannot tell the size of {hidden}, which is known only up to a scale. "
                f"{_spoken(name)} is pinned to {trader.values[name]:.6g}."
            )
    pins.names = trader.pinned
    return trader.values, pins


def _spoken(name: str) -> str:
    tap, added, _ = name.partition("[noise]")
    return f"The noise level of {tap!r}" if added else name


def _absorbs_offset(block: Block) -> bool:
    """Whether the block's unknowns can make up for a constant added to its input."""
    if isinstance(block, Polynomial) and isinstance(block.basis, str):
        return all(isinstance(value, Free) for value in block.coefficients)
    movable = block.knots if isinstance(block, Curve) else block.thresholds if isinstance(block, Quantizer) else ()
    return bool(movable) and all(isinstance(value, Free) for value in movable)


def traded_offsets(taps: Taps) -> Pins:
    """The offsets that other unknowns further on can cancel. They are held where they start."""
    return taps.graph.derived(("offsets", taps.sensors), lambda: _traded_offsets(taps))


def _traded_offsets(taps: Taps) -> Pins:
    graph, pins = taps.graph, Pins()
    blocks, reading = graph.wiring.blocks, graph.derived("readers", lambda: readers(graph))
    measured = {sensor.reading for sensor in taps.sensors}
    offsets = {key: entry for key in flow_order(graph) if (entry := offset_entry(blocks[key]))}

    def can_cancel(signal: str, shifted: list[str]) -> bool:
        block = blocks.get(signal)
        if signal in shifted or signal in measured or len(reading[signal]) > 1 or block is None:
            return False
        passes = isinstance(block, TransferFunction | Gain | Delay | Sum)
        return signal in offsets or (passes and any(can_cancel(wire, [*shifted, signal]) for wire in block.inputs))

    def is_cancelled(signal: str, shifted: list[str]) -> bool:
        shifted.append(signal)
        for key in reading[signal]:
            block = blocks[key]
            if key in shifted or _absorbs_offset(block):
                continue
            if isinstance(block, Sum) and any(can_cancel(wire, shifted) for wire in block.inputs):
                continue
            if not (isinstance(block, TransferFunction | Gain | Delay | Sum) and is_cancelled(key, shifted)):
                return False
        return signal not in measured

    for key in sorted(offsets, key=lambda key: isinstance(blocks[key], Constant)):
        name, shifted = f"{key}.{offsets[key]}", list[str]()
        if graph.params[name] == Free() and is_cancelled(key, shifted):
            del offsets[key]
            pins.names.append(name)
            pins.notes.append(
                f"Offset ambiguity: the taps cannot tell the level of {listing(x for x in shifted if '[' not in x)}, "
                f"which is known only up to an offset. {name} is pinned."
            )
    return pins

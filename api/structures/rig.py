"""The graph of a structure, between the user's own signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..blocks import ARMANoise, Block, Constant, Free, Input, Spline, Sum, TransferFunction
from ..blocks.errors import BlockidError, listing
from ..graph import Record, SignalGraph
from ..graph.compiler import Array
from ..graph.selection import readings_in
from ..plants.parts import curve, total
from .structure import Structure

_RESERVED = str.maketrans(".[]", "_()")


def _shape(structure: Structure) -> Block:
    return Spline.unknown(structure.knots) if structure.knots else curve(structure.powers[-1], structure.powers[0])


@dataclass(frozen=True)
class Rig:
    """The measured signals, round which every structure is built."""

    taps: Mapping[str, str]
    """The column of each input and, last, of the output. A signal has its column's name, but for ".[]"."""
    levels: Mapping[str, float]
    """The operating point of each signal that stays far from 0."""

    @classmethod
    def of(cls, records: Sequence[Record], columns: Sequence[str]) -> "Rig":
        taps = {column.translate(_RESERVED) or "_": column for column in columns}
        if len(taps) < len(columns):
            raise BlockidError(f"The columns {listing(columns)} differ only in '.', '[' or ']'. Rename one.")
        levels = {tap: _operating_point(readings_in(records, column)) for tap, column in taps.items()}
        return cls(taps, {tap: level for tap, level in levels.items() if level})

    def key(self, name: str) -> str:
        """The name of a hidden signal, which gives way to the user's."""
        return self.key(f"{name}_") if name in self.taps else name

    def _keys(self, name: str, count: int) -> list[str]:
        return [self.key(name if count == 1 else f"{name}{number + 1}") for number in range(count)]

    def filters(self, structure: Structure) -> list[str]:
        return self._keys("x", structure.inputs) + ([self.key("w")] if structure.kind == "sandwich" else [])

    def curves(self, structure: Structure) -> list[str]:
        return self._keys("m", structure.curves)

    def graph(self, structure: Structure, starts: Mapping[str, float] | None = None) -> SignalGraph:
        """The model to fit, with a start for each unknown that has one here."""
        graph = SignalGraph(self._blocks(structure))
        if not starts:
            return graph
        return graph.with_params({name: Free(starts[name]) for name in graph.layout.unknown_names() if name in starts})

    def _blocks(self, structure: Structure) -> dict[str, Block]:
        *wires, output = self.taps
        blocks: dict[str, Block] = dict.fromkeys(wires, Input())
        kind, filters, curves = structure.kind, self.filters(structure), self.curves(structure)
        linear = [TransferFunction.unknown(x.nb, x.na, x.delay) for x in structure.filters]

        def put(key: str, block: Block) -> str:
            blocks[key] = block
            return key

        def level(tap: str) -> list[str]:
            return [put(self.key(f"{tap} level"), Constant(self.levels[tap]))] if tap in self.levels else []

        wires = [put(self.key(f"{x} change"), Sum("+-")(x, *level(x))) if x in self.levels else x for x in wires]
        # A spline has a constant of its own.
        added = [] if structure.knots else [put(self.key("offset"), Constant(Free()))]
        if kind == "hammerstein":
            wires = [put(key, _shape(structure)(wire)) for key, wire in zip(curves, wires, strict=True)]
        if kind == "feedback":
            wires[0] = put(self.key("s"), Sum("+-" + "+" * len(added))(wires[0], curves[0], *added))
            added = []
        wires = [put(key, block(wire)) for key, block, wire in zip(filters, linear, wires, strict=False)]
        if kind in ("wiener", "sandwich", "feedback"):
            wires = [put(self.key("x"), total(*wires))] if len(wires) > 1 else wires
            put(curves[0], _shape(structure)(*wires))
            wires = wires if kind == "feedback" else curves
        if kind == "sandwich":
            wires = [put(filters[-1], linear[-1](*wires))]
        noise = put(self.key("v"), ARMANoise.unknown(structure.ar, structure.ma))
        return blocks | {output: total(*wires, *level(output), *added, noise)}


def _operating_point(values: Array) -> float:
    """0 if the signal comes near it. Otherwise a model of the changes is better conditioned, and starts near rest."""
    if np.abs(values).min() <= 0.1 * np.ptp(values):
        return 0.0
    if values[0] == values[1]:
        return float(values[0])
    return round(float(values.mean()), 2 - int(np.floor(np.log10(values.std()))))

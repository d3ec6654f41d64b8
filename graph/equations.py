"""One time step of a whole graph, on traced values."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from ..blocks.block import Block
from ..blocks.errors import BlockidError, blaming
from ..blocks.parameters import Value
from .compiler import Expr, symbols
from .parameters import Parameters
from .wiring import Wiring, compiled_in, outputs_of, signal_names, update_of

Interceptor = Callable[[str, Value], Value]
"""Gets each signal as it is computed, and returns what the blocks downstream see instead."""

_UNREAD = Expr("input")
"""Stands for a wire that is not computed yet, which is one that the output in hand does not read."""


class Equations:
    """A graph's blocks bound to parameter symbols, with the layout of its state vector."""

    def __init__(self, wiring: Wiring, parameters: Parameters, dt: float | None, wide: bool = False) -> None:
        self.wiring, self.dt = wiring, dt
        self.parameters = symbols("param", len(parameters.names), wide)
        self.blocks: dict[str, Block] = {}
        for key, block in wiring.blocks.items():
            if block.needs_dt and dt is None:
                raise BlockidError(
                    f"Block {key!r} needs the sample time. Give SignalGraph(..., dt=...), or a Record that has one."
                )
            entries = (name for name, value, role in block.entries() if not compiled_in(value, role))
            values = {name: self.parameters[parameters.slots[f"{key}.{name}"]] for name in entries}
            self.blocks[key] = block.bound(values, dt)
        sizes = [block.state_size(dt or 1.0) for block in wiring.blocks.values()]
        ends = list(accumulate(sizes))
        self.spans = {
            key: slice(end - size, end) for key, size, end in zip(self.blocks, sizes, ends, strict=True)
        }
        """Where each block's state lies in the state vector."""
        self.states = symbols("state", sum(sizes), wide)

    def step(
        self, state: Sequence[Value], sources: Mapping[str, Value], intercept: Interceptor | None = None
    ) -> tuple[dict[str, Value], list[Value]]:
        """Every signal now, and the next state. `sources` holds each input's sample and each noise block's draw."""
        signals: dict[str, Value] = {}

        def arguments(key: str) -> tuple[Block, Sequence[Value], list[Value]]:
            block = self.blocks[key]
            inputs = [sources[key]] if block.source else [signals.get(wire, _UNREAD) for wire in block.inputs]
            return block, state[self.spans[key]], inputs

        for name in self.wiring.order:
            key = self.wiring.producers[name]
            with blaming(key):
                value = outputs_of(*arguments(key))[signal_names(key, self.blocks[key]).index(name)]
            signals[name] = intercept(name, value) if intercept else value
        return signals, [entry for key in self.blocks for entry in update_of(*arguments(key))]

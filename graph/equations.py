"""One time step of a whole graph, on traced values."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from ..blocks.block import Block
from ..blocks.errors import BlockidError, blaming
from ..blocks.parameters import Value
from .clock import steps_differ
from .compiler import Expr, symbols
from .parameters import Parameters
from .wiring import Wiring, compiled_in, outputs_of, signal_names, state_sizes, update_of

Interceptor = Callable[[str, Value], Value]
"""Gets each signal as it is computed, and returns what the blocks downstream see instead."""

_UNREAD = Expr("input")
"""Stands for a wire that is not computed yet, which is one that the output in hand does not read."""


def agreed_step(own: float | None, other: float | None, owner: str) -> float | None:
    """The sample time that a graph and something else agree on."""
    if steps_differ(own, other):
        raise BlockidError(
            f"The graph's sample time is {own:g}, but that of {owner} is {other:g}. "
            "Resample the data, or build the graph with the right dt."
        )
    return own or other


class Equations:
    """A graph's blocks bound to parameter symbols, with the layout of its state vector."""

    def __init__(self, wiring: Wiring, parameters: Parameters, dt: float | None, wide: bool = False) -> None:
        self.wiring, self.dt = wiring, dt
        self.parameters = symbols("param", len(parameters.names), wide)
        self.blocks: dict[str, Block] = {}
        for key, block in wiring.blocks.items():
            if block.needs_dt and dt is None:
                raise BlockidError(
                    f"Block {key!r} needs the sample time. Give dt=... to the SignalGraph or the Record."
                )
            entries = (name for name, value, role in block.entries() if not compiled_in(value, role))
            values = {name: self.parameters[parameters.slots[f"{key}.{name}"]] for name in entries}
            self.blocks[key] = block.bound(values, dt)
        sizes = state_sizes(wiring.blocks, dt or 1.0)
        ends = list(accumulate(sizes))
        self.spans = {key: slice(end - size, end) for key, size, end in zip(self.blocks, sizes, ends, strict=True)}
        """Where each block's state lies in the state vector."""
        self.states = symbols("state", sum(sizes), wide)

    def step(
        self, state: Sequence[Value], sources: Mapping[str, Value], intercept: Interceptor | None = None
    ) -> tuple[dict[str, Value], list[Value]]:
        """Every signal now, and the next state, from each input's sample and each noise block's draw."""
        signals: dict[str, Value] = {}

        def arguments(key: str) -> tuple[Block, Sequence[Value], list[Value]]:
            block = self.blocks[key]
            inputs = [sources[key]] if block.source else [signals.get(wire, _UNREAD) for wire in block.inputs]
            return block, state[self.spans[key]], inputs

        computed: dict[tuple[str, int], dict[str, Value]] = {}
        for name in self.wiring.order:
            key = self.wiring.producers[name]
            block = self.blocks[key]
            # A block's ports are traced together, and again only once more of its wires are known.
            stage = key, sum(wire in signals for wire in block.inputs)
            if stage not in computed:
                with blaming(key):
                    computed[stage] = dict(zip(signal_names(key, block), outputs_of(*arguments(key)), strict=True))
            signals[name] = intercept(name, computed[stage][name]) if intercept else computed[stage][name]
        updates: list[Value] = []
        for key in self.blocks:
            with blaming(key):
                updates += update_of(*arguments(key))
        return signals, updates

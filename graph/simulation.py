"""The compiled simulator of a graph: its kernel, its parameter and state vectors, and its failures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..blocks.errors import BlockidError, listing, suggestion
from .compiler import Array, Expr, Kernel, Program, compile_program
from .equations import Equations
from .record import as_signal

if TYPE_CHECKING:
    from .signal_graph import SignalGraph


def simulator(
    graph: "SignalGraph", taps: tuple[str, ...], noisy: Sequence[str], dt: float | None, spread: bool = False
) -> Kernel:
    """The kernel that reads the inputs, then the draws of the `noisy` blocks, and records the taps.

    Its one total is finite only if the inputs and the taps were.
    """

    def build() -> Kernel:
        equations = graph.equations(dt, spread)
        fed = {key: Expr("input", (), i, spread and key in noisy) for i, key in enumerate([*graph.inputs, *noisy])}
        signals, updates = equations.step(equations.states, dict.fromkeys(noise_blocks(graph), 0.0) | fed)
        outputs = [signals[name] for name in taps]
        watched = sum([*(fed[key] for key in graph.inputs), *outputs])
        count = len(equations.parameters)
        return compile_program(Program(count, equations.states, updates, outputs, [watched], spread=spread))

    return graph.derived(("simulator", taps, tuple(noisy), dt, spread), build)


def noise_blocks(graph: "SignalGraph") -> list[str]:
    return graph.derived(
        "noise", lambda: [key for key, block in graph.wiring.blocks.items() if block.source == "noise"]
    )


def checked_signals(graph: "SignalGraph", names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        return graph.signals
    chosen = tuple(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in chosen:
        if name not in graph.wiring.producers:
            raise BlockidError(f"The graph has no signal {name!r} to tap. {suggestion(name, graph.signals)}")
    return chosen


def known_values(graph: "SignalGraph", noise: bool, given: Sequence[int] = (), job: str = "simulate") -> Array:
    """The parameter vector. The slots that are `given` later need not be known, nor a silenced noise block's."""
    layout = graph.layout
    values: Array = layout.values
    if not layout.free.any():
        return values
    silent = () if noise else tuple(f"{key}." for key in noise_blocks(graph))
    names = [name for name in layout.unknown_names() if not name.startswith(silent) and layout.slots[name] not in given]
    if names:
        raise BlockidError(f"Cannot {job} with {listing(names)} unknown. Fit the graph, or use with_params.")
    return np.where(layout.free, 0.0, values)


def state_vector(equations: Equations, initial: Mapping[str, Any] | None) -> Array:
    """Rest, except for the blocks named. Entries left off the end of a block's state are 0."""
    state = np.zeros(len(equations.states))
    if initial is not None and not isinstance(initial, Mapping):
        raise BlockidError('initial maps a block to its state, as in {"y": [10.0]}.')
    for key, values in (initial or {}).items():
        if key not in equations.spans:
            raise BlockidError(f"initial names {key!r}, which is no block. {suggestion(key, equations.spans)}")
        entries, own = as_signal(np.atleast_1d(values), key), state[equations.spans[key]]
        if len(entries) > len(own) or not np.isfinite(entries).all():
            raise BlockidError(f"Block {key!r} has {len(own)} state(s). Give at most that many finite numbers.")
        own[: len(entries)] = entries
    return state


def report_divergence(signals: Mapping[str, Array], graph: "SignalGraph", elapsed: int = 0) -> None:
    """Raise an error that names the first signal to stop being finite, if one does."""
    faults = {name: np.flatnonzero(~np.isfinite(signals[name]))[:1] for name in graph.wiring.order if name in signals}
    if found := [(int(where[0]), name) for name, where in faults.items() if len(where)]:
        sample, name = min(found, key=lambda fault: (fault[0], fault[1] not in graph.inputs))
        value, sample = signals[name][sample], elapsed + sample
        if name in graph.inputs:
            raise BlockidError(
                f"Input {name!r} is {value} at sample {sample}. Fill the gap, or split the record there."
            )
        raise diverged(f"signal {name!r}", value, sample)


def diverged(what: str, value: float, sample: int) -> BlockidError:
    return BlockidError(
        f"The simulation diverged: {what} is {value} at sample {sample}. Check that the block and any "
        "loop round it are stable, and that its input stays where its equations are defined."
    )

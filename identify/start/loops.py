"""Guesses for a differential equation that is drawn as integrators and static blocks in a loop.

Guessing along the signal flow fails there: until the loop is closed an integrator drifts, so that every signal
has the wrong size. The sizes of all signals are settled together instead, and each block is guessed between its own.
"""

from collections.abc import Mapping
from dataclasses import replace

import networkx as nx
import numpy as np

from ...blocks import Integrator
from ...blocks.parameters import Value
from ...blocks.traits import is_known
from ...graph import SignalGraph
from ...graph.compiler import symbols
from ...graph.wiring import outputs_of, signal_names
from ..gauge import rescaled_entries
from .guesses import Entries, Surroundings, guess
from .magnitudes import FIRM, Magnitudes, Wish
from .scenery import size_of


def loop_members(graph: SignalGraph) -> list[str]:
    """The integrators and static blocks with unknowns in the loops that hold an integrator."""
    wiring = graph.wiring
    loops = [{wiring.producers[x] for x in loop} for loop in nx.strongly_connected_components(wiring.network)]
    integrators = {key for key, block in wiring.blocks.items() if isinstance(block, Integrator)}
    looped = {key for loop in loops if len(loop) > 1 and loop & integrators for key in loop}
    return [
        key
        for key, block in wiring.blocks.items()
        if key in looped and not is_known(block) and (isinstance(block, Integrator) or not block.state_size(1.0))
    ]


def loop_guess(graph: SignalGraph, measured: Mapping[str, float], around: Surroundings) -> dict[str, Entries]:
    """Entries for each of the `loop_members`, from the sizes of the `measured` signals."""
    sizes = _signal_sizes(graph, measured, around)
    shape = (around.goal - around.goal.mean()) / (size_of(around.goal) or 1.0)
    guesses = {}
    for key in graph.derived("loop members", lambda: loop_members(graph)):
        block = graph.wiring.blocks[key]
        signals, size = [shape * sizes[wire] for wire in block.inputs], sizes[signal_names(key, block)[0]]
        entries = guess(block, replace(around, signal=signals[0], signals=signals, size=size, port=0, tapped={}))
        if block.jump:
            entries["velocity"] = size_of(signals[0])
        bound = block.bound(entries, around.dt)
        if not isinstance(block, Integrator) and bound.rescaled(1.0, 1.0) is not None:
            entries |= rescaled_entries(bound, 1.0, size / (size_of(bound.output((), *signals)) or size)) or {}
        guesses[key] = entries
    return guesses


def _signal_sizes(graph: SignalGraph, measured: Mapping[str, float], around: Surroundings) -> dict[str, float]:
    known = {key: x for key, x in graph.wiring.blocks.items() if x.inputs and is_known(x)}
    wires = dict(zip(graph.signals, symbols("input", len(graph.signals)), strict=True))
    states = symbols("state", sum(block.state_size(around.dt) for block in known.values()))
    wishes: list[Wish] = [(wires[name], 1.0, size, FIRM) for name, size in measured.items()]
    unused = iter(states)
    for key, block in known.items():
        bound, inputs = block.bound({}, around.dt), [wires[wire] for wire in block.inputs]
        state = [next(unused) for _ in range(block.state_size(around.dt))]
        outputs: list[Value] = list(outputs_of(bound, state, inputs))
        if isinstance(block, Integrator):
            outputs = [inputs[0] * (block.gain / around.rate())]
        wishes += [(x, wires[name], 1.0, FIRM) for x, name in zip(outputs, signal_names(key, block), strict=True)]
    magnitudes = Magnitudes([*wires.values(), *states], [wish[0] for wish in wishes])
    sizes = magnitudes.solve(wishes, np.zeros(1) if around.plain else around.random.normal(0, 1, 97))
    return {name: sizes[wire] for name, wire in wires.items()}

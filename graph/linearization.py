"""The linear response of a graph between two signals, about an operating point."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..blocks.block import Block
from ..blocks.errors import BlockidError
from ..blocks.linear import TransferFunction
from ..blocks.parameters import Value, is_finite_number
from ..blocks.quantizers import UniformQuantizer
from ..blocks.sampled import sampled
from .compiler import Array, Expr, Program, compile_program, derivatives, held, rewritten, substituted, with_slope
from .compiler.derivatives import moving_operands
from .compiler.tangents import Dependence
from .polynomials import transfer_polynomials
from .record import as_step
from .signal_graph import SignalGraph
from .simulation import checked_signals, known_values, noise_blocks, state_vector

MOST_STATES = 1500
_SETTLING_SAMPLES = 100_000
_NEWTON_STEPS = 60
_TOLERANCE = 1e-12


def linearize(
    graph: SignalGraph,
    input: str,
    output: str,
    at: Mapping[str, float] | None = None,
    *,
    state: Mapping[str, Any] | None = None,
    dt: float | None = None,
) -> TransferFunction:
    """The transfer function from small changes of `input` to those of `output`, with the noise off.

    `at` holds signals at constant values; an Input that it leaves out is 0. The graph is linearised about the
    steady state that follows, or about `state`, given block by block as for `simulate(initial=...)`.
    A loop through `input` is opened there, so that from a plant's input to its output is the plant alone.
    """
    if not isinstance(graph, SignalGraph):
        raise BlockidError(f"linearize takes a SignalGraph, such as fit.graph, not a {type(graph).__name__}.")
    checked_signals(graph, [input, output])
    graph = _without_rounding(graph)
    step = _Step(graph, _levels(graph, at), None if dt is None else as_step(dt))
    probe = Expr("input")
    signals, updates = step.traced(input, probe)
    path = _between(updates, probe, signals[output])
    values = [*(updates[index] for index in path), signals[output]]
    slopes = [derivatives(values, symbol) for symbol in (*(step.states[index] for index in path), probe)]
    jumps = {key: signals[graph[key].inputs[0]] for key in _jumps_between(graph, input, output)}
    needed = _at_the_point([*jumps.values(), *chain(*slopes)], probe)
    # Only the states on which a slope depends must settle. A position may drift at a constant speed.
    point = step.steady_state(needed) if state is None else state_vector(step.equations, state)
    numbers = step.evaluated(needed, point)
    for key, level in zip(jumps, numbers, strict=False):
        _check_jump(key, graph[key], level)
    system = numbers[len(jumps) :].reshape(len(slopes), -1).T
    if not np.isfinite(system).all():
        raise BlockidError(f"The slope from {input!r} to {output!r} is not finite there. Choose another `at`.")
    b, a = map(_trimmed, transfer_polynomials(system))
    return sampled(b, a, step.equations.dt)


def _trimmed(coefficients: Array) -> Array:
    """The coefficients, less a tail that is only the rounding of the slopes."""
    significant = np.abs(coefficients) >= np.finfo(float).eps * np.abs(coefficients).max()
    return coefficients[: np.flatnonzero(significant)[-1] + 1]


def _levels(graph: SignalGraph, at: Mapping[str, float] | None) -> dict[str, float]:
    at = {} if at is None else at
    if not isinstance(at, Mapping) or not all(map(is_finite_number, at.values())):
        raise BlockidError("`at` maps signals to single finite numbers, as in {'u': 2.0}.")
    return {name: float(at[name]) for name in checked_signals(graph, list(at))}


def _without_rounding(graph: SignalGraph) -> SignalGraph:
    """The graph with its converters and encoders ideal: their steps are flat, but their trend has slope 1."""
    keys = [key for key, block in graph.wiring.blocks.items() if isinstance(block, UniformQuantizer)]
    return graph.with_params({f"{key}.width": 1.0 for key in keys}) if keys else graph


def _jumps_between(graph: SignalGraph, input: str, output: str) -> list[str]:
    """The blocks between the two signals whose output jumps with their input."""
    import networkx as nx

    opened = nx.restricted_view(graph.wiring.network, [], list(graph.wiring.network.in_edges(input)))
    between = nx.descendants(opened, input) & (nx.ancestors(opened, output) | {output})
    blocks = {key: graph[key] for key in sorted({graph.wiring.producers[name] for name in between})}
    sharp = {key: block for key, block in blocks.items() if block.jump and block.width == 0}
    return [key for key, block in sharp.items() if block.jump == "flat" or not block.state_size(graph.dt or 1.0)]


def _check_jump(key: str, block: Block, level: float) -> None:
    if block.jump == "flat" or level == 0:
        raise BlockidError(
            f"Block {key!r} has no useful slope at {level:g}, because its output jumps. Choose another "
            f"point with at={{{block.inputs[0]!r}: ...}}, end at {block.inputs[0]!r}, or give it a width."
        )


def _at_the_point(values: Sequence[Value], probe: Expr) -> list[Value]:
    """The values with the probe at 0, and without the terms that served only to steer derivatives."""
    return rewritten(
        values, lambda node, operands: 0.0 if node is probe else operands[0] if node.op == "slope" else None
    )


class _Step:
    """One time step of a graph, with some signals held at constant levels."""

    def __init__(self, graph: SignalGraph, levels: dict[str, float], dt: float | None) -> None:
        self.graph, self.levels, self.equations = graph, levels, graph.equations(dt)
        self.states = self.equations.states
        self.sources = dict.fromkeys([*graph.inputs, *noise_blocks(graph)], 0.0)
        self.parameters = known_values(graph, noise=False, job="linearize")

    def traced(self, opened: str | None = None, probe: Value = 0.0) -> tuple[dict[str, Value], list[Value]]:
        """The signals and the next state. The `opened` signal moves only with the probe."""
        levels = self.levels if opened is None else {}

        def intercept(name: str, value: Value) -> Value:
            if name in levels:
                return levels[name]
            if name == opened:
                return held(self.levels.get(name, value)) + probe
            return with_slope(self.levels[name], value) if name in self.levels else value

        return self.equations.step(self.states, self.sources, intercept)

    def evaluated(self, values: Sequence[Value], point: Array) -> Array:
        known = zip([*self.equations.parameters, *self.states], [*self.parameters, *point], strict=True)
        return np.array(substituted(values, {symbol: float(value) for symbol, value in known}), dtype=float)

    def steady_state(self, needed_by: Sequence[Value]) -> Array:
        """A state at which these values stay put: where a run from rest settles, or else one near rest."""
        _, updates = self.traced()
        rest = np.zeros(len(self.states))
        indices = _ancestors(updates, needed_by)
        if not indices:
            return rest
        changes = [updates[index] - self.states[index] for index in indices]
        columns = [changes, *(derivatives(changes, self.states[index]) for index in indices)]
        kernel = compile_program(Program(len(self.parameters), self.states, updates))
        settled = kernel.run(self.parameters[None], kernel.initial_states(rest[None]), [], _SETTLING_SAMPLES).states[0]
        for start in (np.where(np.isfinite(settled), settled, 0.0), rest):
            if (point := self._newton(columns, indices, start.copy())) is not None:
                return point
        where = ", ".join(f"{name} = {level:g}" for name, level in self.levels.items()) or "zero input"
        raise BlockidError(
            f"The graph has no steady state at {where}. Hold the input of each nonlinear block with `at`, "
            "or give the blocks' states with state=."
        )

    @np.errstate(all="ignore")  # A run that diverged is a poor start, and simply fails.
    def _newton(self, columns: Sequence[Sequence[Value]], indices: list[int], point: Array) -> Array | None:
        for _ in range(_NEWTON_STEPS):
            table = self.evaluated(list(chain(*columns)), point).reshape(len(columns), -1)
            if not np.isfinite(table).all():
                return None
            change, jacobian = table[0], table[1:].T
            if (np.abs(change) <= _TOLERANCE * (np.abs(jacobian) @ np.abs(point[indices])) + 1e-300).all():
                return point
            point[indices] -= np.linalg.lstsq(jacobian, change)[0]
        return None


def _states_among(nodes: set[Expr]) -> list[int]:
    indices = sorted({node.index for node in nodes if node.op == "state"})
    if len(indices) > MOST_STATES:
        raise BlockidError(f"Cannot linearize through more than {MOST_STATES:,} states. Shorten the delays.")
    return indices


def _ancestors(updates: Sequence[Value], ends: Sequence[Value]) -> list[int]:
    """The states on which these values depend."""
    return _states_among(Dependence(updates, ends, lambda node: node.operands).needed)


def _between(updates: Sequence[Value], probe: Expr, end: Value) -> list[int]:
    """The states through which a small change of the probe can reach the end."""
    return _states_among(Dependence(updates, [end], moving_operands).reached_by([probe]))

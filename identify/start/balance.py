"""The guess for a block that has none of its own, such as the user's: values that balance its equations."""

import math
from collections.abc import Mapping, Sequence

from ...blocks import ODE, Block, Free
from ...blocks.parameters import Role, Value
from ...graph.compiler import Expr, symbols
from ...graph.wiring import outputs_of, update_of
from .guesses import Entries, Surroundings, between, guess, level_of
from .magnitudes import FIRM, Magnitudes, Wish
from .scenery import size_of

_STATED_WEIGHT = 0.3


@guess.register
def _(block: Block, around: Surroundings) -> Entries:
    unknowns = {name: (value, role) for name, value, role in block.entries() if isinstance(value, Free)}
    parameters = dict(zip(unknowns, symbols("param", len(unknowns)), strict=True))
    inputs, states = symbols("input", len(around.signals)), symbols("state", block.state_size(around.dt))
    bound = block.bound(parameters, around.dt)
    wires = symbols("input", 1) if block.source else inputs
    outputs = outputs_of(bound, states, wires)
    changes = bound.evaluated(states, wires) if isinstance(bound, ODE) else update_of(bound, states, wires)
    magnitudes = Magnitudes([*parameters.values(), *wires, *states], [*outputs, *changes])

    wishes = [*_measured(inputs, outputs, around), *_paces(block, states, changes, around)]
    for state, ends in zip(states, bound.state_limits(around.dt), strict=True):
        wishes += [(state, end, around.log_uniform(0.3, 1), 1.0) for end in ends if end is not None]
    for name, (unknown, role) in unknowns.items():
        lower, upper = _bounds(unknown, role)
        if unknown.start:
            # The first guess takes the starts as they are, so its initial state has to suit them.
            wishes.append((parameters[name], 1.0, unknown.start, FIRM**2 if around.plain else _STATED_WEIGHT))
        elif math.isfinite(upper - lower):
            wishes.append((parameters[name], 1.0, between(lower, upper, around), _STATED_WEIGHT))
    spread = 0.0 if around.plain else around.decades * around.random.uniform(0.2, 1.0)
    sizes = magnitudes.solve(wishes, around.random.normal(0, spread, 97))

    entries = {name: _signed(sizes[parameters[name]], *_bounds(*unknowns[name]), around) for name in unknowns}
    return entries | _initial_state(block.bound(entries, around.dt), states, outputs, sizes, around)


def _bounds(unknown: Free, role: Role) -> tuple[float, float]:
    return role.lower if unknown.min is None else unknown.min, unknown.bounds[1]


def _signed(size: float, lower: float, upper: float, around: Surroundings) -> float:
    """Equations are mostly written so that their parameters are positive."""
    value = size * (1.0 if lower >= 0 else -1.0 if upper <= 0 else around.sign(0.85))
    return value if lower < value < upper or not math.isfinite(upper - lower) else between(lower, upper, around)


def _measured(inputs: Sequence[Expr], outputs: Sequence[Value], around: Surroundings) -> list[Wish]:
    # Round an operating point, it may be the level that the equations balance or the swing.
    measure = level_of if around.plain or around.random.random() < 2 / 3 else size_of
    signals = [*zip(inputs, around.signals, strict=True), *((outputs[i], x) for i, x in around.tapped.items())]
    wishes: list[Wish] = [(value, 1.0, measure(signal), FIRM) for value, signal in signals]
    return wishes if around.tapped else [*wishes, (outputs[around.port], 1.0, around.size, FIRM)]


def _paces(block: Block, states: Sequence[Expr], changes: Sequence[Value], around: Surroundings) -> list[Wish]:
    """Each state moves by about its own size in a time that lies in the data's band."""
    wishes: list[Wish] = []
    common = around.rate()
    for change, state in zip(changes, states, strict=True):
        rate = common if around.random.random() < 0.6 else around.rate()
        if isinstance(block, ODE):
            wishes.append((change, state, rate, FIRM))
        elif (increment := _increment(change, state)) is not None:
            wishes.append((increment, state, min(rate * around.dt, 0.5), FIRM))
        else:
            wishes.append((change, state, around.log_uniform(0.3, 0.9), FIRM))
    return wishes


def _increment(moved: Value, state: Expr) -> Value | None:
    """What is added to the state, if its next value is written as x + ..."""
    while isinstance(moved, Expr) and moved.op in ("add", "sub"):
        moved, other = moved.operands
        if moved is state or other is state:
            return other if moved is state else moved
    return None


def _initial_state(
    block: Block, states: Sequence[Expr], outputs: Sequence[Value], sizes: Mapping[Expr, float], around: Surroundings
) -> Entries:
    """A record that starts away from rest starts with every state away from it, and 0 may be outside the equations."""
    lifted = around.goal[0] / (level_of(around.goal) or 1.0)
    start = {state: lifted * sizes[state] for state in states}
    start |= {outputs[port]: float(signal[0]) for port, signal in around.tapped.items()}
    entries = {}
    for index, (state, (lower, upper)) in enumerate(zip(states, block.state_limits(around.dt), strict=True)):
        # Beyond a limit, a state has no derivative to bring it back.
        value = start[state] if lower is None else max(start[state], lower)
        entries[f"state {index}"] = value if upper is None else min(value, upper)
    return entries

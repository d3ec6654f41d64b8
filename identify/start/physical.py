"""Guesses for the blocks whose parameters have units, from the sizes of their signals, the data's band and dt."""

import math
from collections.abc import Sequence

import numpy as np

from ...blocks import (
    ODE,
    PID,
    Backlash,
    Block,
    ContinuousTransferFunction,
    DifferenceEquation,
    Free,
    Function,
    Integrator,
    ProcessModel,
    RateLimiter,
    Relay,
    StateSpace,
    StickingMass,
)
from ...blocks.continuous import ContinuousSystem
from ...blocks.parameters import Value
from ...graph.compiler import Array, Expr, symbols
from ...graph.wiring import outputs_of
from .guesses import Entries, Surroundings, between, guess, listed, random_denominator
from .magnitudes import Magnitudes
from .scenery import size_of

_MOST_PLACED = 64
"""With more free entries than this in A, its poles are left where chance puts them."""
_FIRM = 10.0


def _rate(around: Surroundings) -> float:
    """In radians per unit of time."""
    return (around.log_uniform(*around.band) if around.plain else around.frequency()) / around.dt


def _sign(around: Surroundings, positive: float) -> float:
    return 1.0 if around.plain or around.random.random() < positive else -1.0


def _level(signal: Array) -> float:
    return float(np.sqrt(np.mean(signal * signal)))


def _limits(around: Surroundings) -> Entries:
    """Close enough to be reached, or they would have no derivative."""
    return {"lower": -around.size * around.log_uniform(0.7, 2), "upper": around.size * around.log_uniform(0.7, 2)}


def _dead_time_and_gain(block: ContinuousSystem, shape: Entries, around: Surroundings) -> tuple[float, float]:
    """The delay at which the response of this shape best matches the goal, and the gain that gives it its size."""
    b, a = block.bound(shape, around.dt).polynomials()
    length = 2 * len(around.goal)
    s = 2j * np.pi * np.fft.rfftfreq(length, around.dt)[1:]
    u, y = (np.fft.rfft(x - x.mean(), length)[1:] for x in (around.signal, around.goal))
    response = u * np.polyval(b, s) / np.polyval(a, s)
    size = np.sqrt(np.sum(np.abs(response) ** 2)) * 2 / length
    if a[-1] == 0:
        # An integrator's drift would hide the delay, so compare slopes.
        response, y = response * s, np.fft.rfft(np.gradient(around.goal) - np.gradient(around.goal).mean(), length)[1:]
    match = np.fft.irfft(np.nan_to_num(np.r_[0, response.conj() * y]), length)
    bounds = block.dead_time.bounds if isinstance(block.dead_time, Free) else (block.dead_time,) * 2
    reach = min(block.state_size(around.dt) - block.order() - 1, length // 4)
    first = int(np.clip(bounds[0] / around.dt, 0, max(reach, 0)))
    lag = first + int(np.abs(match[first : max(reach, first) + 1]).argmax())
    sign = math.copysign(1.0, match[lag]) * _sign(around, 0.85)
    if not around.plain and around.random.random() < 0.3:
        lag = int(around.log_uniform(first + 1, max(reach, first) + 1)) - 1
    return (lag + 0.4) * around.dt, sign * around.size / size if 0 < size < math.inf else 1.0


def _unknown(block: Block, entries: Entries) -> Entries:
    values = block.parameters()
    return {name: value for name, value in entries.items() if isinstance(values.get(name), Free)}


@guess.register
def _(block: ProcessModel, around: Surroundings) -> Entries:
    lags = [around.log_uniform(0.25, 4) / _rate(around) / 4**i for i in range(len(block.time_constants))]
    leads = [_sign(around, 0.6) * around.log_uniform(0.03, 1) / _rate(around) for _ in block.leads]
    shape = _unknown(block, listed("time_constants", sorted(lags, reverse=True)) | listed("leads", leads))
    dead_time, gain = _dead_time_and_gain(block, shape | {"gain": 1.0}, around)
    return shape | {"gain": gain, "dead_time": dead_time}


def _continuous_denominator(order: int, around: Surroundings) -> Array:
    polynomial = np.ones(1)
    while (missing := order + 1 - len(polynomial)) > 0:
        rate = _rate(around) * 2 ** ((len(polynomial) - 1) * around.plain)
        resonant = missing > 1 and (around.plain or around.random.random() < 0.7)
        factor = [1.0, 2 * around.log_uniform(0.05, 2) * rate, rate**2] if resonant else [1.0, rate]
        polynomial = np.convolve(polynomial, factor)
    return polynomial


@guess.register
def _(block: ContinuousTransferFunction, around: Surroundings) -> Entries:
    poles = max(index for index, value in enumerate(block.a) if value != 0)
    a = _continuous_denominator(poles, around)
    known = [value / x for value, x in zip(block.a, a, strict=False) if isinstance(value, float) and value]
    weights = np.where(np.arange(len(block.b)) == len(block.b) - 1, 1.0, around.random.normal(0, 0.3, len(block.b)))
    b = weights / _rate(around) ** np.arange(len(block.b))[::-1]
    a *= known[0] if known else 1.0
    dead_time, gain = _dead_time_and_gain(block, _unknown(block, listed("b", b) | listed("a", a)), around)
    if not known and not any(isinstance(value, Free) for value in block.b):
        a /= gain
    return listed("b", b * gain) | listed("a", a) | {"dead_time": dead_time}


@guess.register
def _(block: Integrator, around: Surroundings) -> Entries:
    return _limits(around) | {"gain": _sign(around, 0.8) * around.size * _rate(around) / size_of(around.signal)}


@guess.register
def _(block: PID, around: Surroundings) -> Entries:
    kp = block.kp if isinstance(block.kp, float) else _sign(around, 0.8) * around.size / size_of(around.signal)
    rate = _rate(around)
    return _limits(around) | {
        "kp": kp,
        "ki": (kp or around.size / size_of(around.signal)) * rate * around.log_uniform(0.02, 1),
        "kd": kp / rate * around.log_uniform(0.003, 0.3),
        "tf": around.dt * around.log_uniform(0.5, 8),
    }


@guess.register
def _(block: StickingMass, around: Surroundings) -> Entries:
    force, rate = _level(around.signal), _rate(around)
    speed = around.size * (rate if around.port else 1.0)
    if 0 in around.tapped or 1 in around.tapped:
        speed = _level(around.tapped[0] if 0 in around.tapped else np.diff(around.tapped[1]) / around.dt) or speed
    dry = force * around.log_uniform(0.02, 0.8)
    return {
        "mass": force / (speed * rate) * around.log_uniform(0.03, 3),
        "coulomb": dry,
        "static": dry * around.log_uniform(1, 1.7),
        "velocity": speed * around.log_uniform(0.03, 0.7),
        "viscous": force / speed * around.log_uniform(0.05, 1.5),
        "load": 0.0,
        "exponent": 2.0,
    }


@guess.register
def _(block: StateSpace, around: Surroundings) -> Entries:
    order, random = len(block.A), around.random
    free = np.array([[isinstance(value, Free) for value in row] for row in block.A])
    a = np.where(free, 0.6 * np.eye(order) + random.normal(0, 0.2 / order**0.5, free.shape), block.A).astype(float)
    if free.sum() <= _MOST_PLACED:
        _place_poles(a, free, random_denominator(order, around))
    sizes = np.array([size_of(signal) or 1.0 for signal in around.signals])
    matrices = {
        "A": a,
        "B": random.standard_normal((order, len(sizes))) / sizes,
        "C": random.standard_normal((len(block.C), order)),
        "D": np.zeros((len(block.C), len(sizes))),
    }
    return {
        f"{name}[{row}][{column}]": float(value)
        for name, matrix in matrices.items()
        for (row, column), value in np.ndenumerate(matrix)
    }


def _place_poles(a: Array, free: Array, wanted: Array) -> None:
    """Move the free entries towards this characteristic polynomial, which is linear in any one row."""
    for row in np.flatnonzero(free.any(axis=1)):
        columns, present = np.flatnonzero(free[row]), np.poly(a)
        nudges = (np.outer(np.eye(len(a))[row], np.eye(len(a))[column]) for column in columns)
        slopes = np.array([np.poly(a + nudge) - present for nudge in nudges]).real
        a[row, columns] += np.linalg.lstsq(slopes.T, wanted - present.real, rcond=1e-6)[0]


@guess.register
def _(block: Backlash, around: Surroundings) -> Entries:
    return {"gap": size_of(around.signal) * around.log_uniform(0.05, 2)}


@guess.register
def _(block: RateLimiter, around: Surroundings) -> Entries:
    """Slower than the input's steepest moves, since a limit that is never reached has no derivative."""
    steepest = float(np.abs(np.diff(around.signal, prepend=0.0)).max()) / around.dt
    slowest = size_of(around.signal) * around.band[0] / around.dt
    rate = around.log_uniform(min(slowest, steepest / 20), steepest / 2)
    return {"rise": rate, "fall": rate}


@guess.register
def _(block: Relay, around: Surroundings) -> Entries:
    size, swing = size_of(around.signal), around.size * _sign(around, 0.8)
    return {
        "low": -swing,
        "high": swing,
        "threshold": float(np.quantile(around.signal, 0.5 if around.plain else around.random.uniform(0.1, 0.9))),
        "hysteresis": size * around.log_uniform(0.05, 2),
        "width": 0.3 * size,
    }


@guess.register(Function)
@guess.register(DifferenceEquation)
@guess.register(ODE)
def _(block: Function | DifferenceEquation | ODE, around: Surroundings) -> Entries:
    unknowns = {name: value for name, value in block.parameters().items() if isinstance(value, Free)}
    parameters = dict(zip(unknowns, symbols("param", len(unknowns)), strict=True))
    inputs, states = symbols("input", len(around.signals)), symbols("state", block.state_size(around.dt))
    bound = block.bound(parameters, around.dt)
    outputs = outputs_of(bound, states, inputs)
    changes = [] if isinstance(bound, Function) else bound.evaluated(states, inputs)
    magnitudes = Magnitudes([*parameters.values(), *inputs, *states], [*outputs, *changes])

    # Round an operating point, it may be the level that the equations balance or the swing.
    share = 1.0 if around.plain else around.random.choice([0.0, 1.0, 1.0])
    sizes = [_level(x) ** share * size_of(x) ** (1 - share) for x in (*around.signals, *around.tapped.values())]
    sized = [*inputs, *(outputs[port] for port in around.tapped)]
    wishes = [(value, 1.0, size, _FIRM) for value, size in zip(sized, sizes, strict=True)]
    wishes += [] if around.tapped else [(outputs[around.port], 1.0, around.size, _FIRM)]
    wishes += _paces(block, states, changes, around)
    drawn = {name: _stated(unknown, around) for name, unknown in unknowns.items()}
    wishes += [(parameters[name], 1.0, value, 0.3) for name, value in drawn.items() if value is not None]
    spread = 0.0 if around.plain else around.decades * around.random.uniform(0.2, 1.0)
    found = magnitudes.solve(wishes, around.random.normal(0, spread, 97))

    entries = {}
    for name, unknown in unknowns.items():
        lower, upper = unknown.bounds
        sign = 1.0 if lower >= 0 else -1.0 if upper <= 0 else _sign(around, 0.85)
        value = sign * found[parameters[name]]
        inside = lower < value < upper or not math.isfinite(upper - lower)
        entries[name] = value if inside else between(lower, upper, around)
    # A record that starts away from rest starts with every state away from it, and 0 may be outside the equations.
    lifted = around.goal[0] / (_level(around.goal) or 1.0)
    start = {state: lifted * found[state] for state in states}
    start |= {outputs[port]: float(signal[0]) for port, signal in around.tapped.items()}
    return entries | {f"state {index}": start[state] for index, state in enumerate(states)}


def _stated(unknown: Free, around: Surroundings) -> float | None:
    """What the user has said of an unknown's size."""
    lower, upper = unknown.bounds
    return unknown.start or (between(lower, upper, around) if math.isfinite(upper - lower) else None)


def _paces(
    block: Block, states: Sequence[Expr], changes: Sequence[Value], around: Surroundings
) -> list[tuple[Value, Value, float, float]]:
    """Each state moves by about its own size in a time that lies in the data's band."""
    if isinstance(block, ODE):
        rate = _rate(around)
        return [
            (slope, state, rate if around.random.random() < 0.6 else _rate(around), _FIRM)
            for slope, state in zip(changes, states, strict=True)
        ]
    wishes = []
    for moved, state in zip(changes, states, strict=True):
        increment = _increment(moved, state)
        share = around.log_uniform(0.3, 0.9) if increment is moved else min(_rate(around) * around.dt, 0.5)
        wishes.append((increment, state, share, _FIRM))
    return wishes


def _increment(moved: Value, state: Expr) -> Value:
    """What is added to the state in x + ..., or else all of its next value."""
    term = moved
    while isinstance(term, Expr) and term.op in ("add", "sub"):
        term, other = term.operands
        if term is state or other is state:
            return other if term is state else term
    return moved

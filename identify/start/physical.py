"""Guesses for the blocks whose parameters have units, from the sizes of their signals, the data's band and dt."""

import math

import numpy as np

from ...blocks import (
    PID,
    Backlash,
    Block,
    ContinuousTransferFunction,
    Free,
    Integrator,
    ProcessModel,
    RateLimiter,
    Relay,
    StateSpace,
    StickingMass,
)
from ...blocks.continuous import ContinuousSystem
from ...graph.compiler import Array
from .guesses import SMOOTHING, Entries, Surroundings, guess, level_of, listed, random_denominator
from .scenery import size_of

_MOST_PLACED = 64
"""With more free entries than this in A, its poles are left where chance puts them."""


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
    sign = math.copysign(1.0, match[lag]) * around.sign(0.85)
    if not around.plain and around.random.random() < 0.3:
        lag = int(around.log_uniform(first + 1, max(reach, first) + 1)) - 1
    return (lag + 0.4) * around.dt, sign * around.size / size if 0 < size < math.inf else 1.0


def _unknown(block: Block, entries: Entries) -> Entries:
    values = block.parameters()
    return {name: value for name, value in entries.items() if isinstance(values.get(name), Free)}


@guess.register
def _(block: ProcessModel, around: Surroundings) -> Entries:
    lags = [around.log_uniform(0.25, 4) / around.rate() / 4**i for i in range(len(block.time_constants))]
    leads = [around.sign(0.6) * around.log_uniform(0.03, 1) / around.rate() for _ in block.leads]
    shape = _unknown(block, listed("time_constants", sorted(lags, reverse=True)) | listed("leads", leads))
    dead_time, gain = _dead_time_and_gain(block, shape | {"gain": 1.0}, around)
    return shape | {"gain": gain, "dead_time": dead_time}


def _continuous_denominator(order: int, around: Surroundings) -> Array:
    polynomial = np.ones(1)
    while (missing := order + 1 - len(polynomial)) > 0:
        rate = around.rate() * 2 ** ((len(polynomial) - 1) * around.plain)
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
    b = weights / around.rate() ** np.arange(len(block.b))[::-1]
    a *= known[0] if known else 1.0
    dead_time, gain = _dead_time_and_gain(block, _unknown(block, listed("b", b) | listed("a", a)), around)
    if not known and not any(isinstance(value, Free) for value in block.b):
        a /= gain
    return listed("b", b * gain) | listed("a", a) | {"dead_time": dead_time}


@guess.register
def _(block: Integrator, around: Surroundings) -> Entries:
    return _limits(around) | {"gain": around.sign(0.8) * around.size * around.rate() / size_of(around.signal)}


@guess.register
def _(block: PID, around: Surroundings) -> Entries:
    kp = block.kp if isinstance(block.kp, float) else around.sign(0.8) * around.size / size_of(around.signal)
    rate = around.rate()
    return _limits(around) | {
        "kp": kp,
        "ki": (kp or around.size / size_of(around.signal)) * rate * around.log_uniform(0.02, 1),
        "kd": kp / rate * around.log_uniform(0.003, 0.3),
        "tf": around.dt * around.log_uniform(0.5, 8),
    }


@guess.register
def _(block: StickingMass, around: Surroundings) -> Entries:
    force, rate = level_of(around.signal), around.rate()
    speed = around.size * (rate if around.port else 1.0)
    if 0 in around.tapped or 1 in around.tapped:
        speed = level_of(around.tapped[0] if 0 in around.tapped else np.diff(around.tapped[1]) / around.dt) or speed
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
    size, swing = size_of(around.signal), around.size * around.sign(0.8)
    return {
        "low": -swing,
        "high": swing,
        "threshold": float(np.quantile(around.signal, 0.5 if around.plain else around.random.uniform(0.1, 0.9))),
        "hysteresis": size * around.log_uniform(0.05, 2),
        "width": SMOOTHING * size,
    }

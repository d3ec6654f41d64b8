"""Plausible values for one block, given the signal that enters it. Register a block's own with `guess.register`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np

from ...blocks import ARMANoise, Block, Constant, Gain, Polynomial, Quantizer, TransferFunction
from ...blocks.curves import Curve
from ...blocks.friction import SmoothFriction, Stribeck
from ...blocks.limits import Band, DeadZone
from ...graph.compiler import Array
from ..stability import pole_radius, pulled_in
from .equation_error import equation_error
from .scenery import band, size_of

Entries = dict[str, float]

SMOOTHING = 0.3
"""The first width of a smoothed jump, relative to the size of the block's input."""


@dataclass(frozen=True)
class Surroundings:
    random: np.random.Generator
    signal: Array
    """What enters the block's first input, with the blocks before it already guessed."""
    size: float
    """About how large the output should be. A block with a free gain is scaled to it afterwards."""
    goal: Array
    """The stand-in for the nearest sensor downstream."""
    band: tuple[float, float]
    """Where that sensor has its power, in radians a sample."""
    dt: float
    plain: bool
    """Whether to give the most ordinary guess instead of a random one."""
    decades: float
    """How far from 1 to look for a value that nothing gives a size to."""
    signals: Sequence[Array]
    """What enters each input."""
    port: int
    """The output that `size` speaks of."""
    tapped: Mapping[int, Array]
    """The stand-ins for those outputs that a sensor reads in their own units."""
    unstable: bool = False
    """Whether the data has shown the block to be unstable, and the predictor allows for that."""

    def log_uniform(self, low: float, high: float) -> float:
        share = 0.5 if self.plain else self.random.random()
        return float(low * (high / low) ** share)

    @cached_property
    def _input_band(self) -> tuple[float, float]:
        return band(self.signal)

    def frequency(self) -> float:
        """In radians a sample: in the sensor's band or now and then the input's, or somewhat beyond it."""
        low, high = self.band if self.plain or self.random.random() < 0.75 else self._input_band
        top = min(2 * high, math.pi)
        return self.log_uniform(low / 2, top) if self.random.random() < 0.5 else self.random.uniform(low / 2, top)

    def rate(self) -> float:
        """A frequency in radians per unit of time."""
        return (self.log_uniform(*self.band) if self.plain else self.frequency()) / self.dt

    def sign(self, chance_of_plus: float) -> float:
        return 1.0 if self.plain or self.random.random() < chance_of_plus else -1.0


def listed(field: str, values: Array | list[float], first: int = 0) -> Entries:
    return {f"{field}[{index}]": float(value) for index, value in enumerate(values, first)}


def level_of(signal: Array) -> float:
    return float(np.sqrt(np.mean(signal * signal)))


@singledispatch
def guess(block: object, around: Surroundings) -> Entries:
    """Values for a block's entries, and as "state 0" and so on for its initial state."""
    raise NotImplementedError("balance.py registers the guess for any other block.")


def between(lower: float, upper: float, around: Surroundings) -> float:
    if upper > lower >= 0 and (lower > 0 or around.random.random() < 0.5):
        return around.log_uniform(lower or upper / 1000, upper)
    return lower + (upper - lower) * (0.55 if around.plain else around.random.random())


@guess.register
def _(block: TransferFunction, around: Surroundings) -> Entries:
    taps = [index for index, value in enumerate(block.b) if value != 0]
    poles, lead = len(block.a) - 1, block.a[0] if isinstance(block.a[0], float) else 1.0
    if around.plain or around.random.random() < 0.1:
        numerator, denominator = equation_error(around.signal, around.goal, taps, poles)
        denominator = denominator if around.unstable else stable(denominator)
    else:
        numerator, denominator = np.zeros(len(taps)), random_denominator(poles, around)
    if not numerator.any():
        flat = around.random.random() < 0.4
        numerator = around.random.standard_normal(len(taps)) * (0.1 if flat else 1.0)
        numerator[around.random.integers(len(taps) or 1) :][:1] += flat
    return {f"b[{index}]": value for index, value in zip(taps, numerator.tolist(), strict=True)} | listed(
        "a", denominator * lead
    )


def stable(denominator: Array) -> Array:
    return pulled_in(denominator, 0.98) if pole_radius(denominator) >= 1 else denominator


def random_denominator(order: int, around: Surroundings) -> Array:
    polynomial = np.ones(1)
    while (missing := order + 1 - len(polynomial)) > 0:
        frequency = around.frequency()
        if missing > 1 and around.random.random() < 0.7:
            radius = math.exp(-min(frequency, 1.0) * around.log_uniform(0.1, 1.5))
            factor = [1.0, -2 * radius * math.cos(frequency), radius**2]
        else:
            factor = [1.0, -math.exp(-frequency) if frequency < 2 else math.exp(frequency - math.pi) * 0.8]
        polynomial = np.convolve(polynomial, factor)
    return polynomial


@guess.register
def _(block: ARMANoise, around: Surroundings) -> Entries:
    entries = {"std": 0.5 * size_of(around.goal)}
    for name, polynomial in (("ar", block.ar), ("ma", block.ma)):
        white = around.plain or around.random.random() < 0.6
        roots = np.zeros(len(polynomial) - 1) if white else around.random.uniform(-0.7, 0.7, len(polynomial) - 1)
        entries |= listed(name, np.eye(1, len(polynomial))[0] if white else np.atleast_1d(np.poly(roots)))
    return entries


@guess.register
def _(block: Gain, around: Surroundings) -> Entries:
    return {"k": 1.0 if around.plain or around.random.random() < 0.6 else -1.0}


@guess.register
def _(block: Constant, around: Surroundings) -> Entries:
    return {"value": 0.0}


def _random_shape(x: Array, around: Surroundings) -> Array:
    """Mostly the straight line, and otherwise a cubic that may well be even."""
    z = (x - around.signal.mean()) / size_of(around.signal)
    if around.plain or around.random.random() < 0.6:
        return x / size_of(around.signal)
    slope, bow, twist = around.random.standard_normal(3) * (1.0, 0.7, 0.2)
    return slope * z + bow * z * z + twist * z**3  # type: ignore[no-any-return]


@guess.register
def _(block: Polynomial, around: Surroundings) -> Entries:
    x = around.signal[:: max(1, len(around.signal) // 64)]
    used = [index for index, value in enumerate(block.coefficients) if value != 0]
    used = used[1:] if isinstance(block.basis, str) and len(used) > 1 and used[0] == 0 else used
    terms = block.terms(x)
    columns = np.nan_to_num(np.array([terms[index] + 0 * x for index in used]).T)
    sizes = np.abs(columns).max(axis=0) + 1e-300
    weights = np.linalg.lstsq(columns / sizes, _random_shape(x, around), rcond=1e-8)[0] / sizes
    return {"coefficients[0]": 0.0} | {f"coefficients[{i}]": w for i, w in zip(used, weights.tolist(), strict=True)}


def placed_knots(signal: Array, count: int) -> Array:
    """Half by the signal's quantiles and half evenly, so that knots are dense where it dwells but cover its tails."""
    values = np.sort(signal)
    if not values[-1] > values[0]:
        return values[0] + np.linspace(-1, 1, count) * (abs(values[0]) or 1.0)  # type: ignore[no-any-return]
    low, high = values[len(values) // 2000], values[-1 - len(values) // 2000]
    low, high = (low, high) if high > low else (values[0], values[-1])
    grid = np.linspace(low, high, 200)
    shares = np.searchsorted(values, grid) / len(values) + np.linspace(0, 1, len(grid))
    return np.interp(np.linspace(shares[0], shares[-1], count), shares, grid)


@guess.register
def _(block: Curve, around: Surroundings) -> Entries:
    placed = placed_knots(around.signal, len(block.knots))
    knots = np.array([x if isinstance(x, float) else place for x, place in zip(block.knots, placed, strict=True)])
    return listed("knots", knots) | listed("values", _random_shape(knots, around))


@guess.register
def _(block: Band, around: Surroundings) -> Entries:
    typical = (0.2, 0.45) if isinstance(block, DeadZone) else (0.03, 0.3)
    shares = [around.log_uniform(*typical), 1 - around.log_uniform(*typical)]
    if not around.plain and around.random.random() < 0.3:
        shares = sorted(around.random.random(2))
    # On a signal with few levels the quantiles would be the levels themselves, where a limit does nothing.
    evenly = around.signal.min() + np.ptp(around.signal) * np.array(shares)
    limits = 0.85 * np.quantile(around.signal, shares) + 0.15 * evenly
    return dict(zip(("lower", "upper"), limits.tolist(), strict=True))


@guess.register(Stribeck)
@guess.register(SmoothFriction)
def _(block: Block, around: Surroundings) -> Entries:
    speed, dry = size_of(around.signal), around.size * around.log_uniform(0.25, 1.0)
    slopes = [slope * around.log_uniform(0.5, 2) / speed for slope in (5, 1, 5)]
    return listed("slopes", slopes) | {
        "coulomb": dry,
        "static": dry * around.log_uniform(0.8, 2.0),
        "stribeck": dry,
        "velocity": speed * (1.0 if around.plain else around.log_uniform(0.01, 1.0)),
        "viscous": around.size / speed * around.log_uniform(0.25, 1.0),
        "exponent": 2.0,
        "width": SMOOTHING * speed,
    }


@guess.register
def _(block: Quantizer, around: Surroundings) -> Entries:
    cells = len(block.thresholds) + 1
    jitter = 0.0 if around.plain else around.random.uniform(-0.4, 0.4, cells - 1)
    thresholds = np.quantile(around.signal, (np.arange(1, cells) + jitter) / cells)
    levels = np.linspace(-1, 1, cells) * around.size
    return listed("thresholds", thresholds) | listed("levels", levels) | {"width": SMOOTHING * size_of(around.signal)}

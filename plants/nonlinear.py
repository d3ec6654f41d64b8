"""Linear blocks joined with static nonlinearities."""

from typing import Unpack

from ..blocks import Block, Free, Gain, Integrator, SmoothFriction, Stribeck
from ..blocks.parameters import positive_number
from ..graph import SignalGraph
from .parts import (
    Dynamics,
    Nonlinearity,
    Number,
    Options,
    Terms,
    curve,
    dynamics,
    equation_error,
    fed_back,
    output_error,
    transfer_function,
)


def hammerstein(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """m = f(u), x = (B / A) m, y = x + offset + v"""
    chain = {"m": curve(f), "x": transfer_function(b, a, delay)}
    return output_error(chain, ar, ma, **options)


def hammerstein_car(
    f: Nonlinearity = 3, b: Terms = 2, a: Terms = 2, *, delay: int = 1, **options: Unpack[Options]
) -> SignalGraph:
    """m = f(u), A y = B m + offset + e, where B is "x.b" and A is "y.a"."""
    return hammerstein_cararma(f, b, a, 0, 0, delay=delay, **options)


def hammerstein_cararma(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    ar: Terms = 1,
    ma: Terms = 1,
    *,
    delay: int = 1,
    **options: Unpack[Options],
) -> SignalGraph:
    """m = f(u), A y = B m + offset + (MA / AR) e, where B is "x.b" and A is "y.a"."""
    return equation_error({"m": curve(f)}, transfer_function(b, a, delay), ar, ma, **options)


def wiener(
    b: Terms = 2,
    a: Terms = 2,
    f: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """x = (B / A) u, m = f(x), y = m + offset + v"""
    chain = {"x": transfer_function(b, a, delay), "m": curve(f)}
    return output_error(chain, ar, ma, **options)


def hammerstein_wiener(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    g: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """m = f(u), x = (B / A) m, w = g(x), y = w + offset + v"""
    chain = {"m": curve(f), "x": transfer_function(b, a, delay), "w": curve(g)}
    return output_error(chain, ar, ma, **options)


def wiener_hammerstein(
    first: Dynamics = 2,
    f: Nonlinearity = 3,
    second: Dynamics = 2,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """x = first(u), m = f(x), w = second(m), y = w + offset + v. Each linear block gets the delay."""
    chain = {"x": dynamics(first, delay, "first"), "m": curve(f), "w": dynamics(second, delay, "second")}
    return output_error(chain, ar, ma, **options)


def sandwich(
    first: Dynamics = 2,
    friction: Block | None = None,
    second: Dynamics = 2,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """x = first(u), m = friction(x), w = second(m), y = w + offset + v; by default an unknown Stribeck."""
    f = Stribeck() if friction is None else friction
    return wiener_hammerstein(first, f, second, ar=ar, ma=ma, delay=delay, **options)


def nonlinear_feedback(
    b: Terms = 2,
    a: Terms = 2,
    f: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    **options: Unpack[Options],
) -> SignalGraph:
    """x = (B / A) s, s = u + offset - m, m = f(x), y = x + v

    An unknown polynomial starts at x^2: linear feedback only moves the poles, which A does already.
    """
    linear, feedback = transfer_function(b, a, delay), curve(f, lowest=2)
    return fed_back({"x": linear("s"), "m": feedback("x")}, ("s", "u", "m"), "x", ar, ma, **options)


def servo(
    damping: Number = Free(),
    gain: Number = Free(),
    coulomb: Number = Free(),
    *,
    width: float = 0.05,
    **options: Unpack[Options],
) -> SignalGraph:
    """d speed / dt = gain u - damping speed - coulomb tanh(speed / width) + offset; y = speed + v

    Each sample is one Euler step. The parameters are "friction.viscous", "drive.k" and "friction.coulomb",
    for unit inertia. Back EMF and viscous friction both multiply the speed, so no data can tell them apart:
    `damping` is their sum.
    """
    slopes = (5.0, 1.0, 1 / positive_number(width, "width"))
    friction = SmoothFriction(0.0, coulomb, damping, slopes)
    blocks = {"drive": Gain(gain)("u"), "speed": Integrator()("torque"), "friction": friction("speed")}
    return fed_back(blocks, ("torque", "drive", "friction"), "speed", 0, 0, **options)

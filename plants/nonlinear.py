"""Linear blocks joined with static nonlinearities."""

from ..blocks import Block, Free, Gain, Integrator, SmoothFriction, Stribeck, Sum
from ..blocks.parameters import positive_number
from ..graph import SignalGraph
from .parts import (
    Dynamics,
    Nonlinearity,
    Number,
    Offset,
    Terms,
    curve,
    dynamics,
    equation_error,
    measured,
    noise_for,
    offset_for,
    output_error,
    total,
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
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """m = f(u), x = (B / A) m, y = x + offset + v"""
    chain = {"m": curve(f), "x": transfer_function(b, a, delay)}
    return measured(output_error(chain, ar, ma, std, offset), sensor, dt)


def hammerstein_car(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """m = f(u), A y = B m + offset + e, where B is "x.b" and A is "y.a"."""
    return hammerstein_cararma(f, b, a, 0, 0, delay=delay, std=std, offset=offset, sensor=sensor, dt=dt)


def hammerstein_cararma(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    ar: Terms = 1,
    ma: Terms = 1,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """m = f(u), A y = B m + offset + (MA / AR) e, where B is "x.b" and A is "y.a"."""
    blocks = equation_error({"m": curve(f)}, transfer_function(b, a, delay), ar, ma, std, offset)
    return measured(blocks, sensor, dt)


def wiener(
    b: Terms = 2,
    a: Terms = 2,
    f: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """x = (B / A) u, m = f(x), y = m + offset + v"""
    chain = {"x": transfer_function(b, a, delay), "m": curve(f)}
    return measured(output_error(chain, ar, ma, std, offset), sensor, dt)


def hammerstein_wiener(
    f: Nonlinearity = 3,
    b: Terms = 2,
    a: Terms = 2,
    g: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """m = f(u), x = (B / A) m, w = g(x), y = w + offset + v"""
    chain = {"m": curve(f), "x": transfer_function(b, a, delay), "w": curve(g)}
    return measured(output_error(chain, ar, ma, std, offset), sensor, dt)


def wiener_hammerstein(
    first: Dynamics = 2,
    f: Nonlinearity = 3,
    second: Dynamics = 2,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """x = first(u), m = f(x), w = second(m), y = w + offset + v. Each linear block gets the delay."""
    chain = {"x": dynamics(first, delay, "first"), "m": curve(f), "w": dynamics(second, delay, "second")}
    return measured(output_error(chain, ar, ma, std, offset), sensor, dt)


def sandwich(
    first: Dynamics = 2,
    friction: Block | None = None,
    second: Dynamics = 2,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """x = first(u), m = friction(x), w = second(m), y = w + offset + v. The default is an unknown Stribeck."""
    f = Stribeck() if friction is None else friction
    return wiener_hammerstein(
        first, f, second, ar=ar, ma=ma, delay=delay, std=std, offset=offset, sensor=sensor, dt=dt
    )


def nonlinear_feedback(
    b: Terms = 2,
    a: Terms = 2,
    f: Nonlinearity = 3,
    *,
    delay: int = 1,
    ar: Terms = 0,
    ma: Terms = 0,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """x = (B / A) s, s = u + offset - m, m = f(x), y = x + v

    An unknown polynomial starts at x^2: linear feedback only moves the poles, which A does already.
    """
    linear, feedback = transfer_function(b, a, delay), curve(f, lowest=2)
    added, noise = offset_for((linear, feedback), offset), noise_for((linear, feedback), ar, ma, std)
    loop = {"s": Sum("+-" + "+" * len(added))("u", "m", *added), "x": linear("s"), "m": feedback("x")}
    return measured(added | loop | noise | {"y": total("x", *noise)}, sensor, dt)


def servo(
    damping: Number = Free(),
    gain: Number = Free(),
    coulomb: Number = Free(),
    *,
    width: float = 0.05,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """d speed / dt = gain u - damping speed - coulomb tanh(speed / width) + offset, by Euler's rule; y = speed + v

    The parameters are "friction.viscous", "drive.k" and "friction.coulomb", each for unit inertia. Back EMF and
    viscous friction both multiply the speed, so no data can tell them apart: `damping` is their sum.
    """
    slopes = (5.0, 1.0, 1 / positive_number(width, "width"))
    parts = {"drive": Gain(gain)("u"), "friction": SmoothFriction(0.0, coulomb, damping, slopes)("speed")}
    load, noise = offset_for(parts.values(), offset), noise_for(parts.values(), 0, 0, std)
    motion = {"torque": Sum("+-" + "+" * len(load))(*parts, *load), "speed": Integrator()("torque")}
    return measured(parts | load | motion | noise | {"y": total("speed", *noise)}, sensor, dt)

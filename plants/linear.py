"""The linear model families. In each, "x.b" is the numerator B and "v" is the noise."""

from ..blocks import Block
from ..graph import SignalGraph
from .parts import Number, Offset, Terms, equation_error, measured, output_error, transfer_function


def fir(
    b: Terms = 10,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """y = B u + offset + e"""
    return oe(b, 0, delay=delay, std=std, offset=offset, sensor=sensor, dt=dt)


def arx(
    b: Terms = 2,
    a: Terms = 2,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """A y = B u + offset + e, where A is "y.a"."""
    return armax(b, a, 0, delay=delay, std=std, offset=offset, sensor=sensor, dt=dt)


def armax(
    b: Terms = 2,
    a: Terms = 2,
    ma: Terms = 1,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """A y = B u + offset + MA e, where A is "y.a"."""
    return measured(equation_error({}, transfer_function(b, a, delay), 0, ma, std, offset), sensor, dt)


def oe(
    b: Terms = 2,
    a: Terms = 2,
    *,
    delay: int = 1,
    std: Number | None = None,
    offset: Offset = None,
    sensor: Block | None = None,
    dt: float | None = None,
) -> SignalGraph:
    """Output error: y = (B / A) u + offset + e, where A is "x.a"."""
    return box_jenkins(b, a, 0, 0, delay=delay, std=std, offset=offset, sensor=sensor, dt=dt)


def box_jenkins(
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
    """y = (B / A) u + offset + (MA / AR) e, where A is "x.a"."""
    return measured(output_error({"x": transfer_function(b, a, delay)}, ar, ma, std, offset), sensor, dt)

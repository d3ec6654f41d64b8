"""The linear model families. In each, "x.b" is the numerator B and "v" is the noise."""

from typing import Unpack

from ..graph import SignalGraph
from .parts import Options, Terms, equation_error, output_error, transfer_function


def fir(b: Terms = 10, *, delay: int = 1, **options: Unpack[Options]) -> SignalGraph:
    """y = B u + offset + e"""
    return oe(b, 0, delay=delay, **options)


def arx(b: Terms = 2, a: Terms = 2, *, delay: int = 1, **options: Unpack[Options]) -> SignalGraph:
    """A y = B u + offset + e, where A is "y.a"."""
    return armax(b, a, 0, delay=delay, **options)


def armax(b: Terms = 2, a: Terms = 2, ma: Terms = 1, *, delay: int = 1, **options: Unpack[Options]) -> SignalGraph:
    """A y = B u + offset + MA e, where A is "y.a"."""
    return equation_error({}, transfer_function(b, a, delay), 0, ma, **options)


def oe(b: Terms = 2, a: Terms = 2, *, delay: int = 1, **options: Unpack[Options]) -> SignalGraph:
    """Output error: y = (B / A) u + offset + e, where A is "x.a"."""
    return box_jenkins(b, a, 0, 0, delay=delay, **options)


def box_jenkins(
    b: Terms = 2, a: Terms = 2, ar: Terms = 1, ma: Terms = 1, *, delay: int = 1, **options: Unpack[Options]
) -> SignalGraph:
    """y = (B / A) u + offset + (MA / AR) e, where A is "x.a"."""
    return output_error({"x": transfer_function(b, a, delay)}, ar, ma, **options)

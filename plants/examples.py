"""The plants on which the papers' methods are compared.

H1 is the example of Xiong, Fan and Ding (J. Appl. Math. 2012, article 684074); H2 adds coloured noise.
S and V are reconstructed from the prose of Lei, Zhang and Lu (PLOS ONE 2025, e0321175), with our own values.
With `unknown=True`, each gives the model to fit instead: the leading numerator coefficients stay at 1.
"""

from collections.abc import Sequence

from ..blocks import Free, Quantizer, SmoothFriction
from ..graph import SignalGraph
from .nonlinear import hammerstein_cararma, sandwich, servo

_H_UNKNOWNS = ("m", "x.b[2]", "y.a", "v")


def example_h1(std: float = 0.5, *, unknown: bool = False) -> SignalGraph:
    """(1 - 1.35 z^-1 + 0.75 z^-2) y = (z^-1 + 1.68 z^-2) (u + 0.5 u^2 + 0.2 u^3) + e"""
    return example_h2(std, (1.0,), (1.0,), unknown=unknown)


def example_h2(
    std: float = 0.5, ar: Sequence[float] = (1.0, -0.6), ma: Sequence[float] = (1.0, 0.4), *, unknown: bool = False
) -> SignalGraph:
    """H1 with the noise (MA / AR) e."""
    plant = hammerstein_cararma([0, 1, 0.5, 0.2], [0, 1, 1.68], [1, -1.35, 0.75], ar, ma, std=std)
    return plant.free(*_H_UNKNOWNS) if unknown else plant


def example_s(std: float = 0.1, thresholds: Sequence[float] = (0.5,), *, unknown: bool = False) -> SignalGraph:
    """Smooth friction between two second-order blocks, read by a quantizer. The model knows `std`."""
    first, second = ([0, 1, 0.3], [1, 0.4, -0.2]), ([0, 1, 0.5], [1, 0.3, 0.4])
    plant = sandwich(first, SmoothFriction(1.0, 0.6, 0.4), second, std=std, sensor=Quantizer(thresholds))
    return plant.free("x.a", "x.b[2]", "m", "w.a", "w.b[2]") if unknown else plant


def example_v(std: float = 0.05, threshold: float | None = None, *, unknown: bool = False) -> SignalGraph:
    """A servo sampled at 100 Hz, with a binary sensor if given a threshold. The model knows `std`."""
    values = (Free(min=0.1, max=50), Free(min=0.1, max=50), Free(min=0, max=5)) if unknown else (8.0, 10.0, 1.5)
    sensor = None if threshold is None else Quantizer.binary(threshold)
    return servo(*values, std=std, offset=False, sensor=sensor, dt=0.01)

"""Small plots of what a block does to its input."""

from collections.abc import Iterable

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike, NDArray

from ...blocks.block import Block
from ...blocks.traits import is_known
from .scene import Curve, Point, Scene

_WIDTH, _HEIGHT = 38.0, 26.0
_OVERHANG = 2.0  # of the axes beyond the curve
_SAMPLES = 801
_TOLERANCE = 0.03
_LARGEST = 1e300


def span_of(features: Iterable[float | None], margin: float = 0.5) -> tuple[float, float]:
    """A range of inputs that shows these places, and a share more on each side."""
    places = [place for place in features if place is not None] or [0.0]
    low, high = min(places), max(places)
    extra = margin * (high - low) or 1.5 * abs(high) or 1.0
    return low - extra, high + extra


def response(block: Block, span: tuple[float, float] = (-2.0, 2.0)) -> Scene | None:
    """The output of a static block against its input. None if it has unknowns or cannot be evaluated."""
    if not is_known(block):
        return None
    with np.errstate(all="ignore"):
        u = np.linspace(*span, _SAMPLES)
        try:
            y = np.broadcast_to(np.asarray(block.output((), u), dtype=float), u.shape)
        except Exception:  # A user's equation may raise anything, and a diagram can do without its curve.
            return None
        points = np.column_stack([u, y])
        return plot(np.where(np.abs(points) < _LARGEST, points, np.nan))


def loop(block: Block, span: tuple[float, float]) -> Scene | None:
    """The path that a block with memory traces as its input sweeps up and down, once it has settled."""
    rising = np.linspace(*span, _SAMPLES // 2).tolist()
    state, points = [0.0] * block.state_size(1.0), []
    for u in rising[::-1] + rising + rising[::-1]:
        points.append((u, block.output(state, u)))
        state = list(block.update(state, u))
    return plot(points[len(rising) :])


def plot(line: ArrayLike) -> Scene | None:
    """A line scaled to fill a sketch, with each axis that lies in view. NaN leaves a gap."""
    array = np.asarray(line, dtype=float)
    points = array[np.isfinite(array).all(axis=1)]
    if len(points) < 2:
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.array([_WIDTH, _HEIGHT])
    middle, scale = (low + high) / 2, size / np.where(high > low, high - low, 1.0)
    (x, y), (right, top) = -middle * scale, size / 2 + _OVERHANG
    sketch = Scene()
    if abs(y) <= top:
        sketch.curves.append(Curve(((-right, y), (right, y)), "faint"))
    if abs(x) <= right:
        sketch.curves.append(Curve(((x, -top), (x, top)), "faint"))
    sketch.curves += _curves((array - middle) * scale)
    return sketch


def _curves(points: NDArray[np.float64]) -> list[Curve]:
    """The unbroken pieces of a line, without the points that make no visible difference."""
    path = Path(points)
    path.simplify_threshold = _TOLERANCE
    pieces: list[list[Point]] = []
    for (x, y), code in path.iter_segments(simplify=True):
        if code == Path.MOVETO:
            pieces.append([])
        pieces[-1].append((float(x), float(y)))
    return [Curve(tuple(piece)) for piece in pieces if len(piece) > 1]

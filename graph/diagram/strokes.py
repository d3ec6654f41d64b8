"""How a scene looks: its colours, line widths and arrowheads, as shapes that any renderer can draw."""

from collections.abc import Iterator
from math import dist
from typing import NamedTuple

from .scene import Box, Ink, Label, Point, Rect, Scene, Wire

COLOURS: dict[Ink, str] = {"plain": "#000000", "faint": "#777777", "accent": "#1a5fa8", "unknown": "#000000"}
FILLS: dict[Ink, str] = {"plain": "#ffffff", "faint": "#ffffff", "accent": "#e6eff9", "unknown": "#fdf3dc"}
_MARGIN = 6.0
_WIRE_WIDTH, _BOX_WIDTH, _CURVE_WIDTH, _HAIRLINE = 0.7, 0.9, 1.1, 0.5
_ARROW_LENGTH, _ARROW_WIDTH = 6.0, 4.2
_DOT_SIZE, _TAP_SIZE = 3.4, 5.2


class Pen(NamedTuple):
    colour: str
    width: float
    fill: str | None = None  # a filled shape is closed
    dashed: bool = False


class Stroke(NamedTuple):
    """A line through points, or the circle that fits a rectangle."""

    pen: Pen
    shape: tuple[Point, ...] | Rect


def page(scene: Scene) -> Rect:
    return scene.bounds().grown(_MARGIN)


def strokes(scene: Scene) -> Iterator[Stroke]:
    """Everything but the text, from back to front."""
    for frame in scene.frames:
        corners = _corners(frame.rect)
        yield Stroke(Pen(COLOURS[frame.ink], _HAIRLINE, dashed=True), (*corners, corners[0]))
    for wire in scene.wires:
        end = _behind(wire, _ARROW_LENGTH / 2) if wire.arrow else wire.end
        yield Stroke(Pen(COLOURS[wire.ink], _WIRE_WIDTH), (wire.start, end))
    yield from map(_outline, scene.boxes)
    yield from (_arrowhead(wire) for wire in scene.wires if wire.arrow)
    for curve in scene.curves:
        yield Stroke(Pen(COLOURS[curve.ink], _HAIRLINE if curve.ink == "faint" else _CURVE_WIDTH), curve.points)
    for dot in scene.dots:
        colour, size = COLOURS["accent" if dot.tap else dot.ink], _TAP_SIZE if dot.tap else _DOT_SIZE
        pen = Pen(colour, _CURVE_WIDTH, FILLS["plain"]) if dot.tap else Pen(colour, 0, colour)
        yield Stroke(pen, Rect.around(*dot.at, size, size))
    yield from (_hat(label, label.text.hat) for label in scene.labels if label.text.hat is not None)


def _corners(rect: Rect) -> tuple[Point, ...]:
    return (rect.left, rect.bottom), (rect.right, rect.bottom), (rect.right, rect.top), (rect.left, rect.top)


def _outline(box: Box) -> Stroke:
    return Stroke(Pen(COLOURS[box.ink], _BOX_WIDTH, FILLS[box.ink]), box.rect if box.round else _corners(box.rect))


def _behind(wire: Wire, back: float, aside: float = 0.0) -> Point:
    length = dist(wire.start, wire.end)
    dx, dy = (wire.end[0] - wire.start[0]) / length, (wire.end[1] - wire.start[1]) / length
    return wire.end[0] - back * dx - aside * dy, wire.end[1] - back * dy + aside * dx


def _arrowhead(wire: Wire) -> Stroke:
    left, right = (_behind(wire, _ARROW_LENGTH, side * _ARROW_WIDTH / 2) for side in (1, -1))
    points = _behind(wire, _BOX_WIDTH / 4), left, _behind(wire, 0.8 * _ARROW_LENGTH), right
    return Stroke(Pen(COLOURS[wire.ink], 0, COLOURS[wire.ink]), points)


def _hat(label: Label, height: float) -> Stroke:
    # Italic letters lean, and the hat leans with them.
    x, y = label.rect.centre[0] + 0.08 * label.text.size, label.baseline + height
    half = 0.42 * label.text.width
    points = (x - half, y), (x, y + 0.17 * label.text.size), (x + half, y)
    return Stroke(Pen(COLOURS[label.ink], _HAIRLINE), points)

"""The geometry of a finished diagram, in points with y upwards. Every picture format draws this alone."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Point = tuple[float, float]
Ink = Literal["plain", "faint", "accent", "unknown"]


class Rect(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Rect":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def moved(self, dx: float, dy: float) -> "Rect":
        return Rect(self.left + dx, self.bottom + dy, self.right + dx, self.top + dy)

    def grown(self, margin: float) -> "Rect":
        return Rect(self.left - margin, self.bottom - margin, self.right + margin, self.top + margin)


@dataclass(frozen=True)
class Text:
    """One measured line: a formula if it has `tex`, otherwise `plain` letter for letter."""

    plain: str
    size: float
    width: float
    height: float
    depth: float = 0.0  # how much of the height hangs below the baseline
    tex: str | None = None
    italic: bool = False
    hat: float | None = None  # height above the baseline of the accent that marks an estimate


@dataclass(frozen=True)
class Label:
    text: Text
    rect: Rect
    ink: Ink = "plain"

    @classmethod
    def at(cls, text: Text, x: float, y: float, toward: Point = (0, 0), ink: Ink = "plain") -> "Label":
        """A label centred on (x, y), or beside it: `toward` (1, 1) puts it to the right and above."""
        x, y = x + toward[0] * text.width / 2, y + toward[1] * text.height / 2
        return cls(text, Rect.around(x, y, text.width, text.height), ink)

    @property
    def baseline(self) -> float:
        return self.rect.bottom + self.text.depth


@dataclass(frozen=True)
class Box:
    """The outline of a block. A junction with many inputs is several circles of one name."""

    name: str
    rect: Rect
    round: bool = False
    ink: Ink = "plain"


@dataclass(frozen=True)
class Wire:
    """One horizontal or vertical piece of a signal's wiring."""

    signal: str
    start: Point
    end: Point
    arrow: bool = False
    ink: Ink = "plain"


@dataclass(frozen=True)
class Dot:
    """A branch of a signal, or the place where it is measured."""

    signal: str
    at: Point
    tap: bool = False
    ink: Ink = "plain"


@dataclass(frozen=True)
class Curve:
    """A line of a sketch inside a box."""

    points: tuple[Point, ...]
    ink: Ink = "plain"


@dataclass
class Scene:
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    frames: list[Box] = field(default_factory=list)

    def add(self, other: "Scene", dx: float = 0.0, dy: float = 0.0) -> None:
        """Copy another scene into this one, shifted."""

        def moved(point: Point) -> Point:
            return point[0] + dx, point[1] + dy

        self.boxes += [replace(box, rect=box.rect.moved(dx, dy)) for box in other.boxes]
        self.wires += [replace(wire, start=moved(wire.start), end=moved(wire.end)) for wire in other.wires]
        self.dots += [replace(dot, at=moved(dot.at)) for dot in other.dots]
        self.labels += [replace(label, rect=label.rect.moved(dx, dy)) for label in other.labels]
        self.curves += [replace(curve, points=tuple(map(moved, curve.points))) for curve in other.curves]
        self.frames += [replace(frame, rect=frame.rect.moved(dx, dy)) for frame in other.frames]

    def bounds(self) -> Rect:
        rects = [box.rect for box in self.boxes + self.frames] + [label.rect for label in self.labels]
        points = [corner for rect in rects for corner in (rect[:2], rect[2:])]
        points += [end for wire in self.wires for end in (wire.start, wire.end)]
        points += [point for curve in self.curves for point in curve.points]
        xs, ys = zip(*(points or [(0.0, 0.0)]), strict=True)
        return Rect(min(xs), min(ys), max(xs), max(ys))


def branch_dots(wires: list[Wire]) -> list[Dot]:
    """A dot wherever three or more arms of one signal's wires meet."""

    def arms(wire: Wire, point: Point) -> int:
        if point in (wire.start, wire.end):
            return 1
        return 2 * all(min(a, b) <= c <= max(a, b) for a, b, c in zip(wire.start, wire.end, point, strict=True))

    nets: dict[str, list[Wire]] = {}
    for wire in wires:
        nets.setdefault(wire.signal, []).append(wire)
    return [
        Dot(signal, point, ink=net[0].ink)
        for signal, net in nets.items()
        for point in dict.fromkeys(end for wire in net for end in (wire.start, wire.end))
        if sum(arms(wire, point) for wire in net) >= 3
    ]

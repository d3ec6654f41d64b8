"""One node with its ports, signs and labels, drawn round the origin once its neighbours' lanes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .scene import Box, Label, Point, Rect, Scene, Text, Wire
from .schematic import Edge, Node, Port

UP, DOWN = 1, -1
TEXT_GAP = 2.0
_LABEL_INSET = 5.0
_CIRCLE_PITCH = 32.0
_PORT_PITCH = 14.0
_ARROW_ROOM = 6.0


@dataclass
class Symbol:
    scene: Scene = field(default_factory=Scene)
    inputs: dict[int, Point] = field(default_factory=dict)
    outputs: dict[str, Point] = field(default_factory=dict)
    room: Rect = field(init=False)  # what no other column may enter


def node_symbol(
    node: Node,
    direction: int,
    inline: Edge | None,
    entries: Mapping[int, Sequence[Edge]],
    rows: Mapping[str, int],
    unlabelled: str | None,
) -> Symbol:
    """A node whose flow runs in `direction`.

    `entries` lists from left to right the edges that come into its top (UP) and bottom (DOWN). `rows` gives
    each output's place above or below the lane, and the output `unlabelled` is named elsewhere.
    """
    row_pitch = max([_PORT_PITCH, *(port.text.height + 2 * TEXT_GAP for port in node.outputs if port.text)])
    height = max(node.height, row_pitch * (2 * max(map(abs, rows.values())) + 1.2) * (len(rows) > 1))
    symbol = Symbol()
    count = max(map(len, entries.values()))
    width, pitch = _add_body(symbol.scene, node, direction, entries, height)

    def enter(edge: Edge, at: Point, mark_at: Point, toward: Point) -> None:
        symbol.inputs[edge.port] = at
        if mark := node.inputs[edge.port].text:
            symbol.scene.labels.append(Label.at(mark, *mark_at, toward))

    if inline:
        x = -direction * width / 2
        enter(inline, (x, 0), (x - direction * TEXT_GAP, 1.5 * TEXT_GAP), (-direction, UP))
    for side, edges in entries.items():
        y, beside = side * height / 2, side * direction
        for edge, x in zip(edges, _centred(count if node.shape == "circle" else len(edges), pitch), strict=False):
            enter(edge, (x, y), (x + 2 * beside * TEXT_GAP, y + side * TEXT_GAP / 2), (beside, side))
    for port in node.outputs:
        x, y = symbol.outputs[port.signal] = direction * width / 2, rows[port.signal] * row_pitch
        if port.text and port.signal != unlabelled:
            inset = _LABEL_INSET + TEXT_GAP * (node.shape != "terminal")
            symbol.scene.labels.append(Label.at(port.text, x + direction * inset, y + TEXT_GAP, (direction, UP)))
    drawn, reach = symbol.scene.bounds(), height / 2 + _ARROW_ROOM * bool(count)
    left, right = min(drawn.left, -width / 2), max(drawn.right, width / 2)
    symbol.room = Rect(left, min(drawn.bottom, -reach), right, max(drawn.top, reach))
    return symbol


def _add_body(
    scene: Scene, node: Node, direction: int, entries: Mapping[int, Sequence[Edge]], height: float
) -> tuple[float, float]:
    """Draw the node wide enough for the wires at its top and bottom. Returns its width, and their spacing."""
    count = max(map(len, entries.values()))
    if node.shape == "circle":
        circles = max(count, 1)
        _add_circles(scene, node, _centred(circles, _CIRCLE_PITCH)[::direction], direction)
        return node.width + _CIRCLE_PITCH * (circles - 1), _CIRCLE_PITCH
    marks = [node.inputs[edge.port].text for edges in entries.values() for edge in edges]
    pitch = max([_PORT_PITCH, *(mark.width + 5 * TEXT_GAP for mark in marks if mark)])
    width = max(node.width, pitch * (count + 1)) if count else node.width
    if node.shape == "box":
        _add_box(scene, node, width, height)
    return width, pitch


def _add_box(scene: Scene, node: Node, width: float, height: float) -> None:
    scene.boxes.append(Box(node.name, Rect.around(0, 0, width, height), ink=node.ink))
    scene.add(node.contents)


def _centred(count: int, pitch: float) -> list[float]:
    return [(index - (count - 1) / 2) * pitch for index in range(count)]


def _add_circles(scene: Scene, node: Node, centres: Sequence[float], direction: int) -> None:
    """A circle has one top and one bottom, so further inputs go into further circles in a row."""
    radius = direction * node.width / 2
    for index, x in enumerate(centres):
        scene.boxes.append(Box(node.name, Rect.around(x, 0, node.width, node.height), True, node.ink))
        scene.add(node.contents, x, 0)
        if index:
            start = centres[index - 1] + radius, 0.0
            scene.wires.append(Wire(f"{node.name}[{index}]", start, (x - radius, 0.0), arrow=True))


def perched_symbol(node: Node, side: int) -> Symbol:
    """A source that stands straight above (UP) or below (DOWN) the one block that it feeds."""
    port: Port = node.outputs[0]
    y = -side * node.height / 2
    symbol = Symbol(outputs={port.signal: (0.0, y)})
    if node.shape == "terminal":
        name_at, toward = (0.0, side * TEXT_GAP), (0, side)
    else:
        _add_box(symbol.scene, node, node.width, node.height)
        name_at, toward = (2 * TEXT_GAP, y - 2 * side * TEXT_GAP), (1, -side)
    if port.text:
        symbol.scene.labels.append(Label.at(port.text, *name_at, toward))
    symbol.room = symbol.scene.bounds()
    return symbol


def tail_symbol(signal: str, name: Text | None) -> Symbol:
    """The open end of a wire that runs to the right, with its arrow's tip at the origin."""
    symbol = Symbol(outputs={signal: (0.0, 0.0)})
    if name:
        symbol.scene.labels.append(Label.at(name, -_ARROW_ROOM - 1, TEXT_GAP, (-1, UP)))
    drawn = symbol.scene.bounds()
    symbol.room = Rect(min(drawn.left, -_ARROW_ROOM), -TEXT_GAP, 0, drawn.top)
    return symbol

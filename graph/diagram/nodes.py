"""Read a graph's blocks into a schematic."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...blocks.basic import Delay, Product, Sum
from ...blocks.block import Block
from ...blocks.errors import BlockidError, suggestion
from ...blocks.subsystem import Subsystem
from ...blocks.traits import is_known, is_static, unknown_entries
from ..wiring import signal_names
from .captions import Caption, caption
from .notation import Notation
from .scene import Curve, Label, Scene, Text
from .schematic import Node, Port, Schematic, tap_at
from .typeset import SMALL, signal_name, words

_MOST_BLOCKS, _MOST_WIRES = 1000, 2000
_CIRCLE_SIZE = 13.0
_CROSS_ARM = 2.4
_SMALLEST_BOX = 28.0, 24.0
_PADDING = 6.0, 5.0
_LINE_GAP = 3.5
_SIGNS = {"+": "+", "-": "\N{MINUS SIGN}"}
_USUAL_INPUT = re.compile(r"[ru]\d*|ref.*|set.?point|input", re.IGNORECASE)
_USUAL_OUTPUT = re.compile(r"y\d*|out(put)?\d*", re.IGNORECASE)


def plant_schematic(blocks: Mapping[str, Block], taps: Sequence[str] = ()) -> Schematic:
    wires = sum(len(block.inputs) for block in blocks.values())
    if len(blocks) > _MOST_BLOCKS or wires > _MOST_WIRES:
        raise BlockidError(
            f"Cannot draw {len(blocks):,} blocks and {wires:,} wires: the limits are {_MOST_BLOCKS:,} and "
            f"{_MOST_WIRES:,}. Group blocks into nested graphs, each of which is drawn as one box."
        )
    return Schematic(_nodes(blocks, taps, _notations(blocks), hats=False), taps=taps)


def auxiliary_schematic(
    blocks: Mapping[str, Block], plant: Mapping[str, Block], taps: Sequence[str]
) -> Schematic | None:
    """The model that rebuilds signals from the taps, in the plant's symbols. None if it rebuilds nothing."""
    read = {signal for block in blocks.values() for signal in block.inputs}
    used = {key: block for key, block in blocks.items() if block.source != "input" or key in read}
    inlets = [key for key, block in used.items() if block.source == "input" and tap_at(key) in taps]
    return Schematic(_nodes(used, (), _notations({**used, **plant}), hats=True), inlets=inlets) if used else None


def _nodes(
    blocks: Mapping[str, Block], taps: Sequence[str], notations: Mapping[str, Notation], hats: bool
) -> list[Node]:
    # The order breaks ties in the layout, which must not depend on the order in which blocks were written.
    keys = sorted(blocks, key=lambda key: (not _USUAL_INPUT.fullmatch(key), key))
    wanted = {signal for block in blocks.values() for signal in block.inputs} | set(taps)
    nodes = []
    for key in keys:
        block, signals = blocks[key], _outputs(key, blocks[key], wanted)
        outputs = tuple(
            Port(signal, signal_name(tap_at(signal), hats and block.source != "input")) for signal in signals
        )
        result = any(_USUAL_OUTPUT.fullmatch(signal.rpartition(".")[2]) for signal in signals)
        node = Node(key, _inputs(block), outputs, result=result and not block.source, noise=block.source == "noise")
        nodes.append(_shaped(node, block, notations[key]))
    known = [port.signal for node in nodes for port in node.outputs]
    for tap in taps:
        if tap not in known:
            raise BlockidError(f"Cannot draw the tap {tap!r}: the graph has no such signal. {suggestion(tap, known)}")
    return nodes


def _notations(blocks: Mapping[str, Block]) -> dict[str, Notation]:
    """Blocks whose unknowns would share symbols get subscripts: their keys if short, or else numbers."""
    kinds: dict[type, dict[str, list[str]]] = {}
    for key, block in sorted(blocks.items()):
        if unknown := list(unknown_entries(block)):
            kinds.setdefault(type(block), {})[key] = unknown
    notations = dict.fromkeys(blocks, Notation())
    for keys in kinds.values():
        if max(Counter(name for unknown in keys.values() for name in unknown).values()) == 1:
            continue
        short = all(re.fullmatch("[A-Za-z0-9]{1,3}", key) for key in keys)
        notations |= {key: Notation(key if short else str(index)) for index, key in enumerate(keys, start=1)}
    return notations


def _outputs(key: str, block: Block, wanted: set[str]) -> list[str]:
    """A block's signals. A subsystem shows those that are read from outside, and its loose ends."""
    if not isinstance(block, Subsystem):
        return signal_names(key, block)
    parts = block.parts(key)
    read = sorted(signal for signal in wanted if signal == key or signal.startswith(f"{key}."))
    used = [*read, *(signal for part in parts.values() for signal in part.inputs)]
    loose = [name for name in parts if name != key and not any(f"{s}.".startswith(f"{name}.") for s in used)]
    alias = [key] if key in parts and key not in read and parts[key].inputs[0] not in read else []
    return read + loose + alias or [key]


def _inputs(block: Block) -> tuple[Port, ...]:
    if isinstance(block, Sum):
        signs = zip(block.inputs, block.signs, strict=True)
        return tuple(Port(signal, words(_SIGNS[sign], SMALL + 1), sign == "-") for signal, sign in signs)
    if isinstance(block, Product):
        marks = (words("\N{DIVISION SIGN}", SMALL + 1) if mark == "/" else None for mark in block.operations)
        return tuple(map(Port, block.inputs, marks))
    if len(block.inputs) < 2:
        return tuple(map(Port, block.inputs))
    names = zip(block.inputs, _input_names(block), strict=True)
    return tuple(Port(signal, words(name, SMALL - 1)) for signal, name in names)


def _input_names(block: Block) -> Iterable[str]:
    """The names that the block's equation gives its inputs, or else their numbers."""
    if isinstance(block, Subsystem):
        return block.input_names()
    names = list(inspect.signature(block.output).parameters)[1:]
    return names if len(names) == len(block.inputs) else (str(n + 1) for n in range(len(block.inputs)))


def _shaped(node: Node, block: Block, notation: Notation) -> Node:
    if block.source == "input":
        return replace(node, shape="terminal")
    if isinstance(block, Sum | Product):
        circle = replace(node, shape="circle", width=_CIRCLE_SIZE, height=_CIRCLE_SIZE)
        if isinstance(block, Sum):
            return circle
        cross = [Curve(((-_CROSS_ARM, -y), (_CROSS_ARM, y))) for y in (_CROSS_ARM, -_CROSS_ARM)]
        return replace(circle, contents=Scene(curves=cross), summary=("\N{MULTIPLICATION SIGN}",))
    lines = caption(block, notation)
    contents = _stacked(lines)
    inside = contents.bounds()
    return replace(
        node,
        width=max(inside.width + 2 * _PADDING[0], _SMALLEST_BOX[0]),
        height=max(inside.height + 2 * _PADDING[1], _SMALLEST_BOX[1]),
        contents=contents,
        summary=tuple(line.plain for line in lines if isinstance(line, Text)),
        ink="plain" if is_known(block) else "unknown",
        minor=is_static(block) or isinstance(block, Delay),
    )


def _stacked(lines: Caption) -> Scene:
    """The lines one under another, centred on the origin."""
    parts = [Scene(labels=[Label.at(line, 0, 0)]) if isinstance(line, Text) else line for line in lines if line]
    rects = [part.bounds() for part in parts]
    top = (sum(rect.height + _LINE_GAP for rect in rects) - _LINE_GAP) / 2
    stack = Scene()
    for part, rect in zip(parts, rects, strict=True):
        stack.add(part, -rect.centre[0], top - rect.top)
        top -= rect.height + _LINE_GAP
    return stack

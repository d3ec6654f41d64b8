"""An estimator's diagram: the plant on top, and its taps wired to the auxiliary model and the identifier."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, count
from math import inf

from .layout import lay_out
from .scene import Box, Label, Rect, Scene, Wire, branch_dots
from .schematic import Schematic, tap_at
from .symbols import TEXT_GAP
from .typeset import SMALL, formula, signal_name, words

PLANT, AUXILIARY, IDENTIFIER = "Plant", "Auxiliary model", "Identifier"
ESTIMATES = "estimates"
_PADDING = 10.0
_TRACK_PITCH = 10.0
_PORT_PITCH = 22.0
_CLEARANCE = 8.0
_LINK_LENGTH = 44.0


@dataclass(frozen=True)
class Overview:
    """A plant, alone or with an identifier at its taps."""

    plant: Schematic
    auxiliary: Schematic | None = None
    identifier: str | None = None

    def scene(self) -> Scene:
        scene = lay_out(self.plant)
        if self.identifier is None:
            return scene
        taps = _loose_ends(scene, self.plant.taps, lowest=True)
        floor = _frame(scene, PLANT, title_on_top=True).bottom
        ceiling = floor - _TRACK_PITCH * (len(taps) + 1)
        inlets: dict[str, tuple[float, float]] = {}
        frame = None
        if self.auxiliary is not None:
            panel = lay_out(self.auxiliary)
            inlets = _loose_ends(panel, self.auxiliary.inlets, lowest=False)
            frame = _frame(panel, AUXILIARY, title_on_top=False)
            first = min(inlets, key=inlets.__getitem__, default=None)
            wanted = taps[first][0] - inlets[first][0] if first else scene.bounds().left - frame.left
            wanted = min(wanted, max(scene.bounds().left - frame.left, scene.bounds().right - frame.right))
            dx, dy = _clear_shift(wanted, inlets, taps), ceiling - frame.top
            scene.add(panel, dx, dy)
            frame = frame.moved(dx, dy)
            inlets = {signal: (x + dx, y + dy) for signal, (x, y) in inlets.items()}
        ports = _add_identifier(scene, self.identifier, taps, frame, ceiling)
        _join(scene, taps, inlets, ports, floor)
        return scene


Ends = Mapping[str, tuple[float, float]]


def _loose_ends(scene: Scene, signals: Iterable[str], lowest: bool) -> dict[str, tuple[float, float]]:
    """Where the signals' leads stop at the bottom or the top of a panel, from left to right."""
    leads = {wire.signal: wire.end if lowest else wire.start for wire in scene.wires if wire.ink == "accent"}
    return {tap_at(signal): leads[signal] for signal in sorted(signals, key=leads.__getitem__)}


def _frame(scene: Scene, title: str, title_on_top: bool) -> Rect:
    """Put a dashed frame round a panel, with its title on the side that no lead crosses."""
    inside, text = scene.bounds(), words(title, SMALL + 1)
    y, side = (inside.top + TEXT_GAP, 1) if title_on_top else (inside.bottom - 3 * TEXT_GAP, -1)
    scene.labels.append(Label.at(text, inside.left - TEXT_GAP, y, (1, side), "faint"))
    drawn = scene.bounds()
    frame = Rect(inside.left - _PADDING, drawn.bottom - _PADDING / 2, drawn.right + _PADDING, drawn.top + _PADDING / 2)
    scene.frames.append(Box(title, frame, ink="faint"))
    return frame


def _clear_shift(wanted: float, lower: Ends, upper: Ends) -> float:
    """The first shift from `wanted` that puts no lower lead close under another signal's upper lead."""
    clashes = [x - own for signal, (own, _) in lower.items() for other, (x, _) in upper.items() if other != signal]
    shifts = (wanted + step * _CLEARANCE / 2 for step in count())
    return next(shift for shift in shifts if all(abs(shift - clash) >= _CLEARANCE for clash in clashes))


def _add_identifier(scene: Scene, name: str, taps: Ends, frame: Rect | None, ceiling: float) -> Ends:
    """Draw the identifier to the right of the auxiliary model, and return its ports for the taps."""
    title, kind = words(name), words(IDENTIFIER, SMALL)
    names = {signal: signal_name(signal) for signal in taps}
    top = ceiling - max((text.height for text in names.values()), default=0.0) - 3 * TEXT_GAP
    pitches = (max(_PORT_PITCH, text.width + 2 * _CLEARANCE) for text in names.values())
    ports = {signal: (x, top) for signal, x in zip(taps, accumulate(pitches, initial=0.0), strict=False)}
    span, last_tap = (max((x for x, _ in ends.values()), default=0.0) for ends in (ports, taps))
    width = max(max(title.width, kind.width) + 2 * _PADDING, span + 2 * _PORT_PITCH)
    # The last tap comes straight down, if that leaves room for the links to the auxiliary model.
    leftmost = -inf if frame is None else frame.right + _LINK_LENGTH
    first_port = _clear_shift(max(last_tap - span, leftmost + _CLEARANCE), ports, taps)
    centre = max(first_port + span / 2, leftmost + width / 2)
    height = title.height + kind.height + 2 * _PADDING
    middle = top - height / 2
    box = Rect.around(centre, middle, width, height)
    scene.boxes.append(Box(IDENTIFIER, box, ink="accent"))
    scene.labels.append(Label.at(kind, centre, middle + 1.5 * TEXT_GAP, (0, 1), "accent"))
    scene.labels.append(Label.at(title, centre, middle, (0, -1)))
    ports = {signal: (x + first_port, y) for signal, (x, y) in ports.items()}
    for signal, (x, y) in ports.items():
        scene.labels.append(Label.at(names[signal], x + 2 * TEXT_GAP, y + TEXT_GAP, (1, 1), "accent"))
    _add_links(scene, box, frame)
    return ports


def _add_links(scene: Scene, box: Rect, frame: Rect | None) -> None:
    """The estimates come out, and go back to the auxiliary model in exchange for its signals."""
    estimates, middle = formula(r"\hat{\theta}", plain=ESTIMATES), box.centre[1]

    def link(name: str, start: float, end: float, y: float) -> None:
        scene.wires.append(Wire(f"[{name}]", (start, y), (end, y), arrow=True, ink="accent"))

    link("result", box.right, box.right + 28, middle)
    scene.labels.append(Label.at(estimates, box.right + 14, middle + 1.5 * TEXT_GAP, (0, 1), "accent"))
    if frame is not None:
        x, upper, lower = (frame.right + box.left) / 2, middle + _CLEARANCE, middle - _CLEARANCE
        link("signals", frame.right, box.left, upper)
        scene.labels.append(Label.at(words("signals", SMALL), x, upper + TEXT_GAP, (0, 1), "accent"))
        link(ESTIMATES, box.left, frame.right, lower)
        scene.labels.append(Label.at(estimates, x, lower - 1.5 * TEXT_GAP, (0, -1), "accent"))


def _join(scene: Scene, taps: Ends, inlets: Ends, ports: Ends, floor: float) -> None:
    """Lead each tap along a track of its own between the panels; the rightmost tap takes the highest."""
    wires = []
    for track, signal in enumerate(reversed(list(taps)), start=1):
        y = floor - track * _TRACK_PITCH
        ends = [taps[signal], ports[signal], *([inlets[signal]] if signal in inlets else [])]
        # Leads that were lined up may differ in the last bit.
        xs = [taps[signal][0] if abs(x - taps[signal][0]) < 1e-6 else x for x, _ in ends]
        wires.append(Wire(signal, ends[0], (xs[0], y), ink="accent"))
        if min(xs) < max(xs):
            wires.append(Wire(signal, (min(xs), y), (max(xs), y), ink="accent"))
        for x, end in zip(xs[1:], ends[1:], strict=True):
            wires.append(Wire(signal, (x, y), (x, end[1]), arrow=end is ports[signal], ink="accent"))
    scene.wires += wires
    scene.dots += branch_dots(wires)

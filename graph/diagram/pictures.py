"""A scene as a matplotlib figure, and that figure as SVG, PDF or PNG."""

from io import BytesIO
from itertools import groupby
from math import sqrt
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from .scene import Label, Rect, Scene
from .strokes import COLOURS, Pen, Stroke, page, strokes
from .typeset import font, outline

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 300
_MOST_PIXELS, _LONGEST_SIDE = 40e6, 32_000

# Names stay text in SVG, where a reader without STIX gets a font of the same widths. The salt and the missing
# dates make the same diagram give the same bytes.
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "blockid",
    "pdf.fonttype": 42,
    "font.serif": ["Times New Roman", "Liberation Serif", "DejaVu Serif"],
    "savefig.bbox": "standard",
}
_METADATA: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
    "png": {},
}


def scene_figure(scene: Scene) -> Figure:
    """A figure at the scene's natural size, which pyplot knows nothing of."""
    paper = page(scene)
    figure = Figure((paper.width / _POINTS_PER_INCH, paper.height / _POINTS_PER_INCH), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(paper.left, paper.right), ylim=(paper.bottom, paper.top))
    axes.set_axis_off()
    for pen, group in groupby(strokes(scene), key=lambda stroke: stroke.pen):
        axes.add_artist(_patch(Path.make_compound_path(*map(_path, group)), pen, axes.transData))
    for label in scene.labels:
        if label.text.tex is None:
            axes.text(label.rect.centre[0], label.baseline, label.text.plain, **_text_style(label))
        else:
            place = Affine2D().translate(label.rect.left, label.baseline) + axes.transData
            colour = COLOURS[label.ink]
            axes.add_artist(_patch(outline(label.text), Pen(colour, 0, colour), place))
    return figure


def picture(scene: Scene, kind: str) -> bytes:
    """The contents of an "svg", "pdf" or "png" file. A very large PNG gets fewer dots to the inch."""
    buffer = BytesIO()
    with matplotlib.rc_context(_SETTINGS):
        figure = scene_figure(scene)
        width, height = figure.get_size_inches()
        dpi = min(_DOTS_PER_INCH, sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
        figure.savefig(buffer, format=kind, dpi=dpi, facecolor="white", metadata=_METADATA[kind])
    return buffer.getvalue()


def _path(stroke: Stroke) -> Path:
    if isinstance(stroke.shape, Rect):
        return Path.circle(stroke.shape.centre, stroke.shape.width / 2)
    return Path([*stroke.shape, stroke.shape[0]], closed=True) if stroke.pen.fill else Path(stroke.shape)


def _patch(path: Path, pen: Pen, transform: Transform) -> PathPatch:
    return PathPatch(
        path,
        transform=transform,
        edgecolor=pen.colour if pen.width else "none",
        facecolor=pen.fill or "none",
        linewidth=pen.width,
        linestyle=(0, (6, 5)) if pen.dashed else "solid",
        capstyle="projecting",
        joinstyle="miter" if pen.fill else "round",
        clip_on=False,
        snap=False,
    )


def _text_style(label: Label) -> dict[str, Any]:
    return {
        "fontproperties": font(label.text.size, label.text.italic),
        "color": COLOURS[label.ink],
        "ha": "center",
        "va": "baseline",
        "parse_math": False,
        "usetex": False,
    }

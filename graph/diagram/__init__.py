"""Block diagrams, laid out automatically.

The blocks are read into a schematic (`nodes`, `captions`), the schematic is laid out as a scene (`layout`),
and each format draws that scene (`pictures`, `tikz`) or lists the schematic (`markup`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from ..files import checked_suffix, write_atomically
from .markup import dot, mermaid
from .nodes import auxiliary_schematic, plant_schematic
from .overview import Overview
from .pictures import picture, scene_figure
from .scene import Scene
from .tikz import tikz

if TYPE_CHECKING:
    from ..signal_graph import SignalGraph

__all__ = ["SUFFIXES", "EstimatorView", "draw", "figure", "scene", "svg"]

_FORMATS: dict[str, Callable[[Overview], str | bytes]] = {
    ".svg": lambda overview: picture(overview.scene(), "svg"),
    ".pdf": lambda overview: picture(overview.scene(), "pdf"),
    ".png": lambda overview: picture(overview.scene(), "png"),
    ".tex": lambda overview: tikz(overview.scene()),
    ".dot": dot,
    ".mmd": mermaid,
}
SUFFIXES = tuple(_FORMATS)


@dataclass(frozen=True)
class EstimatorView:
    """What a diagram shows of an estimator: its taps, its auxiliary model and its identifier's name."""

    taps: Sequence[str]
    auxiliary: "SignalGraph | None"
    identifier: str


def draw(graph: "SignalGraph", path: str | PathLike[str], estimator: EstimatorView | None = None) -> None:
    """Write the diagram in the format that the suffix names: .svg, .pdf, .png, .tex, .dot or .mmd."""
    suffix = checked_suffix(path, SUFFIXES, "a diagram")
    write_atomically(path, _FORMATS[suffix](_overview(graph, estimator)))


def svg(graph: "SignalGraph", estimator: EstimatorView | None = None) -> str:
    """The diagram as an <svg> element, ready to stand in a web page."""
    document = picture(scene(graph, estimator), "svg").decode()
    return document[document.index("<svg") :]


def figure(graph: "SignalGraph", estimator: EstimatorView | None = None) -> Figure:
    """The diagram as a matplotlib figure, whose one axes measures in points."""
    return scene_figure(scene(graph, estimator))


def scene(graph: "SignalGraph", estimator: EstimatorView | None = None) -> Scene:
    """The diagram's boxes, wires and labels, with their coordinates."""
    return _overview(graph, estimator).scene()


def _overview(graph: "SignalGraph", estimator: EstimatorView | None) -> Overview:
    if estimator is None:
        return Overview(plant_schematic(graph.blocks))
    taps = list(dict.fromkeys(estimator.taps))
    model = auxiliary_schematic({} if estimator.auxiliary is None else estimator.auxiliary.blocks, graph.blocks, taps)
    return Overview(plant_schematic(graph.blocks, taps), model, estimator.identifier)

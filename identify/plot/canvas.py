"""What the plots share: panels, colours, and labels in which users' text stays text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError, printable
from ...graph.compiler import Array

MEASURED, MODEL, TRUTH, ALARM, FAINT = "#9aa3ad", "#0b63b6", "#22262b", "#c8381f", "#e6e9ed"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
OUTSIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
"""The place of a legend to the right of its panel."""
DASHED = (0, (4, 3))
_MOST_POINTS = 6000


def panels(ax: Any, rows: int, size: tuple[float, float] = (8.0, 2.4), columns: int = 1) -> list[Any]:
    """The caller's axes as they are, or new ones of this size each, in inches, that share their x axis."""
    if ax is None:
        import matplotlib.pyplot as plt

        return grid(plt.figure(), rows, size, columns)
    axes = list(np.ravel(ax))
    if len(axes) != rows * columns or not all(hasattr(x, "plot") for x in axes):
        raise BlockidError(f"This plot has {rows * columns} panel(s). Give that many matplotlib axes as ax.")
    return axes


def grid(figure: Any, rows: int, size: tuple[float, float], columns: int = 1) -> list[Any]:
    """Fill a figure with panels in the library's style."""
    figure.set(size_inches=(size[0] * columns, size[1] * rows + 0.6), layout_engine="constrained")
    axes = list(figure.subplots(rows, columns, sharex=True, squeeze=False).flat)
    for panel in axes:
        _tidy(panel)
    return axes


def _tidy(ax: Any) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MEASURED)
    ax.tick_params(which="both", color=MEASURED, labelsize="small")
    ax.grid(color=FAINT, linewidth=0.6)
    ax.set_axisbelow(True)


def plain_numbers(axis: Any) -> None:
    """Label a logarithmic axis 0.2, 0.5, 1, or evenly, where it spans too little for powers of ten."""
    low, high = axis.get_view_interval()
    if low > 0 and high / low < 100:
        from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high / low > 6 else MaxNLocator(4))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def returned(axes: Sequence[Any]) -> Any:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def label(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    if x is not None:
        ax.set_xlabel(printable(x), **LITERAL)
    if y is not None:
        ax.set_ylabel(printable(y), **LITERAL)
    if title is not None:
        ax.set_title(printable(title), loc="left", fontsize="medium", **LITERAL)


def legend(ax: Any, entries: Sequence[tuple[Any, str]], **place: Any) -> None:
    """The labels go in afterwards, since matplotlib drops those that begin with an underscore."""
    handles = [handle for handle, _ in entries]
    box = ax.legend(handles, ["-"] * len(entries), frameon=False, fontsize="small", **place)
    for text, (_, words) in zip(box.get_texts(), entries, strict=True):
        text.set(text=printable(words), **LITERAL)


def trace(ax: Any, time: Array, values: Array, **style: Any) -> Any:
    """Draw a signal. A long one keeps the extremes of each stretch, which is all that would show."""
    if len(values) > _MOST_POINTS:
        starts = np.arange(0, len(values), -(-2 * len(values) // _MOST_POINTS))
        extremes = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
        time, values = time[starts].repeat(2), np.column_stack(extremes).ravel()
    elif len(np.unique(values[np.isfinite(values)])) <= min(8, len(values) // 4):
        style["drawstyle"] = "steps-post"
    if np.isnan(values).mean() > 0.3:  # Readings between two gaps would have no line to show them.
        style |= {"marker": ".", "markersize": 3}
    ax.margins(x=0)
    return ax.plot(time, values, **style)[0]

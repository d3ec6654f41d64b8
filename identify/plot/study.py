"""Plots of a study: how the error falls with the record's length, and how each estimate scatters."""

from typing import Any

import numpy as np

from ...blocks.errors import BlockidError, printable
from ..bands import normal_reach
from ..studies import Study
from .canvas import DASHED, FAINT, LITERAL, MEASURED, OUTSIDE, TRUTH, label, legend, panels, plain_numbers, returned

_SHARES = [0.1, 0.5, 0.9]


def errors(study: Study, *, ax: Any = None) -> Any:
    """The median error against the samples seen, shaded from the 10th to the 90th percentile: a panel a noise level.

    Dots are whole fits. The line of a recursive identifier follows it through the longest record.
    """
    colours = _colours(study)
    lengths = study.runs["samples"]
    # The wild first estimates would squeeze all the rest.
    history = study.history[study.history["samples"] >= min(lengths.min(), lengths.max() / 100)]
    levels = list(iter(study.runs.groupby("noise", sort=False, dropna=False)))  # pandas 2 cannot count NaN groups.
    axes, entries = panels(ax, 1, (4.0 + 2.0 / len(levels), 3.0), len(levels)), {}
    for panel, (level, runs) in zip(axes, levels, strict=True):
        for name, own in runs.groupby("identifier", sort=False):
            path = _chosen(history, identifier=name, noise=level)
            entries[name] = _error_curve(panel, own, path if len(path) else own, colours[name])
        bound = 100 * runs.groupby("samples")["bound"].first()
        if np.isfinite(bound).any():
            style = {"color": TRUTH, "linewidth": 1, "linestyle": DASHED, "marker": "_"}
            entries["Cramér-Rao bound (RMS)"] = panel.plot(bound.index, bound, **style)[0]
        panel.set(xscale="log", yscale="log" if (runs["error"] > 0).any() else "linear")
        label(panel, x="samples", title=None if np.isnan(level) else f"noise {level:g}")
    limits = [limit for panel in axes for limit in panel.get_ylim()]
    for panel in axes:
        panel.set_ylim(min(limits), max(limits))
        plain_numbers(panel.xaxis)
        plain_numbers(panel.yaxis)
    label(axes[0], y="relative error (%)")
    legend(axes[-1], [(handle, name) for name, handle in entries.items()], **OUTSIDE)
    return returned(axes)


def _error_curve(ax: Any, fits: Any, path: Any, colour: str) -> Any:
    low, median, high = 100 * path.groupby("samples")["error"].quantile(_SHARES).unstack().to_numpy().T
    samples, dots = np.unique(path["samples"]), 100 * fits.groupby("samples")["error"].median()
    if len(samples) > 1:
        ax.fill_between(samples, low, high, color=colour, alpha=0.14, linewidth=0)
    else:
        ax.vlines(samples, low, high, color=colour, alpha=0.3, linewidth=5)
    ax.plot(dots.index, dots, color=colour, linestyle="none", marker="o", markersize=3.5)
    return ax.plot(samples, median, color=colour, linewidth=1.4)[0]


def spread(study: Study, *, samples: int | None = None, noise: float | None = None, ax: Any = None) -> Any:
    """Each parameter's estimates less its true value, as a box for each identifier.

    A box holds half the runs and its whiskers 90%, as would the grey band at the Cramér-Rao bound. By default
    these are the longest records at the first noise level.
    """
    colours, runs = _colours(study), study.runs
    samples, noise = samples or runs["samples"].max(), runs["noise"].iloc[0] if noise is None else noise
    rows = _chosen(study.estimates, samples=samples, noise=noise)
    if not len(rows):
        raise BlockidError(f"The study has no estimates from {samples} samples at noise {noise}. See study.summary.")
    reach = normal_reach(0.9) * rows.groupby("parameter", sort=False)["bound"].first()
    places, width = np.arange(len(reach)), 0.8 / len(colours)
    (panel,), entries = panels(ax, 1, (max(6.0, 2 + len(reach) * (0.3 + 0.15 * len(colours))), 3.4)), []
    panel.use_sticky_edges = False
    for number, (name, colour) in enumerate(colours.items()):
        own = _chosen(rows, identifier=name)
        misses = [(own["estimate"] - own["truth"])[own["parameter"] == x].to_numpy(float) for x in reach.index]
        entries.append((_boxes(panel, misses, places - 0.4 + (number + 0.5) * width, 0.75 * width, colour), name))
    if (finite := np.isfinite(reach.to_numpy())).any():
        style = {"color": FAINT, "edgecolor": MEASURED, "linewidth": 0.4, "zorder": 0.8}
        band = panel.bar(places[finite], 2 * reach[finite], 0.9, -reach[finite], **style)
        entries.append((band, "Cramér-Rao bound"))
    panel.axhline(0, color=TRUTH, linewidth=0.8, zorder=1)
    panel.set_xticks(places, map(printable, reach.index), rotation=30, ha="right", **LITERAL)
    panel.grid(False, axis="x")
    panel.set_xlim(-0.6, len(reach) - 0.4)
    title = f"{samples} samples" + ("" if np.isnan(noise) else f", noise {noise:g}")
    label(panel, y="estimate less truth", title=title)
    legend(panel, entries, **OUTSIDE)
    return panel


def _boxes(ax: Any, columns: list[Any], places: Any, width: float, colour: str) -> Any:
    drawn = ax.boxplot(
        columns,
        positions=places,
        widths=width,
        whis=(5, 95),
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": (colour, 0.45), "edgecolor": colour, "linewidth": 0.8},
        whiskerprops={"color": colour},
        medianprops={"color": colour, "linewidth": 1.6, "solid_capstyle": "butt"},
        flierprops={"marker": ".", "markersize": 3, "markeredgewidth": 0, "markerfacecolor": colour},
    )
    return drawn["boxes"][0]


def _colours(study: Study) -> dict[str, str]:
    if not isinstance(study, Study):
        raise BlockidError("This plots the result of study(...).")
    return {name: f"C{number % 10}" for number, name in enumerate(study.runs["identifier"].unique())}


def _chosen(frame: Any, **values: Any) -> Any:
    """The rows with these values. NaN is one too, and stands for a plant with no one noise level."""
    return frame[np.all([frame[name].eq(x) if x == x else frame[name].isna() for name, x in values.items()], axis=0)]

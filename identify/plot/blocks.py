"""Plots of single blocks, with their confidence bands."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...blocks.errors import BlockidError
from ...blocks.traits import is_known
from ...graph import SignalGraph
from ..bands import Band, UncertainBlock
from .canvas import DASHED, MEASURED, MODEL, TRUTH, label, legend, panels, plain_numbers, returned

if TYPE_CHECKING:
    from ..fit import Fit


def curve(
    fit: "Fit", name: str, at: Any = None, *, level: float = 0.95, truth: SignalGraph | None = None, ax: Any = None
) -> Any:
    """A static block's curve with its band. Bars along the foot show where its input lay when fitted."""
    band = fit.curve(name, at, level)
    true = None if truth is None else _true_block(truth, name, fit).curve(band.x).y
    (panel,) = panels(ax, 1, (4.6, 3.0))
    entries = _banded(panel, band, band.lower, true)
    if fit.experiments and np.ptp(band.x):
        counts, edges = np.histogram(fit.block_input(name), 40, (band.x.min(), band.x.max()))
        style = {"color": MEASURED, "alpha": 0.4, "linewidth": 0, "transform": panel.get_xaxis_transform()}
        heights = 0.1 * counts / max(counts.max(), 1)
        limits = panel.get_ylim()
        entries.append((panel.stairs(heights, edges, fill=True, zorder=1, **style), "input's spread"))
        panel.set_ylim(limits[0] - 0.1 * (limits[1] - limits[0]), limits[1])
    label(panel, x=fit.model[fit.model.wiring.producers[name]].inputs[0], y=name)
    # The "best" place is where the fewest points lie, which may be across a jump.
    legend(panel, entries, loc="upper left" if band.y[0] <= band.y.min() < band.y.max() else "best")
    return panel


def bode(
    fit: "Fit",
    name: str,
    frequencies: Any = None,
    *,
    level: float = 0.95,
    input: str | None = None,
    truth: SignalGraph | None = None,
    ax: Any = None,
) -> Any:
    """A linear block's magnitude and phase with their bands, on two panels."""
    ours = fit.frequency_response(name, frequencies, level, input)
    sizes = phases = None
    if truth is not None:
        true = _true_block(truth, name, fit).frequency_response(ours.frequency, input=input)
        sizes, phases = true.magnitude.y, true.phase.y
    upper, lower = panels(ax, 2, (4.6, 1.6))
    # A band that reaches 0 has no end on a logarithmic axis.
    entries = _banded(upper, ours.magnitude, np.maximum(ours.magnitude.lower, 0.1 * ours.magnitude.y), sizes)
    _banded(lower, ours.phase, ours.phase.lower, phases)
    upper.set(xscale="log", yscale="log" if np.nanmax(ours.magnitude.y) > 0 else "linear")
    lower.set(xscale="log")
    lower.locator_params(axis="y", nbins=5, steps=[1, 1.5, 3, 4.5, 9, 10])
    for axis in (upper.xaxis, upper.yaxis, lower.xaxis):
        plain_numbers(axis)
    label(upper, y=f"gain of {name}")
    label(lower, x="frequency (Hz)" if fit.dt else "frequency (cycles a sample)", y="phase (°)")
    legend(upper, entries, loc="best")
    return returned([upper, lower])


def _true_block(truth: SignalGraph, name: str, fit: "Fit") -> UncertainBlock:
    block = UncertainBlock(truth, name, fit.dt)
    if not (isinstance(truth, SignalGraph) and is_known(truth[block.key])):
        raise BlockidError(f"truth must be a graph in which {name!r} has its values, such as the simulated plant.")
    return block


def _banded(ax: Any, band: Band, lower: Any, true: Any) -> list[tuple[Any, str]]:
    entries = [(ax.plot(band.x, band.y, color=MODEL, linewidth=1.4)[0], "estimate")]
    if (band.std > 0).any():
        fill = ax.fill_between(band.x, lower, band.upper, color=MODEL, alpha=0.2, linewidth=0)
        entries.append((fill, f"{100 * band.level:g}% band"))
    if true is not None:
        entries.append((ax.plot(band.x, true, color=TRUTH, linewidth=1, linestyle=DASHED)[0], "truth"))
    ax.margins(x=0)
    return entries

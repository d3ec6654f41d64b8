"""Plots against time, lag or iteration."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...blocks.errors import BlockidError, listing, suggestion
from ...graph import Record, SignalGraph
from ...graph.compiler import Array
from ...graph.selection import column_names, experiments_in, select
from ..validation import Correlation, Residuals, Score, Scores
from .canvas import ALARM, FAINT, MEASURED, MODEL, OUTSIDE, TRUTH, label, legend, panels, plain_numbers, returned, trace

if TYPE_CHECKING:
    from ..fit import Fit

_MOST_PANELS, _MOST_IN_LEGEND, _MOST_MISSES = 40, 20, 2000


def signals(data: Any, names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
    """Signals against time, a panel each; or all on one, if `ax` is a single Axes."""
    names = [names] if isinstance(names, str) else column_names(data) if names is None else list(names)
    if not 0 < len(names) <= _MOST_PANELS:
        raise BlockidError(f"There are {len(names)} signals to plot. Pick 1 to {_MOST_PANELS} with names=...")
    record = data if isinstance(data, Record) else select(data, {str(name): name for name in names})
    names = list(map(str, names))
    columns = [record[name] for name in names]
    if hasattr(ax, "plot") and len(names) > 1:
        lines = [trace(ax, record.time, values, linewidth=1) for values in columns]
        legend(ax, list(zip(lines, names, strict=True)), **OUTSIDE)
        label(ax, x=_clock(record))
        return ax
    axes = panels(ax, len(names), (8.0, 1.3 if len(names) > 1 else 2.4))
    for panel, name, values in zip(axes, names, columns, strict=True):
        trace(panel, record.time, values, color=MODEL, linewidth=0.9)
        label(panel, y=name)
    label(axes[-1], x=_clock(record))
    return returned(axes)


def _clock(record: Record) -> str:
    return "time (s)" if record.timed else "sample"


def comparison(scores: Scores, *, span: slice = slice(None), experiment: int = 0, ax: Any = None) -> Any:
    """Measured against simulated, from `fit.compare(...)`, over a `span` of samples: a panel a signal."""
    if not isinstance(scores, Scores):
        raise BlockidError("comparison plots the result of fit.compare(data).")
    measured, simulated = map(experiments_in, (scores.measured, scores.simulated))
    if experiment not in range(len(measured)):
        raise BlockidError(f"experiment is {experiment!r}, but they count from 0 to {len(measured) - 1}.")
    whole, run = measured[experiment], simulated[experiment][span]
    time, axes = whole.time[span], panels(ax, len(scores))
    if not len(time):
        raise BlockidError(f"The span holds none of the {whole.samples} samples.")
    for panel, (name, score) in zip(axes, scores.items(), strict=True):
        readings, values = whole[name][span], run[name]
        entries = [(trace(panel, time, readings, color=MEASURED, linewidth=1.8), "measured")]
        if score.diverged:
            low, high = panel.get_ylim()
            panel.set_ylim(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low)
            values = np.clip(values, 100 * low - 99 * high, 100 * high - 99 * low)
        entries.append((trace(panel, time, values, color=MODEL, linewidth=0.9), "model"))
        if score.hit_rate is not None:
            entries.append((_misses(panel, time, readings, values), "miss"))
        if (first := whole.time[scores.skip]) > time[0]:
            shade = panel.axvspan(time[0], min(first, time[-1]), color=FAINT, linewidth=0, zorder=0)
            entries.append((shade, "not scored"))
        label(panel, y=name, title=_headline(score))
        legend(panel, entries, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0.1)
    label(axes[-1], x=_clock(whole))
    return returned(axes)


def _misses(ax: Any, time: Array, readings: Array, values: Array) -> Any:
    """Ticks along the foot where a quantizer read otherwise: its two traces lie on each other almost everywhere."""
    missed = time[np.isfinite(readings) & ~np.isclose(readings, values, rtol=1e-6, atol=0)]
    missed = missed[:: 1 + len(missed) // _MOST_MISSES]
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.08 * (high - low), high)
    style = {"color": ALARM, "linestyle": "", "marker": "|", "transform": ax.get_xaxis_transform()}
    return ax.plot(missed, np.full(len(missed), 0.05), **style)[0]


def _headline(score: Score) -> str:
    if score.diverged:
        return f"{score.label}: diverged"
    if score.hit_rate is not None:
        return f"{score.label}: hit rate {100 * score.hit_rate:.1f}%"
    return f"{score.label}: fit {score.fit_percent:.1f}%, RMSE {score.rmse:.3g}"


def residuals(tests: Residuals, *, ax: Any = None) -> Any:
    """The tests of `fit.residuals()`: for each tap, a panel for whiteness and then one for each input."""
    if not isinstance(tests, Residuals):
        raise BlockidError("residuals plots the result of fit.residuals().")
    columns = 1 + len(tests.inputs) // len(tests.whiteness)
    axes = panels(ax, len(tests.whiteness), (4.0, 2.2), columns)
    remaining = iter(axes)
    for tap, whiteness in tests.whiteness.items():
        _correlogram(next(remaining), whiteness, f"residual of {tap} with its past")
        for (other, source), test in tests.inputs.items():
            if other == tap:
                _correlogram(next(remaining), test, f"residual of {tap} with {source}")
    for panel in axes[::columns]:
        label(panel, y="correlation")
    for panel in axes[-columns:]:
        label(panel, x="lag (samples)")
    return returned(axes)


def _correlogram(ax: Any, test: Correlation, title: str) -> None:
    edges, limits = np.append(test.lags - 0.5, test.lags[-1] + 0.5), test.limits
    ax.stairs(limits, edges, baseline=-limits, fill=True, color=MODEL, alpha=0.12, linewidth=0)
    colours = np.where(np.abs(test.values) > limits, ALARM, MODEL).tolist()
    ax.vlines(test.lags, 0, test.values, colors=colours, linewidth=1.2)
    ax.scatter(test.lags, test.values, s=12, c=colours, zorder=3)
    ax.axhline(0, color=MEASURED, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.01, y=0.12)
    if not limits.any():  # An exact fit leaves nothing to correlate.
        ax.set_ylim(-1, 1)
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    label(ax, title=f"{title}: {'passed' if test.passed else 'failed'}")


def history(
    fit: "Fit",
    truth: SignalGraph | Mapping[str, float] | None = None,
    names: Sequence[str] | None = None,
    *,
    ax: Any = None,
) -> Any:
    """The estimates against time or iteration. A `truth` adds its values, and a panel of the error."""
    path = fit.history
    moving = [name for name in path if name not in fit.pinned]
    names = [names] if isinstance(names, str) else moving if names is None else list(names)
    if not names:
        raise BlockidError("The fit has no history to plot: none of the model's parameters was estimated.")
    estimates = np.array([path[name] for name in names])
    true = None if truth is None else _true_values(truth, names)
    axes, entries = panels(ax, 1 if true is None else 2, (8.0, 2.8)), []
    for number, (name, values) in enumerate(zip(names, estimates, strict=True)):
        style = {"color": f"C{number % 10}", "linestyle": ("-", "--", "-.")[number // 10 % 3]}
        entries.append((axes[0].plot(path.time, values, linewidth=1.2, **style)[0], name))
        if true is not None:
            axes[0].axhline(true[number], color=style["color"], linewidth=0.8, linestyle=":")
    if len(entries) <= _MOST_IN_LEGEND:
        legend(axes[0], entries, ncols=1 + (len(entries) > 10), **OUTSIDE)
    label(axes[0], y="estimate")
    if true is not None:
        _error_panel(axes[1], path.time, estimates, true)
    axes[0].margins(x=0)
    # A batch fit's history begins with its start, at iteration 0. A recursive one's begins after a sample.
    if path.time[0] == 0:
        axes[-1].locator_params(axis="x", integer=True)
        label(axes[-1], x="iteration")
    else:
        label(axes[-1], x="time (s)" if fit.dt else "sample")
    return returned(axes)


def _error_panel(ax: Any, time: Array, estimates: Array, true: Array) -> None:
    errors = 100 * np.linalg.norm(estimates.T - true, axis=1) / (np.linalg.norm(true) or 1.0)
    ax.plot(time, errors, color=TRUTH, linewidth=1.2)
    ax.set_yscale("log" if (errors > 0).any() else "linear")
    plain_numbers(ax.yaxis)
    label(ax, y="relative error (%)")


def _true_values(truth: SignalGraph | Mapping[str, float], names: Sequence[str]) -> Array:
    values = truth.params if isinstance(truth, SignalGraph) else truth
    if missing := [name for name in names if not isinstance(values.get(name), float | int)]:
        raise BlockidError(f"The truth has no value for {listing(missing)}. {suggestion(missing[0], values)}")
    return np.array([values[name] for name in names], dtype=float)

"""A fit as one web page, which needs no other file and runs no script."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..blocks.errors import BlockidError, printable
from ..graph.diagram import svg
from ..graph.files import checked_suffix, write_atomically
from ..graph.selection import experiments_in
from . import plot
from .bands import POINTS
from .plot.canvas import grid
from .report import parameter_rows, strong_correlations
from .taps import block_of

if TYPE_CHECKING:
    from .fit import Fit

_CLOSE_UP, _MOST_EXPERIMENTS = 250, 4
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #22262b; background: #fff; max-width: 60rem;
  margin: 2.5rem auto; padding: 0 1.25rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.1rem; margin: 2.2rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid #dfe3e8 }
.facts { color: #59626c; margin: .3rem 0 }
.verdict { font-size: .85rem; color: #fff; background: #1d7a46; border-radius: 1rem; padding: .15rem .7rem;
  margin-left: .5rem; vertical-align: middle; white-space: nowrap }
.verdict.failed { background: #c8381f }
.fault { border-left: 4px solid #c8381f; background: #fdf1ee; padding: .5rem .8rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: .8rem; white-space: pre }
th, td { padding: .2rem .9rem; text-align: right }
th { font-weight: 600; border-bottom: 1px solid #9aa3ad }
tr:nth-child(even) { background: #f5f7f9 }
.words { text-align: left }
img, svg { display: block; max-width: 100%; height: auto; margin: 0 auto }
img { width: 100% }
.blocks { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); gap: 1rem }
@media print { img, table { break-inside: avoid } h2 { break-after: avoid } }
"""


def write_page(fit: "Fit", path: str | PathLike[str], data: Any, skip: int, horizon: int | None) -> None:
    checked_suffix(path, [".html", ".htm"], "a report")
    parts = [*_heading(fit), f"<h2>Model</h2>{svg(fit.graph)}", f"<h2>Parameters</h2>{_table(_parameters(fit), 1)}"]
    if notes := "".join(f"<li>{_text(note)}</li>" for note in (*fit.notes, *strong_correlations(fit))):
        parts.append(f"<ul>{notes}</ul>")
    if data is not None or fit.experiments:
        parts += [*_scores(fit, data, skip, horizon), *_residuals(fit, data)]
    if blocks := "".join(_blocks(fit, data)):
        parts.append(f'<h2>Blocks</h2><div class="blocks">{blocks}</div>')
    if fit.history.samples > 10 and set(fit.history) - set(fit.pinned):
        parts.append("<h2>Estimates on the way</h2>" + _image(partial(plot.history, fit), "Estimates", 1, (9, 3)))
    write_atomically(path, "\n".join([*parts, "</body></html>\n"]))


def _heading(fit: "Fit") -> Iterator[str]:
    title = _text(f"Fit of {', '.join(fit.taps.scored)}")
    style, verdict = ("verdict", "converged") if fit.converged else ("verdict failed", "not converged")
    taps = ", ".join(tap if tap == column else f"{tap} = {column}" for tap, column in fit.taps.columns.items())
    yield '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>{title}</title><style>{_STYLE}</style></head><body>"
    yield f'<h1>{title} <span class="{style}">{verdict}</span></h1>'
    yield _paragraph(
        f"{fit.identifier} · {fit.samples:,} readings · {fit.likelihood} · "
        f"log-likelihood {fit.log_likelihood:.6g} · AIC {fit.aic:.6g} · BIC {fit.bic:.6g}"
    )
    yield _paragraph(f"Taps: {taps}" + (f" · sample time {fit.dt:g} s" if fit.dt else ""))
    yield from (_paragraph(fault, "fault") for fault in fit.faults)


def _paragraph(words: str, style: str = "facts") -> str:
    return f'<p class="{style}">{_text(words)}</p>'


def _text(words: str) -> str:
    return escape(printable(words))


def _table(rows: Sequence[Sequence[str]], left: int) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        styles = [' class="words"'] * left + [""] * len(row)
        cells = (f"<{tag}{style}>{_text(cell)}</{tag}>" for cell, style in zip(row, styles, strict=False))
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(line(row, "td" if number else "th") for number, row in enumerate(rows))
    return f'<div class="scroll"><table>{body}</table></div>'


def _image(draw: Callable[..., Any], words: str, rows: int, size: tuple[float, float], columns: int = 1) -> str:
    figure, buffer = Figure(), io.BytesIO()
    draw(ax=grid(figure, rows, size, columns))
    with matplotlib.rc_context({"svg.hashsalt": "blockid", "svg.fonttype": "path"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    picture = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{_text(words)}" src="data:image/svg+xml;base64,{picture}">'


def _parameters(fit: "Fit") -> list[list[str]]:
    intervals = {name: f"{low:.6g} to {high:.6g}" for name, (low, high) in fit.intervals().items() if low < high}
    rows = [[*row, intervals.get(row[0], "")] for row in parameter_rows(fit)]
    return [["parameter", "estimate", "std. error", "95% interval"], *rows]


def _scores(fit: "Fit", data: Any, skip: int, horizon: int | None) -> Iterator[str]:
    scores = fit.compare(data, skip, horizon)
    ahead = [] if horizon == 1 else fit.compare(data, skip, 1).rows()[1:]
    rows = [*scores.rows(), *ahead]
    width = max(map(len, rows))
    yield f"<h2>{'The fitted data' if data is None else 'Comparison with data'}</h2>"
    yield _table([[*row, *[""] * (width - len(row))] for row in rows], 2)
    yield from (_paragraph(x.diverged, "fault") for x in scores.values() if x.diverged)
    records = experiments_in(scores.measured)
    for number, record in enumerate(records[:_MOST_EXPERIMENTS]):
        if len(records) > 1:
            yield _paragraph(f"Experiment {number}, of {len(records)} counted from 0 and scored together")
        middle, spans = (skip + record.samples) // 2, [slice(None)]
        if record.samples - skip > 3 * _CLOSE_UP and not number:
            spans.append(slice(middle, middle + _CLOSE_UP))
        for span in spans:
            if span.stop:
                yield _paragraph(f"Close-up of samples {span.start:,} to {span.stop:,}")
            draw = partial(plot.comparison, scores, span=span, experiment=number)
            yield _image(draw, "Measured and simulated signals", len(scores), (9, 2))


def _residuals(fit: "Fit", data: Any) -> Iterator[str]:
    yield "<h2>Residuals</h2>"
    try:
        tests = fit.residuals(data)
    except BlockidError as error:
        yield _paragraph(str(error), "fault")
        return
    rows, columns = len(tests.whiteness), 1 + len(tests.inputs) // len(tests.whiteness)
    yield _table(tests.rows(), 2)
    yield _image(partial(plot.residuals, tests), "Residual tests", rows, (max(9 / columns, 4), 2), columns)


def _blocks(fit: "Fit", data: Any) -> Iterator[str]:
    """A plot of each block that has unknowns and a shape. A lone gain or white noise has none."""
    graph = fit.model
    keys = {block_of(name) for name in fit.stderr if not name.endswith((".std", ".k"))}
    for name in (name for name in graph.signals if graph.wiring.producers[name] in keys):
        kind, wires = fit.uncertain_block(name).kind, graph[graph.wiring.producers[name]].inputs
        if kind == "linear":
            for wire in wires or [None]:
                yield _image(partial(plot.bode, fit, name, input=wire), f"Bode plot of {name}", 2, (4.5, 1.4))
        elif kind == "static" and (fit.experiments or data is not None):
            seen = fit.block_input(name, None if fit.experiments else data)
            if len(seen):
                at = np.linspace(seen.min(), seen.max(), POINTS)
                yield _image(partial(plot.curve, fit, name, at), f"Curve of {name}", 1, (4.5, 2.8))

"""A fit as text."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from .tables import table

if TYPE_CHECKING:
    from .fit import Fit

_STRONG_CORRELATION = 0.99
_MOST_CORRELATIONS = 3


def parameter_rows(fit: "Fit") -> list[tuple[str, str, str]]:
    """The name, estimate and standard error of each unknown, as they are shown."""
    rows, layout = [], fit.model.layout
    for name in fit.model.params:
        slot = layout.slots[name]
        if layout.free[slot] and name in fit.values and not layout.roles[slot].placed:
            error = fit.stderr[name]
            rows.append((name, f"{fit.values[name]:.6g}", _shown(None if name in fit.pinned else error)))
    errors = dict(zip(fit.estimated, np.sqrt(np.diag(fit.covariance)), strict=True))
    for tap, level in fit.noise_std.items():
        rows.append((f"noise std at {tap}", f"{level:.6g}", _shown(errors.get(f"{tap}[noise].std"))))
    return rows


def _shown(error: float | None) -> str:
    return "pinned" if error is None else "unknown" if math.isnan(error) else f"{error:.2g}"


def strong_correlations(fit: "Fit") -> list[str]:
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.diag(fit.covariance))
        correlation = np.nan_to_num(np.triu(fit.covariance / np.outer(errors, errors), 1))
    pairs = sorted(np.argwhere(np.abs(correlation) > _STRONG_CORRELATION).tolist(), key=lambda x: -abs(correlation[*x]))
    shown = [f"{fit.estimated[i]} with {fit.estimated[j]} ({correlation[i, j]:+.3f})" for i, j in pairs]
    more = f", and {len(shown) - _MOST_CORRELATIONS} more pairs" * (len(shown) > _MOST_CORRELATIONS)
    return [f"Strongly correlated: {', '.join(shown[:_MOST_CORRELATIONS])}{more}."] if shown else []


def remarks(fit: "Fit") -> list[str]:
    """The faults and the notes, wrapped."""
    marked = [*(f"! {x}" for x in fit.faults), *(f"- {x}" for x in (*fit.notes, *strong_correlations(fit)))]
    return [textwrap.fill(remark, 110, subsequent_indent="  ", break_on_hyphens=False) for remark in marked]


def report(fit: "Fit") -> str:
    lines = [
        f"{fit.identifier}: {'converged' if fit.converged else 'NOT CONVERGED'}",
        f"{fit.samples} readings, {fit.likelihood}, log-likelihood {fit.log_likelihood:.6g}, "
        f"AIC {fit.aic:.6g}, BIC {fit.bic:.6g}",
        "",
        *(f"  {line}" for line in table([("parameter", "estimate", "std. error"), *parameter_rows(fit)])),
    ]
    notes = remarks(fit)
    return "\n".join([*lines, *[""] * bool(notes), *notes])

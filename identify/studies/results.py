"""The tables of a study."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..tables import table

Rows = list[tuple[Any, ...]]

_CASE = ["identifier", "noise", "samples"]
_MOST_FAILURES_SHOWN = 5


class Study:
    """Tidy pandas tables of what each identifier achieved. Print it for the summary.

    An error is |estimate - truth| / |truth| over the estimated parameters, noise levels aside. A `bound` is that
    of Cramér and Rao: on the RMS of this error, or on one parameter's standard deviation.
    """

    def __init__(self, runs: Rows, estimates: Rows, history: Rows, notes: Sequence[str]) -> None:
        from pandas import DataFrame

        self.runs = DataFrame(runs, columns=[*_CASE, "seed", "error", "bound", "converged", "failure"])
        """A row for each fit. One that raised an error has its message in `failure`, and no `error`."""
        self.estimates = DataFrame(
            estimates, columns=[*_CASE, "seed", "parameter", "truth", "estimate", "stderr", "bound"]
        )
        """A row for each parameter of each fit."""
        self.history = DataFrame(history, columns=[*_CASE, "seed", "error"])
        """The error of each recursive identifier on its way through the longest record."""
        self.notes = list(notes)

    @cached_property
    def summary(self) -> Any:
        """The error over the seeds, for each identifier, noise level and length. Failed runs are only counted."""
        figures = _grouped(self.runs, _CASE).agg(
            runs=("seed", "size"),
            failed=("failure", "count"),
            converged=("converged", "sum"),
            median=("error", "median"),
            p90=("error", lambda errors: errors.quantile(0.9)),
            rms=("error", lambda errors: (errors**2).mean() ** 0.5),
            bound=("bound", "first"),
        )
        return figures.reset_index()

    @cached_property
    def spread(self) -> Any:
        """Each parameter over the seeds: its mean and standard deviation, and the median of its standard errors."""
        figures = _grouped(self.estimates, [*_CASE, "parameter"]).agg(
            truth=("truth", "first"),
            mean=("estimate", "mean"),
            std=("estimate", "std"),
            stderr=("stderr", "median"),
            bound=("bound", "first"),
        )
        return figures.reset_index()

    def __repr__(self) -> str:
        rows = [[*_CASE, "median", "90%", "RMS", "bound", "converged", "failed"]]
        for x in self.summary.itertuples():
            case = [x.identifier, _shown(x.noise, "g"), str(x.samples)]
            errors = [
                _shown(100 * error, ".3g" if error < 10 else ".0f") for error in (x.median, x.p90, x.rms, x.bound)
            ]
            rows.append([*case, *errors, str(x.converged), str(x.failed)])
        failures = self.runs.dropna(subset="failure").drop_duplicates("identifier").head(_MOST_FAILURES_SHOWN)
        remarks = [f"! {x.identifier}, {x.samples} samples, seed {x.seed}: {x.failure}" for x in failures.itertuples()]
        head = f"Relative parameter error in percent, over {self.runs['seed'].nunique()} seed(s)"
        return "\n".join([head, *table(rows), *remarks, *(f"- {note}" for note in self.notes)])


def _grouped(frame: Any, columns: list[str]) -> Any:
    return frame.groupby(columns, sort=False, dropna=False)


def _shown(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)

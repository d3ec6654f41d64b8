"""The tables of a study."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..parallel import Failure
from ..tables import table
from .design import LeastErrors

_CASE = ["identifier", "noise", "samples"]
_RUN = [*_CASE, "seed"]
_MOST_FAILURES_SHOWN = 5


@dataclass
class Outcome:
    """What is kept of one fit."""

    error: float = math.nan
    converged: bool = False
    failure: str | None = None
    estimates: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """Each parameter's truth, estimate and standard error."""
    history: dict[int, float] = field(default_factory=dict)
    """The error after so many samples."""


class Study:
    """Tidy pandas tables of what each identifier achieved. Print it for the summary.

    An error is |estimate - truth| / |truth| over the estimated parameters, noise levels aside. A `bound` is that
    of Cramér and Rao: on the RMS of this error, or on one parameter's standard deviation.
    """

    def __init__(
        self,
        outcomes: Mapping[tuple[str, float, int, int], Outcome],
        bounds: Mapping[tuple[float, int], LeastErrors | Failure],
    ) -> None:
        """Outcomes are by identifier, noise level, length and seed, and bounds by noise level and length."""
        from pandas import DataFrame

        runs, estimates, history = [], [], []
        for case, x in outcomes.items():
            name, level, samples, seed = case
            bound = bounds[level, samples]
            relative, least = LeastErrors(math.nan, {}) if isinstance(bound, Failure) else bound
            runs.append((*case, x.error, relative, x.converged, x.failure))
            estimates += [(*case, key, *figures, least.get(key, math.nan)) for key, figures in x.estimates.items()]
            history += [(name, level, time, seed, error) for time, error in x.history.items()]
        self.runs = DataFrame(runs, columns=[*_RUN, "error", "bound", "converged", "failure"])
        """A row for each fit. One that raised an error has its message in `failure`, and no `error`."""
        self.estimates = DataFrame(estimates, columns=[*_RUN, "parameter", "truth", "estimate", "stderr", "bound"])
        """A row for each parameter of each fit."""
        self.history = DataFrame(history, columns=[*_RUN, "error"])
        """The error of each recursive identifier on its way through the longest record."""
        reasons = dict.fromkeys(x.reason for x in bounds.values() if isinstance(x, Failure))
        self.notes = [f"There is no bound. {reason}" for reason in reasons]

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
            errors = map(_percent, (x.median, x.p90, x.rms, x.bound))
            rows.append([*case, *errors, str(x.converged), str(x.failed)])
        failures = self.runs.dropna(subset="failure").drop_duplicates("identifier").head(_MOST_FAILURES_SHOWN)
        remarks = [f"! {x.identifier}, {x.samples} samples, seed {x.seed}: {x.failure}" for x in failures.itertuples()]
        head = f"Relative parameter error in percent, over {self.runs['seed'].nunique()} seed(s)"
        return "\n".join([head, *table(rows), *remarks, *(f"- {note}" for note in self.notes)])


def _grouped(frame: Any, columns: list[str]) -> Any:
    return frame.groupby(columns, sort=False, dropna=False)


def _shown(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)


def _percent(error: float) -> str:
    """Three digits, but no exponent for a wild run."""
    return _shown(100 * error, ".3g" if error < 10 else ".0f")

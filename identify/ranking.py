"""Any named models, fitted to the same data and put in order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..blocks.errors import BlockidError, suggestion
from ..graph import Record, SignalGraph
from ..graph.compiler import Array
from ..graph.record import MissingSignalError
from ..graph.selection import experiments_in, readings_in, select
from .estimator import Identifier
from .fit import Fit
from .likelihood import normal_cost
from .parallel import Failure, attempt, run_all, silenced, worker_count
from .pem import PEM
from .progress import Progress
from .tables import table
from .taps import TapNames, Taps

_EXACT = 1e-8
"""Relative to a signal's spread, the error below which rounding decides which model fits better."""
_LONGEST_WARM_UP = 100

Trials = list[tuple[Record, int]]
"""Records to score, each with the number of samples that only set the initial state."""


@dataclass(frozen=True)
class Candidate:
    """One row of a ranking."""

    name: str
    fit: Fit | None = field(default=None, repr=False)
    """None if the fit raised an error, which `failure` then holds."""
    bic: float = math.inf
    rmse: float = math.inf
    """In free run, on the held-out data if there is any. Of several taps, the geometric mean."""
    failure: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    """More columns for `to_frame`."""

    @property
    def status(self) -> str:
        return "failed" if self.fit is None else "converged" if self.fit.converged else "not converged"


class Ranking:
    """Fitted models, the best first. Index it by place or by name; print it for the table."""

    def __init__(self, candidates: Sequence[Candidate], held_out: bool) -> None:
        self.by = "held-out error" if held_out else "BIC"
        self._rows = sorted(candidates, key=lambda x: (x.fit is None, x.rmse if held_out else x.bic, x.bic))

    @property
    def best(self) -> Fit:
        first = self._rows[0]
        if first.fit is None:
            raise BlockidError(f"No model could be fitted. {first.name!r}: {first.failure}")
        return first.fit

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._rows)

    def __getitem__(self, key: int | str) -> Candidate:
        if not isinstance(key, str):
            return self._rows[key]
        by_name = {row.name: row for row in self}
        if key not in by_name:
            raise MissingSignalError(f"The ranking has no model {key!r}. {suggestion(key, by_name)}")
        return by_name[key]

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each model, indexed by place from 1."""
        import pandas as pd

        rows = [
            {"model": x.name, **x.details, "unknowns": x.fit and x.fit.unknowns, "bic": x.bic, "rmse": x.rmse}
            | {"status": x.status, "failure": x.failure}
            for x in self
        ]
        return pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name="rank"))

    def __repr__(self) -> str:
        lowest = min(row.bic for row in self)
        error = "free-run RMSE" if self.by == "BIC" else "held-out RMSE"
        rows = [["", "model", "status", "unknowns", "BIC above lowest", error]]
        for place, x in enumerate(self, 1):
            figures = (
                [str(x.fit.unknowns), _shown(x.bic - lowest, ".1f"), _shown(x.rmse, ".4g")] if x.fit else ["-"] * 3
            )
            rows.append([str(place), x.name, x.status, *figures])
        remarks = [f"! {x.name}: {x.failure}" for x in self if x.failure]
        return "\n".join([f"Ranked by {self.by}", *table(rows, left=3), *remarks])


def _shown(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "-"


def rank(
    models: Mapping[str, SignalGraph],
    taps: TapNames,
    data: Any,
    *,
    validation: Any = None,
    identifier: Identifier | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Ranking:
    """Fit each model, in parallel, and rank them by BIC, or by free-run error on `validation`.

    `validation` is other data, or the share at the end of each record to hold out. A model that cannot be
    fitted comes last, with the reason.
    """
    if not isinstance(models, Mapping) or not models:
        raise BlockidError('models maps names to graphs, as in {"first order": model, ...}.')
    attached = {str(name): attempt(partial(Taps, model, taps)) for name, model in models.items()}
    valid = {name: x for name, x in attached.items() if isinstance(x, Taps)}
    refused = [Candidate(name, failure=x.reason) for name, x in attached.items() if isinstance(x, Failure)]
    if not valid:
        raise BlockidError(f"No model can be fitted. {refused[0].name!r}: {refused[0].failure}")
    _check_comparable(valid)
    columns = next(iter(valid.values())).columns
    training, trials = split(data, validation, list(columns.values()))
    method = silenced(PEM() if identifier is None else identifier)
    entries = {name: (method, x.model) for name, x in valid.items()}
    with Progress("Ranking", len(entries), progress) as bar:
        rows = fitted(entries, columns, training, trials, worker_count(jobs, len(entries)), bar)
    return Ranking([*rows, *refused], held_out=validation is not None)


def _check_comparable(attached: Mapping[str, Taps]) -> None:
    (first, reference), *others = attached.items()
    for name, taps in others:
        if set(taps.scored) != set(reference.scored):
            raise BlockidError(
                f"Model {first!r} predicts {reference.scored} but {name!r} predicts {taps.scored}, so their "
                "scores cannot be compared. Rank models of the same taps."
            )


def split(data: Any, validation: Any, columns: Sequence[str]) -> tuple[list[Record], Trials]:
    """The records to fit, and those to score in free run."""

    def records(given: Any) -> list[Record]:
        return [select(x, {name: name for name in columns}) for x in experiments_in(given)]

    whole = records(data)
    if not isinstance(validation, Real):
        scored = whole if validation is None else records(validation)
        return whole, [(x, min(x.samples // 5, _LONGEST_WARM_UP)) for x in scored]
    if not 0 < float(validation) < 1:
        raise BlockidError(f"validation is {validation!r}. Give other data, or a share to hold out, as in 0.25.")
    trials = [(x, min(round(x.samples * (1 - float(validation))), x.samples - 1)) for x in whole]
    return [x[:cut] for x, cut in trials], trials


def fitted(
    entries: Mapping[str, tuple[Identifier, SignalGraph]],
    taps: TapNames,
    training: list[Record],
    trials: Trials,
    workers: int,
    progress: Progress,
) -> list[Candidate]:
    """A row for each named pair of identifier and model, in the order given."""
    tasks = [partial(_assessed, name, *entry, taps, training, trials) for name, entry in entries.items()]
    rows: list[Candidate] = []
    for name, row in zip(entries, run_all(tasks, workers, progress), strict=True):
        rows.append(Candidate(name, failure=row.reason) if isinstance(row, Failure) else _sharing_data(row, rows))
    return rows


def _assessed(
    name: str, identifier: Identifier, model: SignalGraph, taps: TapNames, training: list[Record], trials: Trials
) -> Candidate:
    fit = identifier.attach(model, taps).fit(training if len(training) > 1 else training[0])
    bic, rmse = (math.inf if math.isnan(x) else x for x in (_bic(fit, training), _free_run_error(fit, trials)))
    return Candidate(name, fit, bic, rmse)


def _free_run_error(fit: Fit, trials: Trials) -> float:
    """Each tap's RMSE over all the trials, and the geometric mean of those."""
    scores = [list(fit.compare(record, skip).values()) for record, skip in trials]
    squares = [[x.rmse * x.rmse for x in row] for row in scores]
    by_tap = np.average(squares, axis=0, weights=[[x.samples for x in row] for row in scores])
    return float(math.prod(by_tap.tolist()) ** (0.5 / len(by_tap)))


def _bic(fit: Fit, training: list[Record]) -> float:
    """A fit may leave its first samples out, so its likelihood is brought to the full count of readings."""
    readings = [readings_in(training, fit.taps.columns[tap]) for tap in fit.taps.scored]
    count, exact = sum(map(len, readings)), all(sensor.kind == "exact" for sensor in fit.taps.sensors)
    cost = max(-fit.log_likelihood * count / fit.samples, lowest_cost(readings) if exact else -math.inf)
    return 2 * cost + fit.unknowns * math.log(count)


def lowest_cost(readings: Sequence[Array]) -> float:
    """The negative log-likelihood of an exact fit. Noise-free data then goes to the smallest model that has one."""
    return sum(normal_cost(len(x), _EXACT * x.std() or _EXACT) for x in readings)


def _sharing_data(row: Candidate, earlier: Sequence[Candidate]) -> Candidate:
    """Each fit comes with a copy of the data. Where they are alike, one copy serves them all."""
    first = next((x.fit for x in earlier if x.fit and x.fit.experiments), None)
    if first and row.fit and not any(x.codes for fit in (first, row.fit) for x in fit.experiments):
        return replace(row, fit=replace(row.fit, experiments=first.experiments))
    return row

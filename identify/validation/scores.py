"""The result of comparing a model with data."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...blocks.errors import BlockidError, listing, suggestion
from ...graph.record import MissingSignalError
from ..tables import table


@dataclass(frozen=True)
class Score:
    """How well one signal is predicted."""

    horizon: int | None
    """How many samples ahead, or None for a free run."""
    samples: int
    rmse: float
    """Infinite if the run diverged."""
    fit_percent: float
    """100 (1 - rmse / standard deviation of the readings): 100 is perfect, and their mean gets 0."""
    hit_rate: float | None = None
    """For a quantizer, the share of readings that the run reproduces."""
    log_loss: float | None = None
    """For a quantizer, the mean of -ln Pr(reading), in nats."""
    diverged: str | None = None
    """Where the run diverged, if it did."""

    @property
    def label(self) -> str:
        return "free run" if self.horizon is None else f"{self.horizon} step{'s' * (self.horizon > 1)} ahead"


class Scores(Mapping[str, Score]):
    """A score for each signal. With a single signal, `scores.rmse` is short for `scores[name].rmse`.

    `measured` and `simulated` are records of the whole length, or lists of them for several experiments.
    In the `skip` samples that are not scored, a free run shows the prediction one step ahead.
    """

    def __init__(self, scores: Mapping[str, Score], skip: int, measured: Any, simulated: Any) -> None:
        self._scores, self.skip, self.measured, self.simulated = dict(scores), skip, measured, simulated

    def __getitem__(self, name: str) -> Score:
        if name not in self._scores:
            raise MissingSignalError(f"{name!r} was not scored. {suggestion(name, self._scores)}")
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def _only(self) -> Score:
        first, *others = self
        if others:
            raise BlockidError(f"There are scores for {listing(self)}. Pick one, as in scores[{first!r}].rmse.")
        return self[first]

    @property
    def rmse(self) -> float:
        return self._only().rmse

    @property
    def fit_percent(self) -> float:
        return self._only().fit_percent

    @property
    def hit_rate(self) -> float | None:
        return self._only().hit_rate

    @property
    def log_loss(self) -> float | None:
        return self._only().log_loss

    @property
    def horizon(self) -> int | None:
        return next(iter(self.values())).horizon

    @property
    def diverged(self) -> bool:
        return any(score.diverged for score in self.values())

    def rows(self) -> list[list[str]]:
        """The printed table, headings first."""
        rows = [["signal", "horizon", "samples", "RMSE", "fit", "hit rate", "log-loss"]]
        for name, x in self.items():
            figures = ["diverged", "-"] if x.diverged else [f"{x.rmse:.4g}", f"{x.fit_percent:.4g}%"]
            figures.append("-" if x.hit_rate is None else f"{100 * x.hit_rate:.4g}%")
            figures.append("-" if x.log_loss is None else f"{x.log_loss:.4g}")
            rows.append([name, x.label, str(x.samples), *figures])
        quantized = any(score.hit_rate is not None for score in self.values())
        return rows if quantized else [row[:-2] for row in rows]

    def __repr__(self) -> str:
        return "\n".join([*table(self.rows(), 2), *(f"! {x.diverged}" for x in self.values() if x.diverged)])

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each signal."""
        import pandas as pd

        rows = [asdict(score) | {"horizon": score.label} for score in self.values()]
        return pd.DataFrame(rows, index=pd.Index(list(self), name="signal")).dropna(axis=1, how="all")

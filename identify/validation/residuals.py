"""Whether what a model leaves unexplained is white, and unrelated to its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...blocks.errors import BlockidError
from ...blocks.parameters import whole_number
from ...graph import Record
from ...graph.compiler import Array
from ..bands import normal_reach
from ..correlation import lagged_products
from ..problem import RESOLUTION
from ..tables import table
from .trial import Trial

if TYPE_CHECKING:
    from ..fit import Fit

_STATE_WINDOW = 1000


@dataclass(frozen=True, eq=False)
class Correlation:
    """A residual's correlation with an earlier signal: its own past, or an input."""

    lags: Array
    values: Array
    limits: Array
    """Noise stays within plus and minus these at every lag at once, with the test's probability."""
    p_value: float
    """The chance that noise alone correlates this much, at its worst lag or over all of them."""
    passed: bool


@dataclass(frozen=True, eq=False, repr=False)
class Residuals:
    """The errors of the prediction one step ahead, and their tests. Print it for a table."""

    signals: Any
    """A record by tap, in standard deviations of the prediction; a list for several experiments."""
    whiteness: Mapping[str, Correlation]
    """By tap."""
    inputs: Mapping[tuple[str, str], Correlation]
    """By tap and input."""
    level: float

    @property
    def white(self) -> bool:
        return all(test.passed for test in self.whiteness.values())

    @property
    def independent(self) -> bool:
        """Whether no residual correlates with a past input."""
        return all(test.passed for test in self.inputs.values())

    def rows(self) -> list[list[str]]:
        """The printed table, headings first."""
        tests = [((tap, "its own past"), test) for tap, test in self.whiteness.items()]
        return [
            ["residual of", "against", "largest correlation", "p-value", f"at {100 * self.level:g}%"],
            *(
                [
                    *pair,
                    f"{np.abs(x.values).max():.3f}",
                    f"{x.p_value:.2g}",
                    "passed" if x.passed else "FAILED",
                ]
                for pair, x in (*tests, *self.inputs.items())
            ),
        ]

    def __repr__(self) -> str:
        return "\n".join(table(self.rows(), 2))


def residual_tests(fit: "Fit", data: Any, lags: int, level: float) -> Residuals:
    normal_reach(level)
    trial = Trial(fit, data, {tap: fit.taps.columns[tap] for tap in fit.taps.scored})
    experiments, forecaster = trial.experiments, trial.forecaster
    lags = min(whole_number(lags, "lags", least=1, most=10_000), max(max(x.samples for x in experiments) // 4, 1))
    starts = [trial.start(number, 0 if trial.own else _STATE_WINDOW) for number in range(len(experiments))]
    runs = list(map(forecaster.residuals, starts, experiments))
    if not all(np.isfinite(run).all() for run in runs):
        raise BlockidError("The predictor diverges on this data, so it has no residuals. Check the fit's verdict.")
    spreads = forecaster.spreads(starts[0], experiments[0])
    whiteness, inputs = {}, {}
    for row, tap in enumerate(trial.taps.scored):
        residuals = [run[row] for run in runs]
        largest = np.abs(np.nan_to_num(experiments[0].signals[tap])).max()
        if np.abs(residuals[0] * spreads[row]).max() <= 1e3 * RESOLUTION * largest:
            residuals = [0 * x for x in residuals]  # Rounding has patterns of its own, which prove nothing.
        whiteness[tap] = _correlation(residuals, residuals, lags, level)
        for source in forecaster.inputs:
            centred = [x.signals[source] - x.signals[source].mean() for x in experiments]
            inputs[tap, source] = _correlation(residuals, centred, lags, level)
    records = [
        Record(
            {
                tap: np.where(np.isnan(x.signals[tap]), np.nan, row)
                for tap, row in zip(trial.taps.scored, run, strict=True)
            },
            trial.dt,
        )
        for x, run in zip(experiments, runs, strict=True)
    ]
    return Residuals(records if trial.several else records[0], whiteness, inputs, level)


def _correlation(later: Sequence[Array], earlier: Sequence[Array], lags: int, level: float) -> Correlation:
    """From lag 1, since feedback makes the present input depend on the present noise."""
    from scipy.special import chdtrc

    pairs = list(zip(later, earlier, strict=True))
    products = np.sum([lagged_products(a, b, lags)[1:] for a, b in pairs], axis=0)
    spreads = np.sqrt(np.sum([lagged_products(a * a, b * b, lags)[1:] for a, b in pairs], axis=0))
    scores = products / np.maximum(spreads, 1e-300)
    # An input's own colour ties its lags together, so only the residual's own past has a test of their sum.
    chances = [lags * chdtrc(1, np.abs(scores).max() ** 2)] + [chdtrc(lags, scores @ scores)] * (later is earlier)
    p_value = min(float(len(chances) * min(chances)), 1.0)
    reach = normal_reach(1 - (1 - level) / (lags * len(chances)))
    size = np.sqrt(sum(a @ a for a in later)) * np.sqrt(sum(b @ b for b in earlier)) or 1.0
    return Correlation(np.arange(1.0, lags + 1), products / size, reach * spreads / size, p_value, p_value >= 1 - level)

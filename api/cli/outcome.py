"""What `blockid fit` prints, for people or for programs."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..blocks.errors import BlockidError
from ..identify import Fit, Ranking
from ..identify.tables import table
from ..identify.validation import Residuals

_PLAIN = (
    *("identifier", "converged", "faults", "notes", "samples", "dt", "likelihood", "log_likelihood", "aic", "bic"),
    *("pinned", "stderr", "noise_std"),
)


class Outcome:
    """A fit, its scores on its own data and on any that was held out, and the tests of its residuals."""

    def __init__(self, fit: Fit, ranking: Ranking | None, held_out: Any, skip: int, horizon: int | None) -> None:
        self.fit, self.ranking = fit, ranking
        self.scores = {"fitted": fit.compare(horizon=horizon)}
        if held_out is not None:
            self.scores["held_out"] = fit.compare(held_out, skip, horizon)
        self.residuals: Residuals | None
        try:
            self.residuals = fit.residuals()
        except BlockidError:  # The predictor diverges, which the verdict and the scores show.
            self.residuals = None

    def text(self) -> str:
        rows = [["data", *self.scores["fitted"].rows()[0]]]
        rows += [[name.replace("_", " "), *row] for name, scores in self.scores.items() for row in scores.rows()[1:]]
        width = max(map(len, rows))
        lines = table([[*row, *["-"] * (width - len(row))] for row in rows], 3)
        lines += [f"! {x.diverged}" for scores in self.scores.values() for x in scores.values() if x.diverged]
        parts = [self.ranking, self.fit, "\n".join(lines), self.residuals]
        return "\n\n".join(str(part) for part in parts if part is not None)

    def json(self) -> str:
        fit, tests = self.fit, self.residuals
        document = {
            **{name: getattr(fit, name) for name in _PLAIN},
            "taps": fit.taps.columns,
            "params": {name: x if isinstance(x, float | int) else None for name, x in fit.params.items()},
            "intervals": fit.intervals(),
            "scores": {data: {tap: asdict(x) for tap, x in scores.items()} for data, scores in self.scores.items()},
            "residuals": tests and {"white": tests.white, "independent": tests.independent},
        }
        if self.ranking is not None:
            document["ranking"] = [
                {"model": x.name, "status": x.status, "bic": x.bic, "rmse": x.rmse, "failure": x.failure, **x.details}
                for x in self.ranking
            ]
        return json.dumps(_finite(document), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value

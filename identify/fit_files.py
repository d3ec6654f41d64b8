"""A fit as JSON."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..blocks.errors import BlockidError, listing
from ..graph import Record
from ..graph.files import Document, restore, stored
from .taps import Taps

if TYPE_CHECKING:
    from .fit import Fit

_PLAIN = ("identifier", "dt", "estimated", "pinned", "faults", "notes", "likelihood", "samples", "unknowns", "listed")


def fit_document(fit: "Fit") -> Document:
    return {name: getattr(fit, name) for name in _PLAIN} | {
        "model": stored(fit.model),
        "taps": fit.taps.columns,
        "uncensored": sorted(fit.taps.uncensored),
        "unstable": list(fit.taps.unstable),
        "values": dict(zip(fit.values, _nullable(list(fit.values.values())), strict=True)),
        "covariance": _nullable(fit.covariance),
        "log_likelihood": _nullable(fit.log_likelihood),
        "history": {name: _nullable(values) for name, values in fit.history.items()},
        "history_time": fit.history.time.tolist(),
    }


def fit_fields(document: Document, custom: Mapping[str, Any]) -> dict[str, Any]:
    taps = Taps(restore(document["model"], custom), document["taps"], document["uncensored"], document["unstable"])
    if missing := [name for name in taps.graph.params if name not in document["values"]]:
        raise BlockidError(f"The fit has no value for {listing(missing)}. The file is damaged: save it again.")
    size, log_likelihood = len(document["estimated"]), document["log_likelihood"]
    return {name: document[name] for name in _PLAIN} | {
        "taps": taps,
        "values": {name: math.nan if x is None else float(x) for name, x in document["values"].items()},
        "covariance": np.array(document["covariance"], dtype=float).reshape(size, size),
        "log_likelihood": -math.inf if log_likelihood is None else float(log_likelihood),
        "history": Record(document["history"], time=document["history_time"]),
    }


def _nullable(values: Any) -> Any:
    """JSON has no NaN or infinity."""
    array = np.asarray(values, dtype=float)
    return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]

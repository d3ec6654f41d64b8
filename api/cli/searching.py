"""The search that `blockid fit` runs when it is given no model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..blocks import Free
from ..blocks.errors import BlockidError
from ..graph import Record
from ..graph.clock import Signal
from ..graph.selection import select
from ..identify import PEM, Fit, Identifier, Ranking
from ..identify.ranking import split
from ..structures import search
from . import choices

_JUDGED_SHARE = 0.25
_FEWEST_JUDGED = 250
"""With fewer readings than this, chance decides which model has the lowest free-run error."""
_LIVELY = 0.1
"""The least spread of a signal in a part of the data, against its spread in the whole."""


def searched(
    source: str, records: list[Record], columns: dict[str, str], identifier: Identifier
) -> tuple[Fit, Ranking]:
    """The best model, fitted to all of `records`, and its rivals. No other data informs the choice."""
    if not isinstance(identifier, PEM):
        raise BlockidError(f"A search fits with PEM. To use {type(identifier).__name__}, name a model before the data.")
    limits = [name for name in choices.keywords(search) if name.startswith("max_")]
    settings = choices.settings(source, ["structures", *limits, "jobs"])
    *inputs, output = columns
    tapped = [select(x, columns) for x in records]
    share = _JUDGED_SHARE if _ends_can_judge(tapped, list(columns)) else None
    ranking = search(tapped, inputs, output, validation=share, identifier=identifier, **settings)
    fit = ranking.best if share is None else _refitted(ranking.best, tapped, identifier)
    in_files = fit.taps.with_columns({tap: columns[name] for tap, name in fit.taps.columns.items()})
    return replace(fit, taps=in_files), ranking


def _ends_can_judge(records: list[Record], names: list[str]) -> bool:
    """Whether the records' ends are long enough, and every signal moves both in them and ahead of them.

    BIC rewards prediction one step ahead, which a model that simulates badly can win, so it comes second.
    """
    starts, trials = split(records, _JUDGED_SHARE, names)
    ends = [record[cut:] for record, cut in trials]
    if any(len(_readings(part, name)) < _FEWEST_JUDGED for part in (starts, ends) for name in names):
        return False
    least = {name: _LIVELY * _readings(records, name).std() for name in names}
    return all(_readings(part, name).std() > least[name] for part in (starts, ends) for name in names)


def _readings(records: Iterable[Record], name: str) -> Signal:
    values = np.concatenate([record[name] for record in records])
    return np.compress(np.isfinite(values), values)


def _refitted(chosen: Fit, records: list[Record], identifier: PEM) -> Fit:
    """The chosen model, carried from its estimate to the optimum on all the data."""
    starts = {name: Free(chosen.params[name]) for name in chosen.stderr}
    polish = identifier.model_copy(update={"effort": 0.0})
    estimator = polish.attach(chosen.model.with_params(starts), chosen.taps.columns)
    fit = estimator.fit(records if len(records) > 1 else records[0])
    note = f"The search held out the last {_JUDGED_SHARE:.0%} of this data. Its choice was then fitted to all of it."
    return replace(fit, identifier=chosen.identifier, notes=[*fit.notes, note])

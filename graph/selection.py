"""Taking named signals out of whatever a user passes as data."""

import math
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from ..blocks.errors import BlockidError, listing, suggestion
from .clock import Signal
from .record import MissingSignalError, Record, as_step


def is_several(data: Any) -> bool:
    """Wherever data is taken, a list is several experiments."""
    return isinstance(data, list | tuple)


def experiments_in(data: Any) -> list[Any]:
    """The data of each experiment, of which there is at least one."""
    if is_several(data) and not data:
        raise BlockidError("The list of experiments is empty. Give at least one record.")
    return list(data) if is_several(data) else [data]


def readings_in(records: Iterable[Mapping[str, Signal]], name: str) -> Signal:
    """A signal's values over all the records, without the gaps."""
    values: Signal = np.concatenate([record[name] for record in records])
    return values[~np.isnan(values)]


def select(data: Any, columns: Mapping[str, str]) -> Record:
    """A record of just these signals, each read from its column of a mapping, DataFrame or structured array.

    A column is matched exactly, or else ignoring case and surrounding spaces. An uneven clock is refused.
    """
    names = column_names(data)
    signals = {signal: data[match_column(column, names)] for signal, column in columns.items()}
    return Record(signals, _step_in(data))


def column_names(data: Any) -> list[Any]:
    """The names under which the data holds its signals."""
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return list(names)
    if hasattr(data, "keys"):
        return list(data.keys())
    advice = "Read a file with bi.read(path)." if isinstance(data, str | PathLike) else "Try {'u': u, 'y': y}."
    raise BlockidError(f"Data must map names to signals, which a {type(data).__name__} does not. {advice}")


def loose_name(name: Any) -> str:
    """A name without what nobody can see or type, such as the micro sign against the Greek mu."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def match_column(wanted: Any, names: Sequence[Any], what: str = "column") -> Any:
    """The one name that is `wanted`: exactly, or else but for case, surrounding spaces and Unicode form."""
    matches = [name for name in names if name == wanted] or [x for x in names if loose_name(x) == loose_name(wanted)]
    if not matches:
        raise MissingSignalError(f"The data has no {what} {wanted!r}. {suggestion(wanted, names)}")
    if len(matches) > 1:
        raise BlockidError(f"The {what} {wanted!r} could be any of {listing(matches)}. Give each its own name.")
    return matches[0]


def _step_in(data: Any) -> float | None:
    pandas = sys.modules.get("pandas")  # Only a program that has imported pandas can hold a DataFrame.
    if pandas and isinstance(data, pandas.DataFrame):
        data = _clock_of_frame(data)
    if not isinstance(data, Record):
        return None
    if data.uneven:
        with np.errstate(all="ignore"):
            steps = np.diff(data.time)
            known = steps[np.isfinite(steps)] if np.isfinite(steps).any() else steps
            usual = np.median(np.abs(known))
        raise BlockidError(
            f"The record's clock is uneven, with steps from {known.min():g} to {known.max():g}. "
            f"Put it on an even one with record.resample({usual:.3g})."
        )
    return data.dt


def _clock_of_frame(frame: Any) -> Record:
    """The frame's index or `time` column. It outranks `attrs`, which pandas carries unchanged past dropped rows."""
    dt = frame.attrs.get("dt")
    axes = [frame.index, *(column for _, column in frame.items())]
    times = [x for x in axes if str(x.name).strip().casefold() == "time" and x.dtype.kind in "Mmfiu"]
    if frame.index.dtype.kind not in "Mm" and not times:
        return Record({}, dt)
    clock = Record({}, time=frame.index if frame.index.dtype.kind in "Mm" else times[0])
    if clock.uneven:
        raise BlockidError(
            "The DataFrame's clock is uneven. Put it on an even one with bi.Record(frame, time=...).resample(dt), "
            "where time is its index or its time column."
        )
    if dt is not None and (clock.dt is None or math.isclose(clock.dt, as_step(dt), rel_tol=1e-3)):
        return Record({}, dt)
    return clock

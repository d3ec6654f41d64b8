"""Named signals on one clock."""

import math
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from types import MappingProxyType
from typing import Any, overload

import numpy as np

from ..blocks.errors import BlockidError, listing, suggestion
from ..blocks.parameters import is_finite_number
from .clock import Signal, even_step, place_grid, seconds

# In a saved file, the columns that are not signals have names that begin with this.
OWN_PREFIX = "record."
_FLOAT = np.dtype(np.float64)
_NO_CONSTANTS: Mapping[str, float] = MappingProxyType({})


class MissingSignalError(BlockidError, KeyError):
    """A name that the data does not hold."""

    __str__ = BlockidError.__str__  # KeyError would put the sentence in quotes.


def as_signal(values: Any, name: str) -> Signal:
    """The values as a contiguous 1-D float64 array, copied only where needed. Masked entries become NaN."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.ndim == 1:
        return np.ascontiguousarray(values)
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise BlockidError(f"Signal {name!r} has rows of different lengths. Give one number a sample.") from None
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        found = f"has shape {array.shape}" if array.ndim else f"is a single {type(values).__name__}"
        raise BlockidError(f"Signal {name!r} {found}. Give one number a sample, as a list or a 1-D array.")
    if array.dtype.kind == "O":
        array = np.ma.array([_as_number(value, name) for value in np.ma.filled(array, np.nan).flat])
    if array.dtype.kind not in "fiub":
        kinds = {"c": "complex numbers", "M": "timestamps", "m": "durations", "V": "several fields"}
        raise BlockidError(f"Signal {name!r} holds {kinds.get(array.dtype.kind, 'text')}. Give real numbers.")
    return np.ascontiguousarray(np.ma.filled(array.astype(_FLOAT, copy=False), np.nan)).reshape(-1)


def _as_number(value: Any, name: str) -> float:
    if value is None or type(value).__name__ == "NAType":
        return math.nan
    if not isinstance(value, str | bytes | complex):
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
    raise BlockidError(f"Signal {name!r} holds {value!r:.40}. Give real numbers, with NaN for a gap.")


def as_step(dt: Any) -> float:
    """A sample time, checked."""
    if not (0 < dt < math.inf if type(dt) is float else is_finite_number(dt) and dt > 0):
        raise BlockidError(f"The sample time dt must be a positive number, not {dt!r:.40}.")
    return float(dt)


def _read_only(values: Any, name: str) -> Signal:
    view = as_signal(values, name).view()
    view.setflags(write=False)
    return view


class Record(Mapping[str, Signal]):
    """A read-only mapping of name to signal. The signals have one length, and NaN marks a gap.

    Give the sample time `dt`, or the `time` of each sample, from which `dt` follows if the clock is even.
    `constants` are single numbers that came with the signals, such as a gain stored in the same file.
    """

    __slots__ = ("_constants", "_dt", "_samples", "_signals", "_time")

    def __init__(
        self,
        signals: Mapping[str, Any],
        dt: float | None = None,
        time: Any = None,
        *,
        constants: Mapping[str, float] | None = None,
    ) -> None:
        if not hasattr(signals, "items"):
            raise BlockidError(f"A Record takes a mapping of name to signal, not a {type(signals).__name__}.")
        self._signals = {str(name): _read_only(values, name) for name, values in signals.items()}
        if getattr(getattr(time, "dtype", None), "kind", None) in ("M", "m"):
            time = seconds(time)
        self._time = None if time is None else _read_only(time, "time")
        self._dt = None if dt is None else as_step(dt)
        self._constants = MappingProxyType(dict(constants)) if constants else _NO_CONSTANTS
        self._samples = self._common_length()
        if self._time is not None and self._samples > 1:
            self._dt = self._step_of(self._time)

    @classmethod
    def restore(
        cls, signals: Mapping[str, Any], dt: float | None, time: Signal | None, constants: Mapping[str, float]
    ) -> "Record":
        """A record whose clock has been judged already: `time` with no `dt` is an uneven clock."""
        record = cls(signals, dt, constants=constants)
        if time is not None:
            record._time = _read_only(time, "time")
            record._samples = record._common_length()
        return record

    def _common_length(self) -> int:
        lengths = set(map(len, self._signals.values()))
        if self._time is not None:
            lengths.add(len(self._time))
        if len(lengths) > 1:
            named = {len(values): repr(name) for name, values in reversed(self._signals.items())}
            sizes = ", ".join(f"{named.get(size, 'the time')} has {size}" for size in sorted(lengths))
            raise BlockidError(f"The signals differ in length: {sizes} samples. Cut them to the same span.")
        return lengths.pop() if lengths else 0

    def _step_of(self, time: Signal) -> float | None:
        step = even_step(time)
        if self._dt is None or (step is not None and math.isclose(step, self._dt, rel_tol=1e-3)):
            return self._dt or step
        found = "are uneven" if step is None else f"are {step:g} apart"
        raise BlockidError(f"dt is {self._dt:g}, but the times {found}. Give either dt or time.")

    @property
    def dt(self) -> float | None:
        """The sample time, or None where it is unknown or the clock is uneven."""
        return self._dt

    @property
    def samples(self) -> int:
        """The length of each signal. `len(record)` counts the signals, as for any mapping."""
        return self._samples

    @property
    def time(self) -> Signal:
        """The time of each sample: as recorded, or else counted from 0 in steps of `dt` (of 1 without it)."""
        return np.arange(self._samples, dtype=_FLOAT) * (self._dt or 1.0) if self._time is None else self._time

    @property
    def timed(self) -> bool:
        """Whether the record has a clock at all, even or not."""
        return self._dt is not None or self._time is not None

    @property
    def uneven(self) -> bool:
        """Whether the recorded times jitter, skip or repeat by more than their rounding explains."""
        return self._time is not None and self._dt is None and self._samples > 1

    @property
    def constants(self) -> Mapping[str, float]:
        """Single numbers that came with the signals."""
        return self._constants

    @overload
    def __getitem__(self, key: str) -> Signal: ...
    @overload
    def __getitem__(self, key: slice) -> "Record": ...
    def __getitem__(self, key: str | slice) -> "Signal | Record":
        if isinstance(key, slice):
            return self._cut(key)
        if isinstance(key, str) and key in self._signals:
            return self._signals[key]
        if isinstance(key, str) and key in self._constants:
            raise MissingSignalError(f"{key!r} is a single number, not a signal. See record.constants[{key!r}].")
        raise MissingSignalError(f"The record has no signal {key!r}. {suggestion(key, self._signals)}")

    def _cut(self, span: slice) -> "Record":
        try:
            stride = span.indices(self._samples)[2]
        except (TypeError, ValueError):
            stride = 0
        if stride < 1:
            raise BlockidError("Slice a record forwards by whole sample numbers, as in record[100:500].")
        signals = {name: values[span] for name, values in self._signals.items()}
        if self._dt is None:
            return Record(signals, time=None if self._time is None else self._time[span], constants=self._constants)
        # A short piece of a rounded clock says less about the step than the whole did.
        return Record.restore(signals, self._dt * stride, self.time[span], self._constants)

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._signals

    def __eq__(self, other: object) -> bool:
        """Records are equal when their signals, gaps and spacing are, whenever each began."""
        if not isinstance(other, Record):
            return NotImplemented
        if (self.keys(), self._dt, self.uneven) != (other.keys(), other._dt, other.uneven):
            return False
        pairs = [(values, other[name]) for name, values in self.items()]
        if self.uneven:
            pairs.append((self.time - self.time[0], other.time - other.time[0]))
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Record.restore, (self._signals, self._dt, self._time, dict(self._constants))

    def __repr__(self) -> str:
        clock = "uneven clock" if self.uneven else f"dt={self._dt:g}" if self._dt else "no dt"
        constants = f"; constants {listing(self._constants)}" if self._constants else ""
        return f"<Record of {listing(self) or 'no signals'}: {self._samples} samples, {clock}{constants}>"

    def resample(self, dt: float, *, hold: Iterable[str] = ()) -> "Record":
        """The signals on an even clock, by straight lines between the samples.

        Signals named in `hold` keep their last value instead, as a command to a converter does. Of samples
        with the same time the last counts. Gaps stay gaps, and nothing is filtered.
        """
        dt = as_step(dt)
        if not (self.timed and self._samples):
            raise BlockidError("The record has no clock to resample. Give it one with Record(record, dt=...).")
        held = {name: self[name] for name in ([hold] if isinstance(hold, str) else hold)}
        time = self.time
        before, weight = place_grid(time, dt)
        after = np.where(weight > 0, before + 1, before)
        signals = {
            name: values[before] if name in held else values[before] + weight * (values[after] - values[before])
            for name, values in self.items()
        }
        return Record.restore(signals, dt, time[0] + dt * np.arange(len(before)), self._constants)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a CSV file that `bi.read` turns back into this record, to the last bit."""
        from .writing import write_csv

        write_csv(self, path)

    def to_frame(self) -> Any:
        """A pandas DataFrame of the signals, indexed by time, with the sample time in `attrs["dt"]`."""
        import pandas as pd

        frame = pd.DataFrame(self._signals, index=pd.Index(self.time, name="time") if self.timed else None)
        if self._dt is not None:
            frame.attrs["dt"] = self._dt
        return frame

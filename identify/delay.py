"""The dead time between an input and an output, with no model of the plant."""

import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from ..blocks.errors import BlockidError, listing
from ..blocks.parameters import whole_number
from ..graph import Record
from ..graph.compiler import Array
from ..graph.selection import experiments_in, select

_MEMORY = 10
"""How many past outputs, and how many input lags after the strongest, explain a sample."""
_POWERS = 3
_MOST_SAMPLES = 50_000
_FEWEST_SAMPLES = 20
_RIDGE, _FLOOR = 1e-11, 1e-18
"""Below these, rounding would decide. An encoder on a smooth motion leaves a residual variance of 1e-12."""
_CAUTION = 1.3
"""Times the penalty of BIC, since each of many idle lags has its chance to pass."""


@overload
def estimate_delay(data: Any, input: str = ..., output: str = ..., *, max_delay: int | None = ...) -> int: ...
@overload
def estimate_delay(
    data: Any, input: list[str] | tuple[str, ...], output: str = ..., *, max_delay: int | None = ...
) -> dict[str, int]: ...
def estimate_delay(
    data: Any, input: str | Sequence[str] = "u", output: str = "y", *, max_delay: int | None = None
) -> int | dict[str, int]:
    """The first lag, in samples, at which the input shows in the output; for a list of inputs, one for each.

    The output is regressed on its own past and on lagged powers of the input, so that neither coloured noise nor
    an even nonlinearity hides the response. Leading lags are dropped for as long as BIC improves.
    """
    inputs, records = input_output_records(data, input, output)
    delays = dict(zip(inputs, onsets(records, inputs, output, max_delay), strict=True))
    if silent := [name for name, delay in delays.items() if delay is None]:
        raise BlockidError(
            f"{output!r} shows no response to {listing(silent)}. Check the columns, raise max_delay, "
            "or record longer with a livelier input."
        )
    found = {name: delay or 0 for name, delay in delays.items()}
    return found[input] if isinstance(input, str) else found


def input_output_records(data: Any, input: Any, output: Any) -> tuple[list[str], list[Record]]:
    """The names of the inputs, and each experiment cut down to them and the output."""
    inputs = list(input) if isinstance(input, list | tuple) else [input]
    names = [*inputs, output]
    if not inputs or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise BlockidError(
            f"input is {input!r:.60} and output is {output!r:.60}. Name one or more input columns and "
            'one other for the output, as in input="u", output="y".'
        )
    records = [select(part, {name: name for name in names}) for part in experiments_in(data)]
    for name in names:
        values = np.concatenate([record[name] for record in records])
        if (faulty := np.isinf(values) | (np.isnan(values) & (name != output))).any():
            raise BlockidError(
                f"{name!r} is {values[faulty.argmax()]:g} at sample {faulty.argmax()}. Only the output may "
                "have gaps, marked NaN: fill the gap, or split the record there."
            )
        if (count := int((~np.isnan(values)).sum())) < _FEWEST_SAMPLES:
            raise BlockidError(f"{name!r} has {count} readings. Record at least {_FEWEST_SAMPLES}.")
        if np.nanmin(values) == np.nanmax(values):
            raise BlockidError(
                f"{name!r} is {np.nanmax(values):g} throughout. Check its column, or excite the plant. "
                "A step test must include samples from before the step."
            )
    return inputs, records


def onsets(records: Sequence[Record], inputs: Sequence[str], output: str, max_delay: int | None) -> list[int | None]:
    """Each input's delay, or None where it shows no effect."""
    records, limit = _examined(records, max_delay)
    past = _Lags([record.samples for record in records])
    y, *signals = (np.concatenate([record[name] for record in records]) for name in (output, *inputs))
    bases = [_powers(signal) for signal in signals]
    y, seen = _standardised(_with_gaps_held(y)), ~np.isnan(y)
    memory = int(np.clip(seen.sum() // 40, 2, _MEMORY))
    # The cross-correlation of the whitened signals finds the response. A regression then finds where it begins.
    surprise = past.innovation(y, memory) * seen
    peaks = [_strongest_lag(surprise, [past.innovation(x, memory) for x in z], limit) for z in bases]
    windows = [range(peak + memory, max(peak - 4 * memory, 0) - 1, -1) for peak in peaks]
    rows = np.flatnonzero(seen & (past.age >= memory))
    known = [np.ones(len(rows)), *past.of(y, range(1, memory + 1), rows)]
    delays = []
    for basis, lags in zip(bases, windows, strict=True):
        pairs = zip(bases, windows, strict=True)
        others = [x for z, window in pairs if z is not basis for x in past.of(z[0], window, rows)]
        groups = np.array([past.of(x, lags, rows) for x in basis]).swapaxes(0, 1)
        counts = [_lags_needed(y[rows], [*known, *others], groups[:, :width]) for width in {1, len(basis)}]
        delays.append(min(lags[max(counts) - 1], limit) if max(counts) else None)
    return delays


def _examined(records: Sequence[Record], max_delay: int | None) -> tuple[list[Record], int]:
    """As much of the records as is worth the time, and the longest delay that this much can show."""
    longest = max(record.samples for record in records)
    if max_delay is None:
        return [record[:_MOST_SAMPLES] for record in records], min(longest, _MOST_SAMPLES) // 3
    limit = min(whole_number(max_delay, "max_delay"), longest // 2)
    return [record[: max(_MOST_SAMPLES, 4 * limit)] for record in records], limit


class _Lags:
    """Past values of signals that are several experiments end to end. Before its start, each holds still."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.age = np.concatenate([np.arange(length) for length in lengths])

    def of(self, signal: Array, lags: range, rows: Any) -> list[Array]:
        return [signal[rows - np.minimum(lag, self.age[rows])] for lag in lags]

    def innovation(self, signal: Array, memory: int) -> Array:
        """What the signal's own past does not predict, at unit size."""
        rows = np.arange(len(signal))
        past = np.array([np.ones(len(rows)), *self.of(signal, range(1, memory + 1), rows)]).T
        past, signal = past * (self.age >= memory)[:, None], signal * (self.age >= memory)
        left: Array = signal - past @ np.linalg.lstsq(past, signal, rcond=1e-4)[0]
        return left / (left.std() or 1.0)


def _standardised(signal: Array) -> Array:
    z: Array = (signal - signal.mean()) / (signal.std() or 1.0)
    return z


def _with_gaps_held(signal: Array) -> Array:
    """In a gap the last reading stands in, though only as a regressor."""
    seen = ~np.isnan(signal)
    return signal[np.maximum.accumulate(np.where(seen, np.arange(len(signal)), seen.argmax()))]


def _powers(signal: Array) -> list[Array]:
    """Orthonormal polynomials of the signal, from the first degree, as many as its levels can tell apart."""
    z = _standardised(signal)
    columns, triangle = np.linalg.qr(np.vander(z, _POWERS + 1, increasing=True))
    distinct = np.abs(np.diag(triangle)) > 1e-6 * math.sqrt(len(z))
    return list(columns.T[1 : 2 + distinct[2:].sum()] * math.sqrt(len(z)))


def _strongest_lag(later: Array, earlier: Sequence[Array], limit: int) -> int:
    """The first lag that is nearly as telling as any: a periodic input repeats the peak."""
    size = 2 * len(later)
    products = np.fft.irfft(np.fft.rfft(later, size) * np.fft.rfft(np.array(earlier), size).conj(), size)
    strength = (products[:, : limit + 1] ** 2).sum(axis=0)
    # A slow response spreads over many lags, none of which stands out alone.
    spread = np.convolve(strength - np.median(strength), np.ones(_MEMORY))[: limit + 1]
    start = max(int(np.argmax(spread >= 0.8 * spread.max())) - _MEMORY, 0)
    return start + int(np.argmax(strength[start : start + 2 * _MEMORY]))


def _lags_needed(target: Array, known: Sequence[Array], groups: Array) -> int:
    """How many of the groups of regressors, taken in order, give the lowest BIC."""
    count, width, samples = groups.shape
    columns = np.array([*known, *groups.reshape(-1, samples), target]).T
    if columns.shape[1] > samples / 2 and width > 1:
        return 0
    ridge = _RIDGE * math.sqrt(samples) * np.eye(columns.shape[1])
    explained = np.asarray(np.linalg.qr(np.vstack([columns, ridge]), mode="r"))[:, -1] ** 2
    left = np.cumsum(explained[::-1])[::-1][len(known) :: width] + _FLOOR * samples
    taken = np.arange(count + 1)
    spare = np.maximum(samples - len(known) - width * taken, 1)
    gains = spare[1:] * np.log(left[:-1] / left[1:]) - _CAUTION * width * math.log(samples)
    # The window reaches past the end of the response, and the idle lags there are no evidence against it.
    evidence = np.concatenate([[0.0], np.cumsum(gains)])
    return int(np.argmax(evidence - np.minimum.accumulate(evidence))) if gains.max() > 0 else 0

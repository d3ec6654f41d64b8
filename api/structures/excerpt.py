"""The part of the data that the search works on, and the frequencies that matter in it."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph import Record
from ..graph.compiler import Array

_MOST_EXPERIMENTS = 8


def liveliest(records: Sequence[Record], most: int) -> list[Record]:
    """About `most` samples, shared among the longest experiments, from where every signal moves."""
    chosen = sorted(records, key=lambda x: -x.samples)
    enough = np.searchsorted(np.cumsum([x.samples for x in chosen]), most // 4) + 1
    chosen = chosen[: max(_MOST_EXPERIMENTS, int(enough))]
    share = min(most / sum(x.samples for x in chosen), 1.0)
    return [_liveliest_stretch(x, math.ceil(share * x.samples)) for x in chosen]


def _liveliest_stretch(record: Record, length: int) -> Record:
    if length >= record.samples:
        return record
    firsts = np.linspace(0, record.samples - length, 2 * record.samples // length).astype(int)
    spreads = np.array([[_spread(x[first : first + length]) for x in record.values()] for first in firsts])
    liveliness = (spreads / (spreads.max(axis=0) + 1e-300)).sum(axis=1)
    first = firsts[np.argmax(liveliness >= 0.9 * liveliness.max())]
    return record[first : first + length]


def _spread(values: Array) -> float:
    values = values[~np.isnan(values)]
    return float(values.std()) if len(values) else 0.0


def busy_frequencies(records: Sequence[Record], count: int = 48) -> Array:
    """Frequencies as dense as each signal's power, and a few everywhere."""
    record, shares = max(records, key=lambda x: x.samples), (np.arange(count) + 0.5) / count
    grid = 2 * np.pi * np.fft.rfftfreq(record.samples)[1:]
    chosen = [np.pi * shares[::4]]
    for values in record.values():
        present = values[~np.isnan(values)]
        centred = np.nan_to_num(values - (present.mean() if len(present) else 0.0))
        power = np.cumsum(np.abs(np.fft.rfft(centred)[1:]) ** 2)
        chosen.append(np.interp(shares * power[-1], power, grid))
    return np.concatenate(chosen)


def after_steady_state(record: Record, calm: int) -> Record:
    """The record twice as long, with the level of its first `calm` samples held before it."""
    return Record({name: np.r_[np.full(len(x), np.nanmean(x[:calm])), x] for name, x in record.items()}, record.dt)

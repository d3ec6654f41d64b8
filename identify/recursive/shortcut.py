"""One sample into a tracker, at a fraction of the cost of checking it as a record."""

import math
from typing import Any

import numpy as np

from .tracker import Tracker

_MOST_CODES_KEPT = 4096
_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


class Shortcut:
    """The short way for a plain dict of numbers. Whatever it is unsure of goes the long way, which checks it."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._names, columns = tracker, tracker.recursion.scheme.signals, tracker.columns
        self._keys = [tracker.taps.columns[tap] for tap in columns.taps]
        self._codes = [(index, dict[float, float]()) for index in columns.codes.values()]
        """For each column of codes, the code of each reading that has been seen."""
        self._feed, self._signals = np.zeros(len(self._keys)), np.zeros(len(self._names))
        self.due: float = 0
        """How many more samples the loop can take as it is aimed."""

    def learn(self, columns: list[float]) -> None:
        """Remember the cell of each reading of a sample that has passed the checks."""
        places = self._tracker.columns
        for index, codes in self._codes:
            if len(codes) < _MOST_CODES_KEPT and math.isfinite(columns[index]):
                codes[columns[places.signals[places.taps[index]]]] = columns[index]

    def take(self, sample: Any) -> dict[str, float] | None:
        if type(sample) is not dict:
            return None
        try:
            values = [sample[key] for key in self._keys]
            if not _NUMBERS.issuperset(map(type, values)) or not math.isfinite(math.fsum(values)):
                return None
            for index, codes in self._codes:
                values[index] = codes[values[index]]
        except (KeyError, OverflowError, ValueError):
            return None
        if not self.due:
            tracker = self._tracker
            tracker.recursion.aim(list(self._feed[:, None]), list(self._signals[:, None]))
            self.due, self._run = tracker.due - tracker.log.samples, tracker.recursion.run
        self._feed[:] = values
        self._run()
        self.due -= 1
        if not self.due:
            self._tracker.attend()
        return dict(zip(self._names, self._signals.tolist()))  # noqa: B905 (the keyword costs time)

"""What an online estimator remembers of its past, in a fixed amount of memory."""

from itertools import pairwise

import numpy as np

from ...graph.compiler import Array
from ..experiments import Experiment
from .columns import Columns

LEAST_CAPACITY = 8192
_HISTORY_ROWS, _MOST_HISTORY_ENTRIES = 2048, 2**16


class Log:
    """The recent samples in a ring, and estimates at even intervals, which double whenever the table is full."""

    def __init__(self, columns: Columns, capacity: int, watched: int) -> None:
        self._columns = columns
        size = 1 << (max(capacity, LEAST_CAPACITY) - 1).bit_length()
        self.recent = np.zeros((len(columns.taps), size))
        self.history = np.zeros((2 * min(_HISTORY_ROWS // 2, max(_MOST_HISTORY_ENTRIES // watched, 32)), watched))
        self.clock = np.array([0, 1], dtype=np.int64)
        """The samples so far, and the interval of the history."""
        self.breaks: list[int] = []
        """Where new experiments began."""

    @property
    def samples(self) -> int:
        return int(self.clock[0])

    def last(self, count: float) -> list[Experiment]:
        """Up to this many of the latest samples, as separate experiments."""
        stop = self.samples
        start = stop - int(min(count, stop, self.recent.shape[1]))
        table = self.recent.take(np.arange(start, stop) & (self.recent.shape[1] - 1), axis=1)
        whole, cuts = self._columns.experiment(table), (x - start for x in self.breaks if start < x < stop)
        return [whole[a:b] for a, b in pairwise([0, *cuts, stop - start])]

    def rows(self) -> tuple[Array, Array]:
        """The history so far, and the number of samples behind each row."""
        samples, interval = self.clock.tolist()
        count = samples // interval
        return self.history[:count], np.arange(1.0, count + 1) * interval

    def resume(self, samples: int) -> None:
        """Set the clock to where this many samples leave it."""
        self.clock[:] = samples, 1 << (samples // len(self.history)).bit_length()

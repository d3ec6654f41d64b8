"""The order of the columns that a recursion's kernels read, and that its log keeps."""

from ...graph.compiler import Array
from ..experiments import Experiment
from ..taps import Taps


class Columns:
    """The predictor's inputs, each sensor's readings, each sensor's codes, and the remaining driving taps."""

    def __init__(self, taps: Taps) -> None:
        self.inputs = [taps.feeds[key] for key in taps.graph.inputs]
        others = [tap for tap in taps.feeds.values() if tap not in self.inputs]
        self.taps = [*self.inputs, *taps.scored, *taps.scored, *others]
        """The tap behind each column."""
        self.signals = {tap: self.taps.index(tap) for tap in self.taps}
        """The column that holds each tap's values."""
        self.codes = {x.tap: self.signals[x.tap] + len(taps.sensors) for x in taps.sensors if x.kind != "exact"}
        """The column that holds each quantized or saturating tap's codes. An exact sensor repeats its readings."""

    def of(self, experiment: Experiment) -> list[Array]:
        codes = {column: experiment.codes[tap] for tap, column in self.codes.items()}
        return [codes.get(column, experiment.signals[tap]) for column, tap in enumerate(self.taps)]

    def experiment(self, table: Array) -> Experiment:
        """The inverse of `of`, for a table with a row for each column."""
        signals = {tap: table[column] for tap, column in self.signals.items()}
        return Experiment(signals, {tap: table[column] for tap, column in self.codes.items()}, table.shape[1])

"""An estimator that goes on: one sample or one chunk at a time, and across a save."""

import math
import threading
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from ...blocks.errors import BlockidError
from ...graph import Record
from ...graph.clock import steps_differ
from ...graph.files import Document, Storable, restore, stored
from ...graph.selection import column_names, is_several, match_column, select
from ..estimator import Estimator
from ..experiments import experiment_of
from ..fit import Fit
from ..taps import Taps
from .shortcut import Shortcut
from .snapshot import identifier_from, named_identifier, resumed, snapshot
from .tracker import Tracker
from .verdict import conclude

if TYPE_CHECKING:
    from .identifier import RecursiveIdentifier


class OnlineEstimator(Estimator, Storable, kind="estimator"):
    """A recursive identifier attached to a model. `update` moves its estimate, and `fit` leaves that alone.

    Threads may share it, as when one updates and another saves.
    """

    identifier: "RecursiveIdentifier"

    def __init__(self, identifier: "RecursiveIdentifier", taps: Taps) -> None:
        super().__init__(identifier, taps)
        self._tracker: Tracker | None = None
        self._shortcut: Shortcut | None = None
        self._lock = threading.RLock()

    def _started(self, dt: float | None = None) -> Tracker:
        """The tracker, which may have to wait for a record to say what the sample time is."""
        dt = self.model.sample_time(dt)
        if self._tracker is None or (not self._tracker.log.samples and dt not in (None, self._tracker.dt)):
            self._tracker, self._shortcut = Tracker(self.identifier, self.taps, dt, observing=True), None
        if steps_differ(dt, self._tracker.dt):
            raise BlockidError(
                f"This chunk's sample time is {dt:g}, but it was {self._tracker.dt:g} before. Resample it."
            )
        return self._tracker

    def update(self, sample: Any) -> Any:
        """Take one sample (a mapping of tap to number) or a chunk, and return its signals as now reconstructed.

        NaN in a reading is a gap. What is refused leaves the estimator as it was.
        """
        with self._lock:
            return (self._shortcut and self._shortcut.take(sample)) or self._checked_update(sample)

    def _checked_update(self, sample: Any) -> Any:
        if is_several(sample):
            raise BlockidError('update takes one sample or one chunk, as in {"u": 0.3, "y": 1.2}, and not a list.')
        names = column_names(sample)
        given = {tap: sample[match_column(column, names)] for tap, column in self.taps.columns.items()}
        single = not any(hasattr(value, "__len__") and getattr(value, "ndim", 1) for value in given.values())
        record = Record({tap: [x] for tap, x in given.items()}) if single else select(sample, self.taps.columns)
        experiment = experiment_of(self.taps, record, self.samples)
        tracker = self._started(record.dt)
        rebuilt = dict(zip(tracker.recursion.scheme.signals, tracker.feed(experiment), strict=True))
        if self._shortcut:
            self._shortcut.due = 0
        if not single:
            return Record(rebuilt, tracker.dt)
        self._shortcut = self._shortcut or Shortcut(tracker)
        self._shortcut.learn([float(column[0]) for column in tracker.columns.of(experiment)])
        return {name: float(values[0]) for name, values in rebuilt.items()}

    @property
    def samples(self) -> int:
        """How many samples `update` has taken."""
        return self._tracker.log.samples if self._tracker else 0

    @property
    def params(self) -> Mapping[str, Any]:
        """Every parameter of the model, the unknown ones as estimated so far."""
        with self._lock:
            values = self._started().values()[0]
        return MappingProxyType({name: values.get(name, given) for name, given in self.model.params.items()})

    @property
    def theta(self) -> Mapping[str, float]:
        """The vector that the recursion moves. Each entry is named as the product of unknowns that it stands for."""
        with self._lock:
            recursion, names = self._started().recursion, self.taps.graph.layout.names
            products = (" * ".join(names[slot] for slot in key) for key in recursion.scheme.regression.products)
            return dict(zip(products, recursion.theta.tolist(), strict=True))

    @property
    def covariance(self) -> Any:
        """The matrix P of a least-squares method, in the order of `theta` and in the errors' weighted units."""
        with self._lock:
            covariance = self._started().recursion.covariance.copy()
        if not covariance.size:
            raise BlockidError(f"{type(self.identifier).__name__} keeps no covariance. See result().stderr.")
        return covariance

    def result(self) -> Fit:
        """The estimate so far, with its standard errors and verdict from the recent samples."""
        if not self.samples:
            raise BlockidError("The estimator has had no samples yet. Call update first, or use fit(data).")
        with self._lock:
            tracker = self._started()
            return conclude(tracker, tracker.log.last(math.inf))

    def _state(self) -> Document | None:
        with self._lock:
            return snapshot(self._tracker) if self._tracker else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._resumed, (self.identifier, self.taps, self._state())

    @classmethod
    def _resumed(cls, identifier: "RecursiveIdentifier", taps: Taps, state: Document | None) -> Self:
        estimator = cls(identifier, taps)
        estimator._tracker = None if state is None else resumed(identifier, taps, state)
        return estimator

    def to_document(self) -> Document:
        return {
            "identifier": named_identifier(self.identifier),
            "model": stored(self.model),
            "taps": self.taps.columns,
            "state": self._state(),
        }

    @classmethod
    def from_document(cls, document: Document, custom: Mapping[str, Any]) -> Self:
        taps = Taps(restore(document["model"], custom), document["taps"])
        return cls._resumed(identifier_from(document["identifier"], custom), taps, document["state"])

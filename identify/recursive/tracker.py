"""A recursion on its way through a stream of samples.

All that happens between samples happens at counts that the stream alone decides, so that any way of cutting it
into chunks gives the same numbers.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...graph import Record
from ...graph.compiler import Array
from ..experiments import Experiment
from ..gauge import Pins
from ..problem import Problem, Values
from ..taps import Taps
from .log import Log
from .recovery import Recovery
from .recursion import Recursion
from .starts import batch_fit, first_guess, from_scales, graph_state, with_initial_states

if TYPE_CHECKING:
    from .identifier import RecursiveIdentifier

_STAGE_RATIO = 4
_SAMPLES_PER_UNKNOWN = 8
_AWAKENING = 100.0
"""An input whose variance grows by this much was idle before, and the warm-up begins again."""
_IDLE_INTERVAL, _LONGEST_INTERVAL = 256, 2**15
"""Samples between looks at the inputs: while all are constant, and at most."""
_LEAST_SEARCHED, _HASTY_EFFORT = 1000, 0.1
"""An early stage with fewer samples gets a short search, since a later one will replace it."""
_REFRESH_GROWTH, _SHORTEST_REFRESH = 1.25, 64


class Tracker:
    """The recursion starts at once, from a first guess. At each stage of the warm-up it starts again, better."""

    def __init__(self, identifier: "RecursiveIdentifier", taps: Taps, dt: float | None, observing: bool) -> None:
        self.identifier, self.taps, self.dt, self.observing = identifier, taps, dt, observing
        self.guess, self.pins = first_guess(taps, dt, identifier.linear)
        self.recursion = Recursion(identifier.scheme(taps, dt, self.pins.names), self.guess)
        self.recursion.begin_record(at_rest=not identifier.warmup)
        layout, regression = taps.graph.layout, self.recursion.scheme.regression
        self._free = np.flatnonzero(layout.free)
        self.recovery = Recovery(regression.products, layout, regression.recovery) if regression.recovery else None
        self.columns = self.recursion.scheme.setting.columns
        self.log = Log(self.columns, identifier.warmup, len(self._watched()))
        self.recursion.write_to(self.log, self._watched())
        least = len(regression.theta) if regression.redundant else _SAMPLES_PER_UNKNOWN * len(self._free)
        shorter = (identifier.warmup // _STAGE_RATIO**power for power in range(12, 0, -1))
        self._stages = [*(stage for stage in shorter if stage >= least), identifier.warmup]
        self.began, self.warm, self.excitation = 0, False, [0.0] * len(taps.feeds)
        self.next_review = self._stages[0] or math.inf
        self.next_refresh = 1 if observing and self.recovery and not self.recovery.is_direct else math.inf

    @property
    def horizon(self) -> float:
        """How many of the latest samples stand for the plant as it is now."""
        return max(2 * self.recursion.memory, 2 * _SAMPLES_PER_UNKNOWN * len(self._free))

    @property
    def due(self) -> float:
        """The count of samples at which `attend` must next be called."""
        return min(self.next_review, self.next_refresh)

    def _watched(self) -> Array:
        theta = [x.index for x in self.recursion.scheme.regression.theta] if self.recovery else []
        return np.array([*self._free, *theta], dtype=np.int64)

    def install(self, recursion: Recursion, pins: Pins) -> None:
        self.recursion, self.pins = recursion, pins
        recursion.write_to(self.log, self._watched())

    def feed(self, experiment: Experiment) -> Array:
        """Take the next samples, and return their signals if observing."""
        columns, done = self.columns.of(experiment), 0
        signals = np.empty((len(self.recursion.scheme.signals) * self.observing, experiment.samples))
        while done < experiment.samples:
            stop = int(min(experiment.samples, done + self.due - self.log.samples))
            self.recursion.aim([x[done:stop] for x in columns], list(signals[:, done:]) if self.observing else None)
            self.recursion.run()
            self.attend()
            done = stop
        return signals

    def begin_experiment(self, experiment: Experiment) -> None:
        """Go on with a record that does not follow from the last one."""
        self.log.breaks.append(self.log.samples)
        state = None
        if self.identifier.warmup and not self.recovery:
            problem = Problem(self.taps, [experiment], self.dt)
            state = graph_state(problem, with_initial_states(problem, self.values()[0])[0], 0)
        self.recursion.begin_record(not self.identifier.warmup, state)

    def attend(self) -> None:
        """Do whatever is due at the present count of samples."""
        samples = self.log.samples
        if samples >= self.next_review:
            with np.errstate(all="ignore"):
                self._review(samples)
        if samples >= self.next_refresh:
            self._refresh()
            longest = max(self.recursion.memory / 2, _SHORTEST_REFRESH)
            self.next_refresh = math.ceil(min(samples * _REFRESH_GROWTH, samples + longest))

    def _review(self, samples: int) -> None:
        """Take the next stage of the warm-up, or begin it again if an input has woken, and set the next review."""
        latest = self._variances(max(self.identifier.warmup, _IDLE_INTERVAL))
        if any(now > _AWAKENING * before for now, before in zip(latest, self.excitation, strict=True)):
            self.began, self.warm = samples - self._stages[0], False
        span = samples - self.began
        if not self.warm:
            self.excitation = list(map(max, latest, self.excitation))
            # A start from samples in which an input has come to rest would be worse than the estimate in hand.
            pairs = zip(self._variances(self._warmup_length), self.excitation, strict=True)
            resting = any(_AWAKENING * now < before for now, before in pairs) and span > self._stages[0]
            self.warm = (resting or self._restart()) and span >= self.identifier.warmup
        idle = bool(latest) and not any(self.excitation) and self.warm
        later = next((stage for stage in self._stages if stage > span), 2 * span)
        if self.warm:
            later = min(later, span + _LONGEST_INTERVAL)
        self.next_review = samples + _IDLE_INTERVAL if idle else self.began + later

    def _variances(self, count: float) -> list[float]:
        """Of each driving tap, over this many of the latest samples."""
        stretch = self.log.last(count)
        return [float(np.concatenate([x.signals[tap] for x in stretch]).var()) for tap in self.taps.feeds.values()]

    @property
    def _warmup_length(self) -> float:
        return min(self.identifier.warmup, self.horizon)

    def _restart(self) -> bool:
        """Start again from what the latest samples say. False if they say nothing yet."""
        if self.recovery and not self.recursion.scheme.setting.placed:
            self._rerun(self.guess)
            return True
        stretch = self.log.last(self._warmup_length)
        hasty = sum(x.samples for x in stretch) < min(_LEAST_SEARCHED, self._warmup_length - 1)
        solution = batch_fit(self.taps, stretch, self.dt, _HASTY_EFFORT if hasty else 1.0)
        if solution is None:
            return False
        if self.recovery:
            names, placed = self.taps.graph.layout.names, self.recursion.scheme.setting.placed
            self._rerun(self.guess | {names[slot]: solution.theta[slot] for slot in placed})
            return True
        self.install(self.identifier.warmed_up(self.taps, solution), solution.pins)
        if self.observing:
            state = graph_state(solution.problem, solution.theta, len(stretch) - 1)
            self.recursion.observe(self.columns.of(stretch[-1]), state)
        return True

    def _rerun(self, values: Values) -> None:
        """Linear least squares needs no start, only scales. It goes through the logged samples again with those."""
        recursion, stretch = Recursion(self.recursion.scheme, values), self.log.last(math.inf)
        from_scales(recursion, stretch)
        self.install(recursion, self.pins)
        if self.observing:
            self._refresh()
            recursion.observe(self.columns.of(stretch[-1]), None)

    def _refresh(self) -> None:
        """Give the auxiliary model the parameters that the products now stand for."""
        assert self.recovery
        setting, values = self.recursion.scheme.setting, self.values()[0]
        for slot in self.recovery.slots:
            if not setting.is_of_noise(slot):
                self.recursion.vector[slot] = values[setting.layout.names[slot]]

    def _parameters(self, rows: Array) -> tuple[Array, list[int]]:
        """The unknowns in these rows of watched values, and the slots that the recovery pinned."""
        layout, values, pinned = self.taps.graph.layout, rows[:, : len(self._free)].copy(), list[int]()
        if self.recovery:
            recursion = self.recursion
            noise = float(recursion.arrays["power"].mean())
            recovered, pinned = self.recovery.parameters(rows[:, len(self._free) :], recursion.covariance, noise)
            values[:, np.searchsorted(self._free, self.recovery.slots)] = recovered
        return np.minimum(np.maximum(values, layout.lower[self._free]), layout.upper[self._free]), pinned

    def values(self) -> tuple[Values, Sequence[str]]:
        """Every parameter of the taps' graph now, and those that were pinned in recovering them."""
        layout, vector = self.taps.graph.layout, self.recursion.vector
        unknowns, pinned = self._parameters(vector[None, self.recursion.watched])
        numbers = layout.values.copy()
        numbers[self._free] = unknowns[0]
        listed = numbers.tolist()
        return {name: listed[slot] for name, slot in layout.slots.items()}, [layout.names[x] for x in pinned]

    def history(self) -> Record:
        """The unknowns against time. The last row is the present estimate."""
        rows, counts = self.log.rows()
        earlier = counts < self.log.samples
        now = self.recursion.vector[None, self.recursion.watched]
        table = self._parameters(np.concatenate([rows[earlier], now]))[0]
        layout, time = self.taps.graph.layout, np.append(counts[earlier], self.log.samples) * (self.dt or 1.0)
        names = [name for name in layout.unknown_names() if name in self.taps.model.params]
        columns = {name: table[:, np.searchsorted(self._free, layout.slots[name])] for name in names}
        return Record.restore(columns, None, time, {})

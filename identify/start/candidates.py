"""Whole starting estimates, guessed block by block along the signal flow."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...blocks import ARMANoise, Block, Gain, Polynomial, Quantizer, StateSpace, Sum, TransferFunction
from ...blocks.continuous import ContinuousSystem
from ...blocks.curves import Curve
from ...graph.compiler import Array
from ...graph.wiring import signal_names
from ..gauge import normalise
from ..problem import Problem
from ..taps import Sensor, block_of
from .guesses import Entries, Surroundings, guess, listed
from .lead_in import has_operating_point, led_in
from .loops import loop_guess, loop_members
from .places import Place, leads_to, places_of
from .roots import free_filters, redealt
from .scenery import band, size_of, stand_in, typical_levels

_MOST_TRACED = 4_000_000
_PLAIN_BLOCKS = (TransferFunction, StateSpace, Gain, Polynomial, Curve)


class _Given(NamedTuple):
    """The part of a candidate that is settled before its blocks are guessed."""

    entries: Mapping[str, Entries]
    sized: Collection[str]
    """The blocks whose gains are among those, and are not to be rescaled."""


class Candidates:
    """Draws starting estimates for a problem."""

    def __init__(self, problem: Problem, smoothing: float) -> None:
        self._smoothing = smoothing
        self.graph = graph = problem.graph
        self.places = places_of(graph, problem.sensors)
        self._whole = problem
        self._shown = int(np.argmax([experiment.samples for experiment in problem.experiments]))
        first = sum(experiment.samples for experiment in problem.experiments[: self._shown])
        shown = slice(first, first + problem.experiments[self._shown].samples)
        self._goals = {sensor: stand_in(problem, sensor)[shown] for sensor in problem.sensors}
        self._starts = problem.vector({})
        self._state_slots: dict[str, list[tuple[str, int]]] = {}
        for slot, name in enumerate(problem.names[problem.slots :], problem.slots):
            key, _, entry = name.rpartition("@")[0].rpartition(".")
            self._state_slots.setdefault(key, []).append((entry, slot))
        self._away_from_rest = has_operating_point(problem)
        self.has_starts = bool((graph.layout.free & np.isfinite(graph.layout.values)).any())

    @property
    def simple(self) -> bool:
        """Whether the unknowns are those of one plain block or of a linear plant, so that few minima compete."""
        plant = [block for place in self.places if (block := self.graph[place.key]).inputs]
        linear = (isinstance(x, TransferFunction | Sum) or not x.inputs for x in self.graph.wiring.blocks.values())
        return all(linear) or (len(plant) <= 1 and all(isinstance(x, _PLAIN_BLOCKS) for x in plant))

    @cached_property
    def _bands(self) -> dict[Sensor, tuple[float, float]]:
        return {sensor: band(goal) for sensor, goal in self._goals.items()}

    @property
    def last_gains(self) -> list[int]:
        """The slots that enter the sensors linearly, or nearly: the gains with no other free gain after them."""
        scalable = [x for x in self.places if x.gains and not x.feeds_back]
        return [
            slot
            for number, place in enumerate(scalable)
            if not any(leads_to(self.graph, place.key, later.key) for later in scalable[number + 1 :])
            for slot in place.gains
        ]

    def draw(
        self, count: int, random: np.random.Generator, parent: Array | None, decades: float
    ) -> tuple[Array, Array]:
        """Fresh estimates, and with a parent some that keep part of it. A lone one is the most ordinary guess.

        With them comes the stiffness that each variable needs on the way down.
        """
        thetas = np.tile(self._neutral(), (count, 1))
        stiffness = np.zeros_like(thetas)
        given = [self._inherited(row, count, parent, random) for row in range(count)]
        if self.graph.derived("loop members", lambda: loop_members(self.graph)):
            for row in range(count):
                if not given[row].entries and row % 4 != 2:
                    given[row] = self._loop_guess(random, count == 1, decades)
        for place in self.places:
            block, states = self.graph.wiring.blocks[place.key], self._state_slots.get(place.key, [])
            traces = self._traces(thetas) if block.inputs else {}
            sizes = np.ones(count)
            for row, theta in enumerate(thetas):
                around = self._surroundings(place, traces, row, random, count == 1, decades)
                entries = self._guess(place, block, around) | given[row].entries.get(place.key, {})
                for entry, slot in [*place.slots.items(), *states]:
                    theta[slot] = entries.get(entry, theta[slot])
                sizes[row] = math.nan if place.key in given[row].sized else around.size
                if isinstance(block, TransferFunction | ARMANoise | ContinuousSystem):
                    stiffness[row, [slot for _, slot in states]] = _state_stiffness(block, states, around)
            thetas = self._whole.confined(thetas)
            if place.gains and block.inputs:
                self._scale(thetas, place, sizes)
        for place in self._before_jumps(thetas[0]):
            # A signal that is free to grow would sharpen a smoothed jump before the dynamics are found.
            largest = np.array(place.gains)[np.abs(thetas[:, place.gains]).argmax(axis=1)]
            stiffness[np.arange(count), largest] = math.inf
        if self._away_from_rest:
            running = led_in(self._whole, thetas)
            closer = self._whole.evaluate(running).cost < self._whole.evaluate(thetas).cost
            thetas[closer] = running[closer]
        return thetas, stiffness[:, self._whole.variables]

    def _before_jumps(self, theta: Array) -> list[Place]:
        """The blocks ahead of a smoothed jump whose gain other blocks can make up for."""
        problem = self._whole
        if not (jumps := [block_of(name) for name in problem.held if name.endswith(".width")]):
            return []
        pinned = set(map(block_of, normalise(problem, problem.values(theta))[1].names))
        places = [place for place in self.places if place.key in pinned and place.gains]
        return [place for place in places if any(leads_to(self.graph, place.key, jump) for jump in jumps)]

    def _neutral(self) -> Array:
        """Values that keep the blocks not yet guessed from spoiling the signals."""
        theta, layout = self._starts.copy(), self.graph.layout
        for slot in np.flatnonzero(np.isnan(theta)):
            role = layout.roles[slot]
            theta[slot] = slot if role.placed else float(role.positive or layout.names[slot].endswith("a[0]"))
        return self._whole.confined(theta)

    def _inherited(self, row: int, count: int, parent: Array | None, random: np.random.Generator) -> _Given:
        """What a candidate takes over from the best so far, or from the user's starts."""
        if parent is not None and row % 2 and len(self.places) > 1:
            if len(free_filters(self.graph)) > 1 and random.random() < 0.6:
                return _Given(redealt(self.graph, self._whole.values(parent), random), ())
            source, dropped = parent, self.places[random.integers(len(self.places))]
        elif self.has_starts and row < max(1, count // 4):
            source, dropped = self._starts, None
        else:
            return _Given({}, ())
        kept = {
            place.key: {x: source[slot] for x, slot in place.slots.items() if math.isfinite(source[slot])}
            for place in self.places
            if place is not dropped
        }
        sized = [place.key for place in self.places if place.key in kept and np.isfinite(source[place.gains]).any()]
        return _Given(kept, sized)

    def _loop_guess(self, random: np.random.Generator, plain: bool, decades: float) -> _Given:
        problem, sensor = self._whole, self.places[0].sensor
        signals, goal = problem.experiments[self._shown].signals, self._goals[sensor]
        measured = {each.analog: size_of(values) for each, values in self._goals.items()}
        measured |= {key: size_of(signals[problem.taps.feeds[key]]) for key in self.graph.inputs}
        frequencies = self._bands[sensor]
        around = Surroundings(random, goal, 1.0, goal, frequencies, problem.dt or 1.0, plain, decades, [], 0, {})
        entries = loop_guess(self.graph, measured, around)
        return _Given(entries, list(entries))

    def _traces(self, thetas: Array) -> dict[str, Array]:
        signals, experiment = self.graph.signals, self._whole.experiments[self._shown]
        length = max(200, _MOST_TRACED // (len(thetas) * len(signals)))
        problem = self._whole if len(self._whole.experiments) == 1 and experiment.samples <= length else None
        problem = problem or self._whole.on([experiment[:length]])
        return dict(zip(signals, problem.traces(thetas, signals), strict=False))

    def _surroundings(
        self,
        place: Place,
        traces: Mapping[str, Array],
        row: int,
        random: np.random.Generator,
        plain: bool,
        decades: float,
    ) -> Surroundings:
        goal, wires = self._goals[place.sensor], self.graph.wiring.blocks[place.key].inputs
        signal = traces[wires[0]][row] if wires else goal
        goal = goal[: len(signal)]
        if not 0 < np.abs(signal).max() < 1e100:
            signal = goal if goal.any() else np.linspace(-1, 1, len(goal))
        if isinstance(place.yardstick, float):
            size = place.yardstick * (1.0 if plain else 10 ** random.uniform(-0.4, 0.4))
        else:
            size = size_of(traces[place.yardstick][row] if place.yardstick in self.graph.inputs and traces else goal)
        if place.feeds_back and place.gains:
            size *= 1e-3 if plain else 10 ** random.uniform(-2.5, 0)
        timeless = plain and place.gains and not self.graph.wiring.blocks[place.key].needs_dt
        frequencies = (0.1, 2.0) if timeless else self._bands[place.sensor]
        signals = [signal, *(np.nan_to_num(traces[wire][row]).clip(-1e100, 1e100) for wire in wires[1:])]
        tapped = {port: self._goals[sensor][: len(signal)] for port, sensor in place.tapped.items()}
        return Surroundings(
            random=random,
            signal=signal,
            size=size or 1.0,
            goal=goal,
            band=frequencies,
            dt=self._whole.dt or 1.0,
            plain=plain,
            decades=decades,
            signals=signals[: len(wires)],
            port=place.port,
            tapped=tapped,
            unstable=place.key in self._whole.taps.unstable,
        )

    def _guess(self, place: Place, block: Block, around: Surroundings) -> Entries:
        if isinstance(block, Quantizer) and place.key == place.sensor.reading:
            return listed("thresholds", typical_levels(self._whole, place.sensor)[1])
        entries = guess(block, around)
        if f"{place.key}.width" in self._whole.held:
            # While a jump is smooth, a narrower feature beside it would only imitate the jump.
            size = size_of(around.signal)
            entries |= {"width": self._smoothing * size, "velocity": size}
        return entries

    def _scale(self, thetas: Array, place: Place, sizes: Array) -> None:
        """Give the block's output its size. Where a loop blows up instead, lower the gain until it does not."""
        output = signal_names(place.key, self.graph.wiring.blocks[place.key])[place.port]
        if output == place.sensor.analog and place.sensor.kind == "exact":
            return
        pending = np.flatnonzero(np.isfinite(sizes))
        for _ in range(6):
            if not len(pending):
                break
            with np.errstate(all="ignore"):
                traces = self._traces(thetas[pending])[output]
                actual = np.array([size_of(trace) for trace in traces])
                sizes_over_time, middle = np.abs(traces), traces.shape[1] // 2
                early, late = sizes_over_time[:, : middle + 1].max(axis=1), sizes_over_time[:, middle:].max(axis=1)
                calm = (late <= 1e3 * early) & np.isfinite(actual)
                factors = np.where(calm, np.where(actual > 0, sizes[pending] / actual, 1.0), 0.03)
            thetas[pending[:, None], place.gains] *= factors[:, None]
            pending = pending[~calm]
        thetas[:] = self._whole.confined(thetas)


def _state_stiffness(block: Block, states: list[tuple[str, int]], around: Surroundings) -> list[float]:
    """A past value counts only times a coefficient or a dead time, and would run off while that is small."""
    sizes = block.rescaled_state([1.0] * block.state_size(around.dt), np.abs(around.signal).max() / 3, around.size)
    first = block.order() if isinstance(block, ContinuousSystem) else 0
    indices = [int(entry.split()[1]) for entry, _ in states]
    return [(index >= first) / (sizes[index] ** 2 + 1e-300) for index in indices]

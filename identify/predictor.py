"""The one-step predictor, derived from the graph by solving each sensor's equation for its noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blocks.parameters import Value
from ..graph import SignalGraph
from ..graph.compiler import Expr, derivatives, is_affine, merge_repeats, ordered, substituted, symbols
from ..graph.equations import Equations
from ..graph.simulation import noise_blocks
from .likelihood import Observation, choose, term
from .taps import Sensor


@dataclass(frozen=True)
class Prediction:
    """One traced step of a predictor. It reads the columns of `Experiment.columns`."""

    states: Sequence[Expr]
    """The graph's states first. A predictor may add more, which start at 0."""
    updates: Sequence[Value]
    observations: Sequence[Observation]
    """One for each sensor."""
    signals: Mapping[str, Value]
    """The estimate of each signal, given the readings up to now."""
    exact: bool
    """Whether the observations give the model's own likelihood, and not an approximation."""
    method: str
    """For the report."""


class Readings:
    """The symbols for a predictor's columns."""

    def __init__(self, graph: SignalGraph, equations: Equations, sensors: Sequence[Sensor], gaps: bool) -> None:
        count = len(graph.inputs)
        self.inputs = dict(zip(graph.inputs, symbols("input", count), strict=True))
        self.values = dict(zip(sensors, symbols("input", len(sensors), first=count), strict=True))
        self._codes = dict(zip(sensors, symbols("input", len(sensors), first=count + len(sensors)), strict=True))
        self.column_count = count + 2 * len(sensors)
        self._blocks, self._gaps = equations.blocks, gaps

    def present(self, sensor: Sensor) -> Value:
        return self.values[sensor] == self.values[sensor] if self._gaps else 1.0

    def measured_or(self, sensor: Sensor, estimate: Value) -> Value:
        return choose(self.present(sensor), self.values[sensor], estimate)

    def observation(self, sensor: Sensor, mean: Value, spread: Value) -> Observation:
        reading, present = self.values[sensor], self.present(sensor)
        if sensor.kind == "exact":
            return Observation(mean, spread, reading, present)
        code = choose(present, self._codes[sensor], 0.0)
        if sensor.kind == "censored":
            level = self.measured_or(sensor, 0.0)
            cell = np.where(code < 0, -math.inf, level), np.where(code > 0, math.inf, level)
            return Observation(mean, spread, reading, present, cell, "open or point")
        block: Any = self._blocks[sensor.reading]
        binary = len(getattr(block, "thresholds", ())) == 1
        return Observation(mean, spread, reading, present, block.cell(code), "open" if binary else "closed")


@dataclass(frozen=True)
class Inversion(Prediction):
    noises: Sequence[str]
    """For each sensor, the noise block whose draw it reveals."""
    complete: bool
    """Whether the sensors reveal all the noise that the state remembers."""


def invert(
    graph: SignalGraph, sensors: Sequence[Sensor], dt: float | None, gaps: bool, unit_noise: bool = False
) -> Inversion | None:
    """The predictor where each sensor sees y = m + c e, for the draw e of one noise block; else None.

    Setting e = 0 gives the prediction m. The reading then gives e, and the state advances with it. This covers
    output error, ARX, ARMAX and Box-Jenkins, in open or closed loop. `unit_noise` takes every `std` as 1.
    """
    if any(sensor.steadies for sensor in sensors):
        return None
    equations = graph.equations(dt)
    readings, keys = Readings(graph, equations, sensors, gaps), noise_blocks(graph)
    draws = dict(zip(symbols("input", len(keys), first=readings.column_count), keys, strict=True))
    by_signal = {sensor.reading: sensor for sensor in sensors}
    computed: dict[str, Value] = {}
    at_gaps = dict(zip(sensors, symbols("input", len(sensors), first=readings.column_count + len(keys)), strict=True))

    def measured(name: str, value: Value) -> Value:
        computed[name] = value
        return readings.measured_or(by_signal[name], at_gaps[by_signal[name]]) if name in by_signal else value

    signals, updates = equations.step(equations.states, readings.inputs | {k: e for e, k in draws.items()}, measured)
    sizes = {getattr(equations.blocks[key], "std", None) for key in keys} if unit_noise else set()
    raw = [computed[name] for sensor in sensors for name in (sensor.analog, sensor.reading)]
    flat = substituted([*raw, *updates, *signals.values()], {x: 1.0 for x in sizes if isinstance(x, Expr)})
    flat = merge_repeats(flat)[0]
    analogs = dict(zip(sensors, flat[: len(raw) : 2], strict=True))
    outputs = dict(zip(sensors, flat[1 : len(raw) : 2], strict=True))

    solved: dict[Expr, Value] = {}
    estimated: dict[Expr, Value] = {}
    found: dict[Sensor, tuple[Observation, str]] = {}
    while len(found) < len(sensors):
        step = _next_solvable({s: analogs[s] for s in sensors if s not in found}, solved, draws, at_gaps)
        if step is None or step[2] in estimated:
            return None
        sensor, analog, draw = step
        mean, gain = substituted([analog], {draw: 0.0})[0], derivatives([analog], draw)[0]
        observation = readings.observation(sensor, mean, abs(gain))
        found[sensor] = observation, draws[draw]
        solved[at_gaps[sensor]] = substituted([outputs[sensor]], solved | {draw: 0.0})[0]
        if sensor.kind == "exact":
            reading = readings.measured_or(sensor, mean)
            # The block that made the signal now remembers the reading itself, which has no derivatives.
            solved |= {draw: (reading - mean) * (1 / gain), analogs[sensor]: reading}
        else:
            estimated[draw] = term(observation).residual * np.sign(gain)

    rest = substituted(flat[len(raw) :], solved)
    complete = not any(node in draws for node in ordered(rest[: len(updates)]))
    remembered = any(node in draws for node in ordered(flat[len(raw) :][: len(updates)]))
    fed_back = any(graph.wiring.network.out_degree(sensor.reading) for sensor in sensors)
    rest = substituted(rest, dict.fromkeys(draws, 0.0) | estimated)
    return Inversion(
        equations.states,
        rest[: len(updates)],
        [found[sensor][0] for sensor in sensors],
        dict(zip(signals, rest[len(updates) :], strict=True)),
        exact=complete and not (gaps and (remembered or fed_back)),
        method="cell likelihood" if any(sensor.kind != "exact" for sensor in sensors) else "prediction error",
        noises=[found[sensor][1] for sensor in sensors],
        complete=complete,
    )


def _next_solvable(
    analogs: Mapping[Sensor, Value],
    solved: dict[Expr, Value],
    draws: Mapping[Expr, str],
    at_gaps: Mapping[Sensor, Expr],
) -> tuple[Sensor, Value, Expr] | None:
    """A sensor whose signal is now affine in the one draw that is still unknown in it."""
    waiting = set(at_gaps.values())
    for sensor, analog in zip(analogs, substituted(analogs.values(), solved), strict=True):
        nodes = ordered([analog])
        unknown = [node for node in nodes if node in draws]
        if len(unknown) == 1 and waiting.isdisjoint(nodes) and is_affine([analog], unknown):
            return sensor, analog, unknown[0]
    return None

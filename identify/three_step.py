"""The three-step method for a quantized sensor and a periodic input.

It is reconstructed from the prose of Lei, Zhang and Lu (PLOS ONE 2025, e0321175).
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from ..blocks import Quantizer
from ..blocks.errors import BlockidError, listing
from ..graph import Record, SignalGraph
from ..graph.compiler import Array, compile_program, ordered
from .descent import Descent
from .estimator import Estimator, Identifier
from .experiments import Experiment, prepare
from .fit import Fit
from .predictor import invert
from .problem import Evaluation, Problem
from .recursive.verdict import judgement
from .solver import Solver
from .start.stages import behind_jumps
from .taps import TapNames, Taps

_LEAST_PERIODS = 3
_REPEAT_TOLERANCE = 1e-6
"""How far an input may differ from one period to the next, relative to its range."""
_START_SAMPLES, _SETTLING_SAMPLES = 5000, 1000
_STEPS = 100
_SLACK = 4.5
"""In standard errors. The method is less efficient than the likelihood, so their optima differ by chance."""


class ThreeStep(Identifier):
    """Counts the readings above each threshold at each phase of the input, inverts the noise's distribution
    to get the signal there, and fits the model to that by weighted least squares."""

    period: int | None = Field(default=None, ge=1)
    """In samples. It is found from the input, and has to be given only if that is measured with noise."""

    def attach(self, model: SignalGraph, taps: TapNames) -> Estimator:
        estimator = super().attach(model, taps)
        if reason := _objection(estimator.taps):
            raise BlockidError(
                f"ThreeStep needs a quantizer with white noise ahead of it, in open loop, but {reason}. "
                "Use PEM or RecursivePEM."
            )
        return estimator

    def estimate(self, taps: Taps, data: Any) -> Fit:
        taps, experiments, dt = prepare(taps, data)
        periods = [self._period(taps, experiment) for experiment in experiments]
        heads = [x[: max(_START_SAMPLES, _LEAST_PERIODS * n)] for x, n in zip(experiments, periods, strict=True)]
        start = Solver().solve(Problem(taps, heads, dt))
        problem, path = start.problem.on(experiments), [start.theta]
        moving = start.active & ~problem.is_state & ~problem.mask(behind_jumps(problem))
        theta = Descent(_Phases(problem, periods), start.theta, moving).run(_STEPS, 1e-4, path.append).best
        slots, rows = problem.graph.layout.slots, np.array([*path, theta])
        names = [name for name in problem.graph.layout.unknown_names() if name in taps.model.params]
        history = Record({name: rows[:, slots[name]] for name in names}, dt=1)
        notes = [
            f"The input repeats every {' and '.join(map(str, dict.fromkeys(periods)))} samples.",
            "The standard errors are those of the likelihood. This method's own are somewhat larger.",
        ]
        conclusion = judgement(problem, problem.values(theta), start.pins, _SLACK)
        return conclusion.fit(repr(self), start.pins, history, notes)

    def _period(self, taps: Taps, experiment: Experiment) -> int:
        inputs = [taps.feeds[key] for key in taps.graph.inputs]
        period = self.period or shortest_period(np.array([experiment.signals[tap] for tap in inputs]))
        if period is None or _LEAST_PERIODS * period > experiment.samples:
            raise BlockidError(
                f"ThreeStep needs an input that repeats at least {_LEAST_PERIODS} times, and {listing(inputs)} does "
                f"not in these {experiment.samples} samples. Use PEM or RecursivePEM, or give period=... if only "
                "measurement noise hides it."
            )
        return period


def _objection(taps: Taps) -> str | None:
    """Why the method does not suit this model, if it does not."""
    graph = taps.graph
    for sensor in taps.sensors:
        if not isinstance(graph.wiring.blocks.get(sensor.tap), Quantizer):
            return f"tap {sensor.tap!r} has no list of thresholds"
    if not graph.inputs:
        return "the model has no input"
    prediction = invert(graph, taps.sensors, graph.dt or 1.0, gaps=False)
    if prediction is None or not prediction.complete:
        return "here the noise is coloured or passes through the plant"
    step = ordered([*prediction.updates, *(x.mean for x in prediction.observations)])
    if any(node.op == "input" and node.index >= len(graph.inputs) for node in step):
        return "here a reading is fed back"
    return None


def shortest_period(inputs: Array) -> int | None:
    """The least shift that leaves every row as it is, among those that fit into it three times."""
    samples = inputs.shape[1]
    if samples < _LEAST_PERIODS:
        return None
    spans = np.ptp(inputs, axis=1, keepdims=True)
    scaled = (inputs - inputs.mean(axis=1, keepdims=True)) / np.where(spans > 0, spans, 1.0)
    # The squared difference between a signal and itself, at every shift at once, follows from its correlation.
    correlation = np.fft.irfft((np.abs(np.fft.rfft(scaled, 2 * samples)) ** 2).sum(axis=0))
    energy, shifts = np.cumsum((scaled * scaled).sum(axis=0)), np.arange(1, samples // _LEAST_PERIODS + 1)
    differences = energy[-1 - shifts] + energy[-1] - energy[shifts - 1] - 2 * correlation[shifts]
    close = shifts[differences <= scaled.size * _REPEAT_TOLERANCE**2]
    return next((int(n) for n in close if np.abs(scaled[:, n:] - scaled[:, :-n]).max() <= _REPEAT_TOLERANCE), None)


class _Phases(Problem):
    """Half the sum of (weight (z - (w - C) / s))^2 over the phases and the thresholds C.

    z is what the readings give for (w - C) / s, and w is the model's signal once it has become periodic.
    """

    def __init__(self, problem: Problem, periods: Sequence[int]) -> None:
        super().__init__(problem.taps, problem.experiments, problem.dt, problem.loss, problem.graph, problem.held)
        self._periods = periods
        blocks: Mapping[str, Any] = self.graph.equations(self.dt).blocks
        edges = [blocks[sensor.reading].thresholds for sensor in self.sensors]
        observations = self.criterion.prediction.observations
        scores = [(x.mean - edge) / x.spread for x, own in zip(observations, edges, strict=True) for edge in own]
        program = self.criterion.program(outputs=scores, lanes=self.criterion.lanes, jacobians=scores)
        self._kernel, self._targets = compile_program(program), []
        for experiment, period in zip(self.experiments, periods, strict=True):
            pairs = zip(self.sensors, edges, strict=True)
            rows = [_phase_targets(experiment.codes[x.tap], n, period) for x, own in pairs for n in range(len(own))]
            self._targets.append(np.stack(rows, axis=1))

    def evaluate(self, thetas: Array) -> Evaluation:
        runs, size = len(thetas), len(self.variables)
        total = Evaluation(np.zeros(runs), np.zeros((runs, size)), np.zeros((runs, size, size)))
        for number, (period, (target, weight, side)) in enumerate(zip(self._periods, self._targets, strict=True)):
            last = min(-(-_SETTLING_SAMPLES // period), self.experiments[number].samples // period - 1) * period
            *_, frame = self.frames(self._kernel, thetas, number, [0, last, last + period])
            errors = frame.outputs - target[:, None]
            weights = weight[:, None] * (side[:, None] * errors <= 0)
            errors, slopes, lanes = errors * weights, frame.jacobians * weights[:, :, None], self.positions[number]
            total.cost += (errors * errors).sum(axis=(0, 2)) / 2
            total.gradient[:, lanes] += np.einsum("crlk,crk->rl", slopes, errors)
            total.hessian[:, lanes[:, None], lanes] += (slopes @ slopes.swapaxes(2, 3)).sum(axis=0)
        total.cost[~np.isfinite(total.cost + total.hessian.sum(axis=(1, 2)))] = math.inf
        return total


def _phase_targets(codes: Array, threshold: int, period: int) -> Array:
    """For each phase: z, 1 over its standard error, and 1 or -1 where all readings were above or below.

    Such a phase gives only a bound on the signal. The first period is left out, since it holds the transient.
    """
    from scipy.special import ndtri

    phases, later = np.arange(period, len(codes)) % period, codes[period:]
    counts, above = (np.bincount(phases, chosen, period) for chosen in (~np.isnan(later), later > threshold))
    safe = np.maximum(counts, 1)
    share = np.clip(above, 0.5, safe - 0.5) / safe
    z = ndtri(share)
    weight = np.exp(-z * z / 2) * np.sqrt(counts / (2 * math.pi * share * (1 - share)))
    return np.array([z, weight, 1.0 * (above == counts) - (above == 0)])

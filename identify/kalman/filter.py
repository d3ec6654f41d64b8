"""One step of the filter: predict each sensor, take in its reading, and advance the state and its covariance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ...blocks.errors import BlockidError, listing
from ...blocks.parameters import Value
from ...graph import SignalGraph
from ...graph.compiler import Expr, ordered, symbols
from ..likelihood import Observation, choose, standard_cell
from ..predictor import Prediction
from ..taps import Sensor
from .belief import Belief, Normal
from .propagation import MOST_STEPS, Propagation
from .structure import NoisyStep

MOST_UNCERTAIN_STATES = 64
_LEAST_VARIANCE, _LEAST_VARIANCE_LEFT = 1e-100, 1e-13
_TAIL_START, _TAIL_END = 3.0, 5.0
"""In standard deviations."""


class TooManyStatesError(BlockidError):
    """Noise reaches more states than the filter can carry a covariance for."""


@dataclass(frozen=True)
class Filtering(Prediction):
    """After the graph's states come a count of the samples, and the upper triangle of the covariance."""

    spreads: Mapping[str, Value]
    """The standard deviation of each signal, given the readings up to now."""


def kalman_filter(graph: SignalGraph, sensors: Sequence[Sensor], dt: float | None, gaps: bool) -> Filtering:
    """The predictor for noise anywhere in the graph. On a linear graph with plain sensors it is exact.

    The initial state counts as certain, since it is estimated. It could then fit the first readings with no
    error at all, so those that come before every noise has arrived are taken in but not scored.
    """
    step = NoisyStep(graph, sensors, dt, gaps)
    groups = step.uncertain_states()
    _check(graph, step, groups)
    size = len(groups)
    clock, *triangle = symbols("state", 1 + size * (size + 1) // 2, first=len(step.states))
    belief = Belief(_symmetric(triangle, size))
    leaves = {state: Normal(state, {error: 1.0}) for error, group in enumerate(groups) for state in group}
    leaves |= {draw: Normal(0.0, belief.new_error(1.0)) for draw in step.draws.values()}
    jumping = [block for block in graph.wiring.blocks.values() if block.jump]
    before_jumps = [step.signals[wire] for block in jumping for wire in block.inputs]
    values = Propagation(belief, leaves, step.roots(), before_jumps)

    unscored = max(delay for analog in step.analogs.values() for delay in step.delays(analog))
    observations = []
    for sensor, analog in step.analogs.items():
        # A sensor with no noise of its own would keep the covariance at 0, and the filter would then be the
        # inverse of the plant, stable or not. Some doubt at the start leads it to the stable solution.
        trust = np.where(clock < unscored + size, 0.5, 1.0) if min(step.delays(analog)) else 1.0
        observation = _take_in(belief, step, sensor, values.normal(analog), trust)
        scored = np.where(clock < unscored, 0.0, observation.present) if unscored else observation.present
        observations.append(replace(observation, present=scored))

    updates = [values.normal(update) for update in step.updates]
    errors = [updates[next(iter(group)).index] for group in groups]
    rows = [belief.covariances(x, errors[row:]) for row, x in enumerate(errors)]
    if sensors[0].steadies:
        # Any doubt at the start grows with an unstable state, until the filter's gain is enough to hold it.
        doubt = np.where(clock < 1, observations[0].spread ** 2, 0.0)
        rows = [[variance + doubt, *others] for variance, *others in rows]
    cells = [sensor for sensor in sensors if sensor.kind != "exact"]
    # A cell leaves a distribution that is not normal, which matters only if something is predicted from it.
    normal, linear = not cells or (not size and cells == [sensors[-1]]), values.exact
    signals = {name: values.normal(value) for name, value in step.signals.items()}
    return Filtering(
        [*step.states, clock, *triangle],
        [*map(belief.mean, updates), clock + 1, *chain(*rows)],
        observations if linear else [_with_long_tails(x) for x in observations],
        {name: belief.mean(x) for name, x in signals.items()},
        exact=linear and normal,
        method=_method(linear, bool(cells)),
        spreads={name: np.sqrt(np.maximum(belief.variance(x), 0.0)) for name, x in signals.items()},
    )


def _symmetric(triangle: Sequence[Expr], size: int) -> list[list[Value]]:
    entries = dict(zip(zip(*np.triu_indices(size), strict=True), triangle, strict=True))
    return [[entries[min(i, j), max(i, j)] for j in np.arange(size)] for i in np.arange(size)]


def _take_in(belief: Belief, step: NoisyStep, sensor: Sensor, analog: Normal, trust: Value) -> Observation:
    """Condition the belief on a reading. At a cell, this matches the mean and variance within the cell."""
    least = _LEAST_VARIANCE_LEFT * belief.prior_variance(analog)
    variance = np.maximum(np.maximum(belief.variance(analog), least), _LEAST_VARIANCE)
    observation = step.readings.observation(sensor, belief.mean(analog), np.sqrt(variance))
    precision = 1 / observation.spread
    shift = (step.readings.measured_or(sensor, observation.mean) - observation.mean) * precision
    shrinkage: Value = 1.0
    if observation.cell is not None:
        cell = standard_cell(observation)
        point = observation.cell[0] == observation.cell[1] if sensor.kind == "censored" else 0.0
        shift, shrinkage = choose(point, shift, cell.side * cell.mean), choose(point, 1.0, cell.shrinkage)
    weight = choose(variance > _LEAST_VARIANCE, choose(observation.present, trust, 0.0), 0.0)
    belief.condition(analog, precision, weight * shift, weight * shrinkage)
    return observation


def _with_long_tails(observation: Observation) -> Observation:
    """Widen the spread for a reading far from its prediction, so that its cost grows only as a logarithm.

    Behind a nonlinearity the prediction is not normal. A rare breakaway or crossing that the filter ruled out
    would otherwise outweigh the rest of the record.
    """
    mean, variance = observation.mean, observation.spread**2
    lower, upper = observation.cell or (observation.reading, observation.reading)
    distance = choose(observation.present, np.maximum(np.maximum(lower - mean, mean - upper), 0.0), 0.0)
    excess = np.maximum(distance * distance - _TAIL_START**2 * variance, 0.0)
    return replace(observation, spread=np.sqrt(variance + excess / _TAIL_END**2))


def _method(linear: bool, cells: bool) -> str:
    steps = ["statistical linearisation"] * (not linear) + ["moment matching at the cells"] * cells
    return f"Kalman filter with {' and '.join(steps)}" if steps else "Kalman filter"


def _check(graph: SignalGraph, step: NoisyStep, groups: Sequence[Collection[Expr]]) -> None:
    for sensor, analog in step.analogs.items():
        if not step.delays(analog):
            raise BlockidError(
                f"The noise ahead of tap {sensor.tap!r} has size 0, so its readings have no likelihood. "
                "Free the noise block's std, or remove the block."
            )
        if sensor.kind == "exact" and getattr(graph.wiring.blocks.get(sensor.analog), "jump", None) == "flat":
            raise BlockidError(
                f"Tap {sensor.tap!r} is a switch that unmeasured noise reaches, and only a Quantizer's readings have "
                "a likelihood there. Draw it as a Quantizer, feeding its delayed output back for any hysteresis, "
                "or tap the signal that enters it."
            )
    if len(groups) > MOST_UNCERTAIN_STATES:
        counts = {key: sum(bool(step.delays(x)) for x in step.states[span]) for key, span in step.spans.items()}
        raise TooManyStatesError(
            f"The noise of {listing(step.draws)} reaches {len(groups)} states, most of them in block "
            f"{max(counts, key=counts.__getitem__)!r}, and the limit is {MOST_UNCERTAIN_STATES}. "
            "Draw the noise after any long delay, or lower the orders."
        )
    used = set(ordered([*step.analogs.values(), *step.updates]))
    for key, block in graph.wiring.blocks.items():
        fine = len(getattr(block, "thresholds", ())) > MOST_STEPS
        if fine and step.signals[key] in used and step.delays(step.signals[key]):
            raise BlockidError(
                f"Noise passes through the quantizer {key!r} unmeasured, which works for up to "
                f"{MOST_STEPS} thresholds. Tap it with no gaps, or use Quantizer.uniform."
            )

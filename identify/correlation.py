"""Whether residuals look like noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..graph.compiler import Array
from ..graph.simulation import noise_blocks
from .problem import RESOLUTION, Problem

LAGS = 20
_SIGNIFICANT = 4.2
"""In standard deviations. Among a hundred lags of true noise, one passes this about once in 400 fits."""
_LONGEST_TESTED = 50_000


def lagged_products(later: Array, earlier: Array, lags: int) -> Array:
    """The sum over k of later[k] earlier[k - lag], for each lag from 0 to `lags`."""
    return np.correlate(np.concatenate([later, np.zeros(lags)]), earlier, "valid")


def correlation_scores(later: Array, earlier: Array, lags: int) -> Array:
    """Each lag's correlation in standard deviations, were `later` uncorrelated noise whose size may vary."""
    spread = np.sqrt(lagged_products(later * later, earlier * earlier, lags))
    return lagged_products(later, earlier, lags) / np.maximum(spread, 1e-300)


@dataclass(frozen=True)
class Leftovers:
    """What the residuals still hold."""

    coloured: Sequence[str]
    """The taps whose residual correlates with its own past."""
    driven: Sequence[tuple[str, str]]
    """Pairs of a tap and an input that its residual correlates with."""
    uneven: bool
    """Whether the size of a residual follows an input, as when a nonlinearity is missed."""
    negligible: bool
    """Whether the residuals are down to rounding."""
    share: float = 0.0
    """The largest RMS of a residual relative to its signal's, where the cost gives that."""

    @property
    def white(self) -> bool:
        return self.negligible or not (self.coloured or self.driven)


def leftovers(problem: Problem, theta: Array) -> Leftovers:
    head = problem
    if problem.samples > _LONGEST_TESTED:
        head = problem.on([x[: problem.skip + _LONGEST_TESTED] for x in problem.experiments], problem.skip)
    residuals = np.concatenate(head.residuals(theta), axis=1)
    if _down_to_rounding(problem, theta, residuals):
        return Leftovers((), (), uneven=False, negligible=True)
    inputs = {
        tap: _centred(np.concatenate([x.signals[tap][problem.skip :] for x in head.experiments]))
        for tap in problem.inputs
    }
    lags = max(1, min(LAGS, residuals.shape[1] // 4))
    coloured, driven, uneven = [], [], False
    for sensor, raw in zip(problem.sensors, residuals, strict=True):
        residual = raw / max(np.abs(raw).max(), 1e-300)
        scores = correlation_scores(residual, residual, lags)[1:]
        if _stands_out(scores) or scores @ scores > lags + 5 * np.sqrt(2 * lags):
            coloured.append(sensor.tap)
        # Feedback makes the present input depend on the present noise, so lag 0 proves nothing.
        driven += [(sensor.tap, x) for x in inputs if _stands_out(correlation_scores(residual, inputs[x], lags)[1:])]
        if sensor.kind == "exact" and not problem.criterion.gaps:
            size = _centred(residual * residual)
            uneven |= any(_stands_out(correlation_scores(size, _centred(x * x), 6)[1:]) for x in inputs.values())
    pairs = zip(residuals, problem.readings, strict=True) if problem.criterion.profiled else ()
    share = max((residual.std() / (readings.std() or 1.0) for residual, readings in pairs), default=0.0)
    return Leftovers(coloured, driven, uneven, negligible=False, share=share)


def _down_to_rounding(problem: Problem, theta: Array, residuals: Array) -> bool:
    unit = 1.0
    if not problem.criterion.profiled:
        if any(sensor.kind == "cell" for sensor in problem.sensors):
            return False
        # These residuals are in standard deviations.
        slots = problem.graph.layout.slots
        unit = max(theta[slots[f"{key}.std"]] for key in noise_blocks(problem.graph))
    pairs = zip(residuals, problem.readings, strict=True)
    return all(unit * np.abs(errors).max() <= 1e3 * RESOLUTION * np.abs(x).max() for errors, x in pairs)


def _centred(values: Array) -> Array:
    centred = values - values.mean()
    return centred / max(np.abs(centred).max(), 1e-300)  # type: ignore[no-any-return]


def _stands_out(scores: Array) -> bool:
    return not np.abs(scores).max() <= _SIGNIFICANT


def unexplained_start(problem: Problem, theta: Array) -> int:
    """How many samples to leave out, if more than now, because a long delay began with more than one value in it."""
    memory = sum(len(lane) for lane in problem.criterion.lanes if len(lane) > 1)
    memory = min(memory, min(x.samples for x in problem.experiments) // 3) - problem.skip
    if memory <= 0:
        return 0
    squares = [residual * residual for residual in problem.residuals(theta)]
    later = np.concatenate([square[:, memory:] for square in squares], axis=1).mean(axis=1)
    early = (np.mean([square[:, :memory] for square in squares], axis=0) / (later[:, None] + 1e-300)).max(axis=0)
    excess = np.cumsum(early - 4)
    return problem.skip + int(np.argmax(excess)) + 1 if excess.max() > 50 else 0

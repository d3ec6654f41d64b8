"""The global search: rounds of successive halving on a short stretch of the data."""

import math

import numpy as np

from ...graph.compiler import Array
from ..correlation import Leftovers, leftovers
from ..criterion import STATES
from ..descent import Descent
from ..problem import Mask, Problem
from ..progress import Progress
from .candidates import Candidates
from .guesses import SMOOTHING
from .scenery import band, stand_in

_ROUNDS = (1, 8, 24, *[48] * 16)
"""Candidates in each round. Effort is counted in these, never in seconds, so that a fit is repeatable."""
_HALVING = ((1.0, 8), (0.35, 16), (0.1, 60))
"""The share of candidates still in, and the steps that they get."""
_POOR_FIT = 0.3
"""The size of the residual, relative to the signal, from which it could hide a missed part of the plant."""
_SHORTEST_STRETCH = 1500
_MOST_WORK = 1.5e7
"""In samples times squared groups of lanes, for one round."""


def search(
    problem: Problem, active: Mask, effort: float, seed: int, progress: Progress, smoothing: float = SMOOTHING
) -> Array:
    """The best estimate that the search finds, on all the data."""
    stretch, from_start = short_stretch(problem)
    candidates, random = Candidates(stretch, smoothing), np.random.default_rng(seed)
    found: list[tuple[float, Array]] = []
    left: Leftovers | None = None
    fruitless, wanted, margin = 0, math.inf, 1.0 + 2e-3 * stretch.samples
    for number, most in enumerate(_schedule(stretch, effort)):
        progress.update("searching")
        count = int(min(most, max(wanted, _ROUNDS[1])))
        record, parent = found[0] if found else (math.inf, None)
        descent = _round(stretch, active, candidates, count, random, parent, decades=1.5 + number / 3)
        found = sorted([*found, *zip(descent.cost.tolist(), descent.thetas, strict=True)], key=lambda x: x[0])
        if not math.isfinite(found[0][0]):
            found = []
            continue
        fruitless += count
        if left is None or found[0][0] < record - margin:
            fruitless, left = 0, leftovers(stretch, found[0][1])
        agreeing = sum(cost < found[0][0] + margin for cost, _ in found)
        wanted = effort * _patience(left, candidates.simple, agreeing) - fruitless
        if wanted <= 0:
            break
    if not found:
        return problem.vector(stretch.values(descent.best))
    return _on_all_data(problem, stretch, from_start, found, active)


def _patience(left: Leftovers, simple: bool, agreeing: int) -> int:
    """How many candidates in a row must fail to do better. The less the residual looks like noise, the more."""
    if left.negligible:
        return 0
    if left.white and not left.uneven:
        return 0 if simple else 72 if left.share >= _POOR_FIT else 8 * (agreeing < 3)
    if simple:
        return 8 if agreeing >= 3 else 72
    return (144 if agreeing >= 4 else 240) * (1 if left.share < _POOR_FIT else 2)


def _schedule(stretch: Problem, effort: float) -> list[int]:
    most = max(2, int(_MOST_WORK / (stretch.samples * (len(stretch.variables) / 8 + 1) ** 2)))
    rounds = [*_ROUNDS, *[_ROUNDS[-1]] * int(len(_ROUNDS) * max(effort - 1, 0))]
    return [min(count, most) for count in rounds[: None if most >= 8 else 4]]


def _round(
    problem: Problem,
    active: Mask,
    candidates: Candidates,
    count: int,
    random: np.random.Generator,
    parent: Array | None,
    decades: float,
) -> Descent:
    active = active[: len(problem.variables)]
    linear = np.isin(problem.variables, candidates.last_gains) | problem.is_state
    linear |= problem.mask([f"{key}.std" for key in problem.graph.wiring.blocks])
    with np.errstate(all="ignore"):
        thetas, stiffness = candidates.draw(count, random, parent, decades)
    descent = Descent(problem, thetas, active & linear, damping=1e-4)
    descent.stiffness = stiffness
    descent.run(1 if problem.criterion.profiled else 3, 0.1)
    descent.active, descent.damping[:] = active, 1e-3 if count == 1 else 3e-2
    for share, steps in _HALVING:
        descent.keep(max(math.ceil(count * share), min(count, 3))).run(steps, 0.05)
        descent.stiffness /= 10
    return descent


def short_stretch(problem: Problem) -> tuple[Problem, bool]:
    """A part of the data that is lively, and long enough for its slow motions. Also whether it starts with them."""
    coarse = any(sensor.kind == "cell" for sensor in problem.sensors)
    present = min(len(readings) for readings in problem.readings) / problem.samples
    length = int(max(_SHORTEST_STRETCH, 40 * len(problem.criterion.lanes)) * (2 if coarse else 1) / present)
    if problem.samples <= 2 * length:
        return problem, True
    signals = [stand_in(problem, sensor) for sensor in problem.sensors]
    slowest = min(band(signal[: 4 * length])[1] for signal in signals)
    memory = max(span.stop - span.start for span in problem.graph.equations(problem.dt).spans.values())
    length = max(length, int(25 * 2 * math.pi / slowest), 3 * memory)
    if len(problem.experiments) > 1:
        each = max(length // len(problem.experiments), length // 4)
        plenty = sum(min(x.samples, each) for x in problem.experiments) // (4 * length)
        scattered = problem.experiments[:: plenty or 1]
        part = problem.on([experiment[:each] for experiment in scattered])
        lively = all(stand_in(part, s).std() >= 0.6 * x.std() for s, x in zip(problem.sensors, signals, strict=True))
        return (part if lively else problem), not lively or len(scattered) == len(problem.experiments)
    (experiment,) = problem.experiments
    signals += [experiment.signals[tap] for tap in problem.inputs]
    sizes = [signal.std() for signal in signals]
    while 2 * length < problem.samples:
        for first in range(0, 1 if STATES in problem.held else problem.samples - length, length):
            if all(x[first : first + length].std() >= 0.75 * size for x, size in zip(signals, sizes, strict=True)):
                return problem.on([experiment[first : first + length]]), first == 0
        length *= 2
    return problem, True


def _on_all_data(
    problem: Problem, stretch: Problem, from_start: bool, found: list[tuple[float, Array]], active: Mask
) -> Array:
    """A stretch cannot rank close rivals, and a model that suits it may blow up later, so several go on."""
    if stretch is problem:
        return found[0][1]
    rivals = [found[0]]
    for cost, theta in found:
        if rivals[-1][0] + 1.0 < cost < found[0][0] + 0.1 * stretch.samples and len(rivals) < 3:
            rivals.append((cost, theta))
    for entries in (rivals, found):
        thetas, kept = np.zeros((len(entries), len(problem.names))), None if from_start else problem.slots
        thetas[:, :kept] = [theta[:kept] for _, theta in entries]
        descent = Descent(problem, problem.confined(thetas), active, damping=1e-5)
        if np.isfinite(descent.cost).any():
            break
    if len(descent.thetas) > 1:
        descent.keep(3).run(6, 0.5).keep(1)
    return descent.run(30, 0.05 + 1e-5 * problem.samples).best

"""The check for data recorded round an operating point that the model has no constant for."""

import numpy as np

from ..blocks import Constant, Free, Sum
from ..graph import SignalGraph
from ..graph.compiler import Array
from .conclusion import Conclusion
from .gauge import offset_entry
from .problem import Problem, Values
from .taps import Taps

_DECISIVE = 15.0
"""A gain in log-likelihood that one more unknown never makes by chance."""
_SMALL_MEAN = 0.1


def with_offsets(conclusion: Conclusion) -> Problem | None:
    """The problem with a free constant added at each sensor, unless nothing suggests that one is missing."""
    problem, taps = conclusion.problem, conclusion.problem.taps
    if conclusion.left.white or any(map(offset_entry, taps.graph.wiring.blocks.values())):
        return None
    signals = [x for experiment in problem.experiments for x in experiment.signals.values() if np.isfinite(x).any()]
    if not _analog(taps) or all(abs(np.nanmean(x)) < _SMALL_MEAN * (np.nanstd(x) or 1.0) for x in signals):
        return None
    blocks = dict(taps.model.wiring.blocks)
    for signal in set(_analog(taps).values()):
        bare, offset = f"{signal}[bare]", f"{signal}[offset]"
        blocks |= {bare: blocks[signal], offset: Constant(Free()), signal: Sum("++")(bare, offset)}
    model = SignalGraph.of_parts(blocks, taps.model.dt)
    widened = Problem(taps.with_model(model), problem.experiments, problem.dt, problem.loss)
    return widened if len(widened.variables) < conclusion.count else None


def _analog(taps: Taps) -> dict[str, str]:
    """For each tap that can take an offset, the signal that gets it."""
    signals = {x.tap: x.tap if x.kind == "exact" else taps.model[x.tap].inputs[0] for x in taps.sensors}
    return {tap: x for tap, x in signals.items() if x in taps.model.wiring.blocks and x not in taps.model.inputs}


def bare_values(widened: Problem, theta: Array) -> Values:
    """An estimate of the problem with offsets, under the names of the problem without."""
    return {name.replace("[bare]", ""): value for name, value in widened.values(theta).items()}


def missed_offset(conclusion: Conclusion, widened: Problem, theta: Array) -> list[str]:
    """A fault if the estimate with offsets both fits far better and differs."""
    problem, better = conclusion.problem, bare_values(widened, theta)
    gain = conclusion.cost - widened.evaluate(theta[None]).cost[0]
    before = conclusion.theta[problem.variables]
    moves = np.abs([better.get(problem.names[slot], x) - x for slot, x in zip(problem.variables, before, strict=True)])
    matters = (moves > 2 * np.sqrt(np.diag(conclusion.covariance))) & (moves > 0.01 * np.abs(before))
    if not gain > _DECISIVE or not (matters[~problem.is_state].any() or gain > conclusion.count / 2):
        return []
    found = " and ".join(f"{better[f'{x}[offset].value']:.4g} at {tap!r}" for tap, x in _analog(problem.taps).items())
    return [
        f"The data has an offset that the model lacks (about {found}), which distorts the estimates. "
        "Add a Constant(Free()) there with a Sum, or subtract the operating point."
    ]

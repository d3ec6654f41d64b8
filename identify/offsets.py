"""The check for data recorded round an operating point that the model has no constant for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..blocks import Constant, Free, Sum
from ..graph import SignalGraph
from .conclusion import Conclusion
from .gauge import offset_entry
from .problem import Problem
from .taps import Taps

_DECISIVE = 15.0
"""A gain in log-likelihood that one more unknown never makes by chance."""
_SMALL_MEAN = 0.1


def missed_offset(conclusion: Conclusion, solve: Callable[[Problem], Any]) -> list[str]:
    """A fault if adding a constant to each sensor both fits far better and changes the estimate."""
    problem = conclusion.problem
    taps = problem.taps
    if conclusion.left.white or any(map(offset_entry, taps.graph.wiring.blocks.values())):
        return []
    levels = [
        np.nanmean(x) / (np.nanstd(x) or 1.0)
        for e in problem.experiments
        for x in e.signals.values()
        if np.isfinite(x).any()
    ]
    analog = {x.tap: x.tap if x.kind == "exact" else taps.model[x.tap].inputs[0] for x in taps.sensors}
    analog = {
        tap: signal
        for tap, signal in analog.items()
        if signal in taps.model.wiring.blocks and signal not in taps.model.inputs
    }
    if max(map(abs, levels)) < _SMALL_MEAN or not analog:
        return []
    widened = Problem(_with_offsets(taps, analog), problem.experiments, problem.dt, problem.loss)
    if len(widened.variables) >= conclusion.count:
        return []
    solution = solve(widened)
    gain = conclusion.cost - solution.problem.evaluate(solution.theta[None]).cost[0]
    better = {name.replace("[bare]", ""): x for name, x in solution.problem.values(solution.theta).items()}
    before = conclusion.theta[problem.variables]
    moves = np.abs([better.get(problem.names[slot], x) - x for slot, x in zip(problem.variables, before, strict=True)])
    matters = (moves > 2 * np.sqrt(np.diag(conclusion.covariance))) & (moves > 0.01 * np.abs(before))
    if gain < _DECISIVE or not (matters[~problem.is_state].any() or gain > conclusion.count / 2):
        return []
    found = " and ".join(f"{better[f'{signal}[offset].value']:.4g} at {tap!r}" for tap, signal in analog.items())
    return [
        f"The data has an offset that the model lacks (about {found}), which distorts the estimates. "
        "Add a Constant(Free()) there with a Sum, or subtract the operating point."
    ]


def _with_offsets(taps: Taps, analog: dict[str, str]) -> Taps:
    blocks = dict(taps.model.wiring.blocks)
    for signal in set(analog.values()):
        bare, offset = f"{signal}[bare]", f"{signal}[offset]"
        blocks |= {bare: blocks[signal], offset: Constant(Free()), signal: Sum("++")(bare, offset)}
    return taps.with_model(SignalGraph.of_parts(blocks, taps.model.dt))

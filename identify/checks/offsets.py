"""The check for data recorded round an operating point that the model has no constant for."""

import numpy as np

from ...blocks import Constant, Free, Sum
from ...blocks.traits import offset_entry
from ...graph import SignalGraph
from ..conclusion import Conclusion
from ..criterion import STATES
from ..problem import Problem, Values
from ..solver import Solution, Solver
from ..taps import Taps
from .rivals import better
from .steady import with_steady_start

_DECISIVE = 15.0
"""A gain in log-likelihood that one more unknown never makes by chance."""
_SMALL_MEAN = 0.1


def with_offset_checked(solution: Solution, solver: Solver) -> Solution:
    """The solution with a fault if it lacks an offset, or the better one that the search for an offset came upon."""
    if not (widened := with_offsets(solution.conclusion)):
        return solution
    rival = with_steady_start(solver.solve(widened), solver)
    if missed_offset(solution.conclusion, rival):
        solution = better(solution, solver.polished(solution.problem, _bare_values(rival)), margin=0)
    solution.conclusion.faults[:0] = missed_offset(solution.conclusion, rival)
    return solution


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
    widened = problem.with_taps(taps.with_model(model), problem.held & {STATES})
    return widened if len(widened.variables) < conclusion.count else None


def _analog(taps: Taps) -> dict[str, str]:
    """For each tap that can take an offset, the signal that gets it."""
    signals = {x.tap: x.tap if x.kind == "exact" else taps.model[x.tap].inputs[0] for x in taps.sensors}
    return {tap: x for tap, x in signals.items() if x in taps.model.wiring.blocks and x not in taps.model.inputs}


def _bare_values(rival: Solution) -> Values:
    """An estimate of the problem with offsets, under the names of the problem without."""
    return {name.replace("[bare]", ""): value for name, value in rival.values.items()}


def missed_offset(conclusion: Conclusion, rival: Solution) -> list[str]:
    """A fault if the estimate with offsets both fits far better and differs."""
    problem, after = conclusion.problem, _bare_values(rival)
    gain = conclusion.cost - rival.conclusion.cost
    before = conclusion.theta[problem.variables]
    moves = np.abs([after.get(problem.names[slot], x) - x for slot, x in zip(problem.variables, before, strict=True)])
    matters = (moves > 2 * np.sqrt(np.diag(conclusion.covariance))) & (moves > 0.01 * np.abs(before))
    if not gain > _DECISIVE or not (matters[~problem.is_state].any() or gain > conclusion.count / 2):
        return []
    found = " and ".join(f"{after[f'{x}[offset].value']:.4g} at {tap!r}" for tap, x in _analog(problem.taps).items())
    return [
        f"The data has an offset that the model lacks (about {found}), which distorts the estimates. "
        "Add a Constant(Free()) there with a Sum, or subtract the operating point."
    ]

"""The check for an estimate that feedback has biased."""

import math

import networkx as nx
import numpy as np

from ..blocks.errors import BlockidError, listing
from .conclusion import Conclusion
from .descent import Descent
from .problem import Problem
from .uncertainty import inverted, sandwich

_CLEAR, _MATTERS = 4.0, 0.03
"""A shift in standard errors, and relative to the parameter."""


def feedback_bias(conclusion: Conclusion) -> list[str]:
    """A fault if the residual has colour, and simulating the whole loop from its outside inputs changes the estimate.

    A measured controller output carries past noise, which a wrong noise model mistakes for the plant's response.
    The outside inputs carry none, so that the simulated loop gives the right estimate whatever the noise.
    """
    problem, taps = conclusion.problem, conclusion.problem.taps
    if not conclusion.left.coloured or conclusion.faults:
        return []
    downstream = {x for tap in conclusion.left.coloured for x in nx.descendants(taps.model.wiring.network, tap)}
    fed_back = [tap for tap in taps.driving if tap in downstream]
    if not fed_back or not set(taps.model.inputs) <= taps.columns.keys():
        return []
    try:
        closed = Problem(taps.with_loops_simulated(), problem.experiments, problem.dt, problem.loss)
    except BlockidError:
        return []
    values, errors = problem.values(conclusion.theta), np.sqrt(np.diag(conclusion.covariance))
    names = [problem.names[slot] for slot in problem.variables[conclusion.moving & ~problem.is_state & (errors > 0)]]
    active, start = closed.mask(names) | closed.is_state, np.nan_to_num(closed.vector(values), nan=1.0)
    descent = Descent(closed, start, active, damping=1e-5).run(30, 0.05)
    if not math.isfinite(descent.cost[0]):
        return []
    information = inverted(descent.at.hessian[0], active)
    spread = np.sqrt(np.diag(sandwich(closed, descent.best, information.inverse)))
    before, after = start[closed.variables], descent.best[closed.variables]
    shifted = np.abs(after - before) > np.maximum(_CLEAR * spread, _MATTERS * np.abs(after))
    if not (shifted := shifted & closed.mask(names) & ~information.unidentifiable).any():
        return []
    index = int(shifted.argmax())
    return [
        f"Feedback biases this estimate: the noise has a colour that the model lacks, and it returns through "
        f"{listing(fed_back)}. Without that tap, {closed.names[closed.variables[index]]} would be {after[index]:.4g}. "
        "Add an ARMANoise of enough order where the noise enters, or leave the tap out."
    ]

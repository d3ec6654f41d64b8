"""Sentences on what a fit could not tell apart, and whether the structure or the data is to blame."""

from dataclasses import replace

import networkx as nx
import numpy as np

from ..graph.compiler import Array
from .problem import Mask, Problem
from .uncertainty import Information, inverted

_RICH_SAMPLES = 4000


def open_combinations(problem: Problem, theta: Array, active: Mask, information: Information) -> list[str]:
    """One sentence for each group of parameters that moves together without changing the cost."""
    lost = information.unidentifiable & ~problem.is_state
    if not lost.any():
        return []
    structural = _unidentifiable_with_rich_input(problem, theta, active)
    projector = information.open_directions.T @ information.open_directions
    links = nx.from_numpy_array((np.abs(projector) > 1e-7) & np.outer(lost, lost))
    notes = []
    for group in (sorted(group) for group in nx.connected_components(links) if lost[min(group)]):
        names = [problem.names[problem.variables[index]] for index in group]
        if len(names) == 1 and names[0].endswith(".std") and not theta[problem.variables[group[0]]]:
            continue
        finding = _finding(names, group, projector, information, theta[problem.variables])
        if len(names) == 1 and names[0].endswith((".lower", ".upper")):
            notes.append(f"Poor excitation: the signal never passes {names[0]}. Use a larger input.")
        elif structural[group].any():
            notes.append(f"Not identifiable: {finding}, whatever the input. Fix one of them, or tap another signal.")
        else:
            notes.append(f"Poor excitation: with this input, {finding}. Use one with more levels and frequencies.")
    return notes


def _finding(names: list[str], group: list[int], projector: Array, information: Information, values: Array) -> str:
    if len(names) == 1:
        return f"{names[0]} has no effect on the taps"
    if len(names) == 2:
        first, second = projector[group, group[0]] * information.scales[group]
        for sign, word, operator in ((1, "sum", "+"), (-1, "difference", "-")):
            if np.isclose(first, -sign * second, rtol=1e-4, atol=0):
                weights = np.array([1, sign])
                error = np.sqrt(weights @ information.inverse[np.ix_(group, group)] @ weights)
                value = f"{weights @ values[group]:.6g} ± {error:.2g}"
                return f"only the {word} {names[0]} {operator} {names[1]} = {value} is identified"
    return f"{', '.join(names[:-1])} and {names[-1]} cannot be told apart"


def _unidentifiable_with_rich_input(problem: Problem, theta: Array, active: Mask) -> Mask:
    """The same test with inputs that fill their recorded range at all frequencies."""
    random, experiment = np.random.default_rng(0), max(problem.experiments, key=lambda x: x.samples)
    picks = random.integers(experiment.samples, size=_RICH_SAMPLES)
    signals = {tap: values[picks] for tap, values in experiment.signals.items()}
    for tap in problem.taps.feeds.values():
        low, high = signals[tap].min(), signals[tap].max()
        low, high = (low, high) if high > low else (low - (abs(low) or 1.0), high + (abs(low) or 1.0))
        slow = random.random(_RICH_SAMPLES // 50).repeat(50)
        signals[tap] = low + (high - low) * (0.5 * slow + 0.5 * random.random(_RICH_SAMPLES))
    codes = {tap: values[picks] for tap, values in experiment.codes.items()}
    rich = problem.on([replace(experiment, signals=signals, codes=codes, samples=_RICH_SAMPLES)])
    size = len(rich.variables)
    evaluation = rich.evaluate(theta[None, : len(rich.names)])
    result = np.ones(len(active), dtype=bool)
    if np.isfinite(evaluation.cost[0]):
        result[:size] = inverted(evaluation.hessian[0], active[:size]).unidentifiable
    return result

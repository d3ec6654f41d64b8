"""The innovations: how a gradient rule turns a reading and its prediction into an error."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Literal

import numpy as np

from ...blocks.parameters import Value
from ..likelihood import Observation, standard_cell, term

Innovation = Callable[[Observation, Sequence[Value], Value], Value]
"""Of a reading, its sensor's thresholds if it lists any, and the weight that makes a signal a pure number."""
InnovationName = Literal["probability", "conditional mean", "sign", "raw"]

_MOST_SUMMED = 16


def raw(observation: Observation, thresholds: Sequence[Value], weight: Value) -> Value:
    """reading - prediction. It is right for an exact reading, and biased behind a quantizer."""
    return (observation.reading - observation.mean) * weight


def conditional_mean(observation: Observation, thresholds: Sequence[Value], weight: Value) -> Value:
    """E[signal - prediction | reading]"""
    return term(observation).residual * observation.spread * weight


def probability(observation: Observation, thresholds: Sequence[Value], weight: Value) -> Value:
    """The thresholds passed, less the number expected. Without a short list of them, the conditional mean."""
    if not 0 < len(thresholds) <= _MOST_SUMMED:
        return conditional_mean(observation, thresholds, weight)
    above = (standard_cell(replace(observation, cell=(edge, inf), cell_shape="open")) for edge in thresholds)
    return _passed(observation, thresholds) - sum(np.exp(-cell.cost) for cell in above)


def sign(observation: Observation, thresholds: Sequence[Value], weight: Value) -> Value:
    """The thresholds passed, less those that the prediction passes. Without a short list, which side it is on."""
    assert observation.cell is not None
    if not 0 < len(thresholds) <= _MOST_SUMMED:
        lower, upper = observation.cell
        return np.where(observation.mean < lower, 1.0, np.where(observation.mean > upper, -1.0, 0.0))
    return _passed(observation, thresholds) - sum(np.where(x < observation.mean, 1.0, 0.0) for x in thresholds)


def _passed(observation: Observation, thresholds: Sequence[Value]) -> Value:
    assert observation.cell is not None
    return sum(np.where(edge <= observation.cell[0], 1.0, 0.0) for edge in thresholds)


INNOVATIONS: dict[InnovationName, Innovation] = {
    "probability": probability,
    "conditional mean": conditional_mean,
    "sign": sign,
    "raw": raw,
}

"""Whether a record is a single step from a calm start."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph.compiler import Array

_CALM_INPUT, CALM_READING = 0.1, 0.25
"""How much each may move while it counts as level, relative to its whole range."""


def calm_samples(inputs: Sequence[Array], readings: Sequence[Array], allowed: float = CALM_READING) -> int:
    """The samples before the step. It is 0 if an input moves twice, or a reading moves before the step."""
    calm = min((_step_time(x) for x in inputs if len(x) and np.ptp(x)), default=0)
    return calm if all(_range(x[:calm]) <= allowed * _range(x) < math.inf for x in readings) else 0


def _step_time(values: Array) -> int:
    """The sample at which a signal leaves its first level for its last; 0 if it does anything else."""
    near_first, near_last = (np.abs(values - end) <= _CALM_INPUT * np.ptp(values) for end in values[[0, -1]])
    leaves, arrives = int(near_first.argmin()), len(values) - int(near_last[::-1].argmin())
    return leaves if arrives - leaves <= len(values) // 20 else 0


def _range(values: Array) -> float:
    """Infinite where there are only gaps."""
    values = values[~np.isnan(values)]
    return float(np.ptp(values)) if len(values) else math.inf

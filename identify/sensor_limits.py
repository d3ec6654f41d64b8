"""The limits of a saturating sensor, where the model leaves them free and the readings show them."""

from typing import Any

import numpy as np

from ..blocks import Free, Saturation
from .experiments import tapped_records
from .taps import Taps


def limits_read(taps: Taps, data: Any) -> dict[str, float]:
    """The free limits of each tapped saturation whose readings pile up at an extreme.

    Noise then comes before the limit, so the extremes are the limits, and least squares would put them further in.
    """
    limits = {}
    for tap in taps.scored:
        block = taps.model.wiring.blocks.get(tap)
        if isinstance(block, Saturation) and (isinstance(block.lower, Free) or isinstance(block.upper, Free)):
            readings = np.concatenate([record[tap] for record in tapped_records(taps, data)[0]])
            levels, counts = np.unique(readings[np.isfinite(readings)], return_counts=True)
            # On a coarse grid every level repeats, so an extreme has to stand out from its neighbours.
            if len(levels) > 6 and any(ends[0] > 2 * ends[1:4].max() + 1 for ends in (counts, counts[::-1])):
                for name, limit, extreme in (("lower", block.lower, levels[0]), ("upper", block.upper, levels[-1])):
                    if isinstance(limit, Free):
                        limits[f"{tap}.{name}"] = float(np.clip(extreme, *limit.bounds))
    return limits

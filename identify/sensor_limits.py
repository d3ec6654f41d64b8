"""The limits of a saturating sensor, where the model leaves them free and the readings show them."""

from typing import Any

import numpy as np

from ..blocks import Free, Saturation
from ..blocks.errors import listing
from ..blocks.traits import is_known
from .experiments import tapped_records
from .taps import Taps


def with_limits_read(taps: Taps, data: Any) -> tuple[Taps, list[str]]:
    """The taps with the free limits given, for each saturation whose readings pile up at an extreme; and notes.

    Noise then comes before the limit, so the extremes are the limits, and least squares would put them further in.
    """
    limits, notes = {}, []
    for tap in filter(lambda tap: _can_be_read(taps, tap), taps.scored):
        readings = np.concatenate([record[tap] for record in tapped_records(taps, data)[0]])
        levels, counts = np.unique(readings[np.isfinite(readings)], return_counts=True)
        # On a coarse grid every level repeats, so an extreme has to stand out from its neighbours.
        piled = [len(levels) > 6 and ends[0] > 2 * ends[1:4].max() + 1 for ends in (counts, counts[::-1])]
        for end, name in ((0, f"{tap}.lower"), (-1, f"{tap}.upper")) if any(piled) else ():
            if isinstance(limit := taps.model.params.get(name), Free):
                limits[name] = float(np.clip(levels[end], *limit.bounds))
                notes += [] if piled[end] else [f"No readings pile up at {name}, which may lie anywhere further out."]
    if not limits:
        return taps, []
    taken = f"The sensor saturates, so {listing(limits)} were taken from its extreme readings."
    return taps.with_model(taps.model.with_params(limits)), [taken, *notes]


def _can_be_read(taps: Taps, tap: str) -> bool:
    """Whether a tap is a saturation with free limits, and would still have something to estimate without them."""
    blocks = taps.model.wiring.blocks
    if not isinstance(blocks.get(tap), Saturation) or is_known(blocks[tap]):
        return False
    return not all(is_known(blocks[key]) for key in taps.cone(tap) - {tap})

"""Tell an even clock whose times were rounded from one that really jitters or skips."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blocks.errors import BlockidError

Signal = NDArray[np.float64]

MOST_RESAMPLED = 200_000_000
# A sample this fraction of a step early or late changes a signal at the Nyquist frequency by 0.3%.
_NEGLIGIBLE = 1e-3
# Where a step is under two printed units, a rare long step is a lost sample; rounding gives many.
_FEWEST_LONG_STEPS = 8
_LEAST_UNITS_A_STEP = 1.2


def steps_differ(first: float | None, second: float | None) -> bool:
    """Whether two sample times are both stated, and further apart than their rounding explains."""
    return first is not None and second is not None and not math.isclose(first, second, rel_tol=1e-4)


@np.errstate(all="ignore")  # Times near the ends of a double's range overflow, and then fail the tests.
def even_step(time: Signal) -> float | None:
    """The step of a clock that is even up to the rounding of its times, or None."""
    if len(time) < 2 or not np.isfinite(time).all():
        return None
    steps = np.diff(time)
    if steps.min() <= 0 or not np.isfinite(time[-1] - time[0]):
        return None
    elapsed, count = time - time[0], np.arange(len(time))
    step = float(elapsed[-1] / count[-1])
    exact = _resolution(time)
    late = np.abs(elapsed - step * count)
    allowed = exact + _NEGLIGIBLE * step
    if late.max() > allowed:
        unit = _rounding(time)
        # The line runs through the two end times, which are rounded like the rest.
        if (late > allowed + (unit + max(unit[0], unit[-1])) / 2).any() or _skips(steps, step, unit.max()):
            return None
    return _simplest(step, float(late.max() + exact) / count[-1])


def seconds(stamps: Any) -> Signal:
    """Timestamps as seconds since the first of them, or durations as seconds."""
    import pandas as pd

    index = pd.Index(stamps)
    if isinstance(index, pd.DatetimeIndex):
        index = index - (index.dropna()[0] if index.notna().any() else index)
    return np.asarray(index / pd.Timedelta(seconds=1), dtype=np.float64)


@np.errstate(all="ignore")
def place_grid(time: Signal, dt: float) -> tuple[NDArray[np.intp], Signal]:
    """For each point of an even grid, the sample at or before it and the fraction of the way to the next."""
    wrong = np.flatnonzero(~np.isfinite(time) | (np.diff(time, prepend=time[0]) < 0))
    if len(wrong):
        raise BlockidError(
            f"The clock is missing or runs backwards at sample {wrong[0]}. "
            f"Resample the pieces apart, beginning with record[:{wrong[0]}]."
        )
    if 4 * np.count_nonzero(np.diff(time) == 0) > len(time):
        raise BlockidError(
            "The times are too coarse to tell the samples apart. If the samples were taken evenly, "
            "give their spacing with bi.Record(record, dt=...)."
        )
    elapsed = time - time[0]
    slack = 1e-9 * dt + _resolution(time)
    if (points := (elapsed[-1] + slack) / dt) > MOST_RESAMPLED:
        raise BlockidError(f"dt={dt:g} would give more than {MOST_RESAMPLED:,} samples. Choose a longer one.")
    grid = dt * np.arange(int(points) + 1)
    before = np.searchsorted(elapsed, grid + slack, side="right") - 1
    past, width = grid - elapsed[before], np.diff(elapsed, append=np.inf)[before]
    return before, np.where(past > slack, past / width, 0.0)


def _resolution(time: Signal) -> float:
    """The error that double precision alone can put into a difference of these times."""
    return 2 * math.ulp(np.abs(time).max())


def _skips(steps: Signal, step: float, unit: float) -> bool:
    """Whether the times are so coarse that what looks like rounding may be lost samples."""
    if step >= 2 * unit:
        return False
    long_steps = np.count_nonzero(steps > 1.5 * steps.min())
    return bool(step < _LEAST_UNITS_A_STEP * unit or long_steps < _FEWEST_LONG_STEPS)


def _rounding(time: Signal) -> Signal:
    """The last place of each time, if kept to fixed decimals, to fixed digits or in single precision."""
    size = np.abs(time)
    leading = 10.0 ** np.floor(np.log10(np.where(size > 0, size, size[size > 0].min())))
    unit = np.maximum(_last_place(time, np.full_like(time, leading.max())), _last_place(time, leading))
    if size.max() < np.finfo(np.float32).max and (time.astype(np.float32) == time).all():
        return np.asarray(np.maximum(unit, np.spacing(size.astype(np.float32))))
    return np.asarray(unit)


def _last_place(time: Signal, leading: Signal) -> Signal:
    for digits in range(15):
        unit = leading / 10.0**digits
        units = time / unit
        if (np.abs(units - np.rint(units)) <= 1e-6 + 4 * np.spacing(np.abs(units))).all():
            return unit
    return np.zeros_like(time)


def _simplest(step: float, doubt: float) -> float:
    """The shortest decimal period or rate within `doubt` of the step: 0.02, not 0.019999999999."""
    for digits in range(15):
        for candidate in (float(f"{step:.{digits}e}"), 1 / float(f"{1 / step:.{digits}e}")):
            if candidate > 0 and abs(candidate - step) <= doubt:
                return candidate
    return step

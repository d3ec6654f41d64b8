"""Rows of independent work on all cores. Kernels release the GIL, so threads are enough."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from ..graph.compiler import Array

_WORK_WORTH_A_THREAD = 60_000
"""In samples times groups of lanes: about a millisecond."""


@cache
def core_count() -> int:
    """The cores that this process may use. LOKY_MAX_CPU_COUNT lowers it."""
    import joblib

    return int(joblib.cpu_count())


def map_rows(function: Callable[[Array], tuple[Array, ...]], rows: Array, work: int) -> tuple[Array, ...]:
    """function(rows), given the work for one row. Rows are independent, so the split changes no result."""
    threads = min(len(rows), len(rows) * work // _WORK_WORTH_A_THREAD)
    if threads < 2 or core_count() < 2:
        return function(rows)

    def quietly(part: Array) -> tuple[Array, ...]:
        with np.errstate(all="ignore"):
            return function(part)

    first, *others = np.array_split(rows, min(threads, core_count()))
    with ThreadPoolExecutor(len(others)) as pool:
        pending = pool.map(quietly, others)
        parts = [quietly(first), *pending]
    return tuple(np.concatenate(pieces) for pieces in zip(*parts, strict=True))

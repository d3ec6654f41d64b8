"""What Python and the compiled loop share: one record of sizes, settings, counters and addresses."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...graph.compiler import Array, Frame, Kernel
from ...graph.compiler.nest import FRAME_HEAD

LEAST_SQUARES, WINDOW, INTERNAL_ITERATION = range(3)
"""The gain rules."""

CONTEXT = MEAN, SPREAD, READING, LOWER, UPPER = range(5)
"""What a gradient rule keeps of each reading, so as to judge it again with a later estimate."""

COLOUR = RHO, RHO_ENERGY, LAST_READING, CHANGED, FILTER = range(5)
"""What a gradient rule carries for each row: the state of its whitening, and of its filter on changes of reading."""

FUNCTION, MOVING, BASES, WORDS = range(4)
"""The head of a `Call`."""
FIRST_COLUMN = WORDS + len(FRAME_HEAD)

_SIZES = (
    "rule size padded rows fields first_slope block state_size columns capacity history_rows watched_count "
    "fixed fragile length whitening every_term carried_count count observing logging"
)
_ADDRESSES = (
    "step project judge observer vector theta table state spare_state covariance ceiling work curvature power "
    "weight level_slots level_units past verdicts colour sources recent history watched carried before"
)
_SETTINGS = "forgetting smoothing"
COUNTERS = ("age", "startup", "gain", "energy", "least_energy", "steepness", "fading")
"""What a gain rule carries from sample to sample, apart from its arrays."""

PLAN = np.dtype(
    [(name, np.int64) for name in (*_SIZES.split(), *_ADDRESSES.split(), "clock")]
    + [(name, np.float64) for name in (*_SETTINGS.split(), *COUNTERS)]
)


def address(array: Any) -> int:
    return int(array.ctypes.data)


class Call:
    """A kernel tied to one run's arrays, which the loop can call. Its first `moving` columns follow the sample."""

    def __init__(
        self,
        kernel: Kernel,
        parameters: Array,
        state: Array,
        inputs: Sequence[Array] = (),
        outputs: Sequence[Array] = (),
        moving: int = 0,
    ) -> None:
        count = kernel.input_count
        self.kernel, self.bases = kernel, np.zeros(moving, dtype=np.int64)
        self._frame = Frame(kernel, parameters[None], state[None], list(inputs) or [np.zeros(1)] * count, 1)
        self.words = np.array([kernel.address, moving, address(self.bases), *self._frame.words], dtype=np.int64)
        self.words[FIRST_COLUMN + count :][: len(outputs)] = [address(row) for row in outputs]

    def __call__(self) -> None:
        self.kernel.function(address(self.words[WORDS:]))


@cache
def compiled_loop() -> Callable[[int], None]:
    """The loop, which takes the address of a plan and releases the GIL."""
    from .loop.run import compiled

    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(compiled().address)

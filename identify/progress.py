"""A progress bar that appears only when work is long and somebody is watching."""

import sys
import time
from typing import Any, Self

_PATIENCE = 2.0
"""Seconds of silence before the bar appears."""


class Progress:
    def __init__(self, title: str, total: int | None = None, shown: bool = True) -> None:
        self._title, self._total, self._done = title, total, 0
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._due = time.monotonic() + _PATIENCE if shown and watched else None
        self._bar: Any = None

    def update(self, stage: str = "") -> None:
        self._done += 1
        if self._bar is not None:
            self._bar.set_postfix_str(stage, refresh=False)
            self._bar.update()
        elif self._due is not None and time.monotonic() > self._due:
            from tqdm import tqdm

            self._bar = tqdm(desc=self._title, total=self._total, initial=self._done, leave=False, unit=" steps")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

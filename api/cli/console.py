"""How the commands speak: results on standard output, remarks on standard error, and an exit status."""

import argparse
import sys
import textwrap
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NoReturn


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    USAGE = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130


_ADVICE = {
    "Give dt=... to the SignalGraph or the Record": "Give it with --dt",
    "Fit the graph, or use with_params": "Fit the model first, or give lists of values in place of its orders",
}
"""What the library says to a programmer, and the same for the command line."""


def tell(message: str) -> None:
    for theirs, ours in _ADVICE.items():
        message = message.replace(theirs, ours)
    print(f"blockid: {message}", file=sys.stderr)


def paragraph(title: str, names: Iterable[str]) -> str:
    """A titled list for the foot of a help page."""
    return f"{title}:\n" + textwrap.fill(", ".join(names), 78, initial_indent="  ", subsequent_indent="  ")


class Parser(argparse.ArgumentParser):
    """Keeps the lines of its examples, and reports a mistake in one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        tell(f"{message}. See '{self.prog} --help'.")
        sys.exit(Exit.USAGE)

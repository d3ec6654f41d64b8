"""The `blockid` command. Each subcommand is a module with a `configure` and a `run`."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from ..blocks.errors import BlockidError
from . import demo, draw, fit, simulate
from .console import Exit, Parser, tell

__all__ = ["main"]

_COMMANDS = {"demo": demo, "fit": fit, "simulate": simulate, "draw": draw}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A column's name may not exist in the console's code page.
    try:
        status = _run(arguments)
        sys.stdout.flush()
        return status
    except BlockidError as error:
        tell(str(error))
    except MemoryError:
        tell("There is not enough memory. Use fewer samples, or a smaller model.")
    except BrokenPipeError:  # The reader has left, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        tell("Interrupted.")
        return Exit.INTERRUPTED
    return Exit.ERROR


def _run(arguments: Sequence[str] | None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return Exit.OK
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: tell(str(message))
        return int(_COMMANDS[options.command].run(options))


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="blockid",
        description="Block-diagram simulation and system identification.",
        epilog="Start with 'blockid demo', or 'blockid fit DATA'. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"blockid {version('blockid')}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser

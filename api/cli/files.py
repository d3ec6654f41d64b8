"""The files that a command reads and writes."""

import argparse
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..blocks.errors import BlockidError
from ..graph import Record, read
from ..graph.clock import Signal
from ..graph.selection import match_column

_READ_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "dt": ("--dt", {"type": float, "metavar": "SECONDS", "help": "the sample time, where there is no clock"}),
    "time": ("--time", {"metavar": "COLUMN", "help": "the column that holds the time"}),
    "time_unit": ("--time-unit", {"metavar": "UNIT", "help": "its unit, such as ms"}),
    "time_format": ("--time-format", {"metavar": "FORMAT", "help": "its format, such as '%%d/%%m/%%Y %%H:%%M'"}),
    "names": ("--names", {"nargs": "+", "metavar": "NAME", "help": "a name for every column"}),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "a worksheet's name, or its position from 0"}),
    "skip": ("--skip-lines", {"type": int, "metavar": "N", "help": "lines to pass over first"}),
    "rows": ("--rows", {"type": int, "metavar": "N", "help": "the most rows to read"}),
    "missing": ("--missing", {"nargs": "+", "default": (), "metavar": "MARK", "help": "further marks of a gap"}),
    "separator": ("--separator", {"metavar": "CHARACTER", "help": "what stands between columns"}),
    "decimal": ("--decimal", {"metavar": "MARK", "help": "'.' or ','"}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "the text's encoding, such as cp1251"}),
}
_FLAGS = {name: flag for name, (flag, _) in _READ_OPTIONS.items()} | {"columns": "--taps"}
_NUMBER = re.compile(r"[+-]?\d+\.?\d*([eE][+-]?\d+)?")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_KEYWORD = re.compile(rf"(?<!\w)(?:{_QUOTED})|\b({'|'.join(_FLAGS)})=(False|\[(?:{_QUOTED})\]|{_QUOTED}|-?\d+)?")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    clock = parser.add_argument_group("choosing samples")
    clock.add_argument("--span", type=_span, metavar="A:B", help="use rows A to B of each file, counted from 0")
    clock.add_argument("--resample", type=float, metavar="SECONDS", help="put the data on an even clock")
    clock.add_argument("--hold", nargs="+", default=(), metavar="TAP", help="resample these as steps, not ramps")
    group = parser.add_argument_group("reading data", "The layout and the clock are found from the file.")
    for name, (flag, settings) in _READ_OPTIONS.items():
        group.add_argument(flag, dest=f"read_{name}", **settings)
    group.add_argument("--no-time", dest="read_time", action="store_const", const=False, help="ignore the file's clock")


def _span(text: str) -> slice:
    if not (match := re.fullmatch(r"(\d*):(\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range of rows, such as 100:5000 or 100:")
    return slice(*(int(end) if end else None for end in match.groups()))


def read_file(path: str, options: argparse.Namespace, columns: Iterable[str] | None = None) -> Record:
    """These columns, or all, as the file has them."""
    given = {name: getattr(options, f"read_{name}") for name in _READ_OPTIONS}
    if given["sheet"] and given["sheet"].isdecimal():
        given["sheet"] = int(given["sheet"])
    given["missing"] = [float(x) if _NUMBER.fullmatch(x) else x for x in given["missing"]]
    if given["separator"] == r"\t":  # A tab is hard to type at a prompt.
        given["separator"] = "\t"
    try:
        return read(path, columns=None if columns is None else list(dict.fromkeys(columns)), **given)
    except BlockidError as error:
        raise type(error)(_KEYWORD.sub(_as_flag, str(error)).replace("help(bi.read)", "--help")) from None


def _as_flag(match: re.Match[str]) -> str:
    """The reader's advice names its keywords. Quoted text is the user's own, and stays."""
    name, value = match.groups()
    if name is None:
        return match[0]
    return "--no-time" if value == "False" else f"{_FLAGS[name]} {(value or '').strip('[]')}".strip()


def read_taps(path: str, taps: Mapping[str, str], options: argparse.Namespace, span: slice | None) -> Record:
    """The tapped columns of a file, on an even clock."""
    record = read_file(path, options, taps.values())
    if span is not None:
        if not record[span].samples:
            raise BlockidError(f"--span leaves none of the {record.samples} rows of {path!r}. Move or widen it.")
        record = record[span]
    if record.uneven:
        _check_clock(path, record.time, options.resample is not None, span.start or 0 if span else 0)
    if options.resample is None:
        if options.hold:
            raise BlockidError("--hold says how to resample. Give --resample too, or leave it out.")
        return record
    if not record.timed:
        raise BlockidError(f"{path!r} has no clock to resample. Name it with --time, or give --dt.")
    return record.resample(options.resample, hold=[match_column(taps.get(x, x), list(record)) for x in options.hold])


def _check_clock(path: str, time: Signal, resampling: bool, first: int) -> None:
    """An uneven clock is used only when resampled, and only if it can be."""
    steps, otherwise = np.diff(time), "or take the rows as evenly spaced with --no-time and --dt."
    for fault, where in (("is missing", ~np.isfinite(time)), ("runs backwards", np.append(False, steps < 0))):
        if where.any():
            raise BlockidError(
                f"The clock of {path!r} {fault} in data row {first + where.argmax() + 1}. "
                f"Mend the row, use a part of the file with --span, {otherwise}"
            )
    if not np.median(steps):
        raise BlockidError(f"The times in {path!r} are too coarse to tell its rows apart. Log finer ones, {otherwise}")
    if not resampling:
        raise BlockidError(
            f"The clock of {path!r} is uneven, with steps from {steps.min():g} to {steps.max():g} s. "
            f"Put it on an even one with --resample {np.median(steps):.3g}, {otherwise}"
        )


def check_outputs(outputs: Sequence[tuple[Path | None, Collection[str]]], inputs: Iterable[str]) -> None:
    """Before any work is done, refuse a file that is also an input, or that could not be written.

    Each output comes with the suffixes that it may have.
    """
    sources = [Path(os.path.expanduser(x)) for x in inputs]
    for path, suffixes in outputs:
        if path is None:
            continue
        if any(os.path.exists(path) and os.path.exists(x) and path.samefile(x) for x in sources):
            raise BlockidError(f"{str(path)!r} is an input of this command, and would be lost. Choose another name.")
        if path.suffix.lower() not in suffixes:
            raise BlockidError(f"Cannot write {str(path)!r}: its name should end in {', '.join(suffixes)}.")
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            cause = "it is a folder" if os.path.isdir(path) else f"there is no folder {str(path.parent)!r}"
            raise BlockidError(f"Cannot write {str(path)!r}: {cause}. Choose another name.")


def diagram_suffixes() -> Collection[str]:
    from ..graph.diagram import SUFFIXES

    return SUFFIXES

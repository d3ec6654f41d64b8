"""Write a record as CSV."""

import csv
import io
from os import PathLike

import numpy as np

from ..blocks.errors import BlockidError
from .clock import even_step
from .files import checked_suffix, write_atomically
from .record import OWN_PREFIX, Record

# A spreadsheet would run a name that begins like a formula. An apostrophe, dropped on reading, stops it.
_NEEDS_APOSTROPHE = ("=", "+", "-", "@", "\t", "\r", "'", OWN_PREFIX)


def write_csv(record: Record, path: str | PathLike[str]) -> None:
    """A column each for the clock, the signals and the constants, whose values stand in the first row."""
    checked_suffix(path, [".csv"], "a record")
    if not (record and record.samples):
        raise BlockidError(f"The record is empty, so there is nothing to save in {str(path)!r}.")
    single = {f"{OWN_PREFIX}constants.{name}": value for name, value in record.constants.items()}
    if record.dt is not None and record.dt != even_step(record.time):
        single[OWN_PREFIX + "dt"] = record.dt
    names = ["'" + name if not name or name.startswith(_NEEDS_APOSTROPHE) else name for name in record]
    text = io.StringIO()
    header = [OWN_PREFIX + ("time" if record.timed else "sample"), *names, *single]
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(header)
    ending = "".join(f",{float(value)!r}" for value in single.values())
    for row in np.column_stack([record.time, *record.values()]):
        text.write(",".join(map(repr, row.tolist())) + ending + "\n")
        ending = "," * len(single)
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    write_atomically(path, text.getvalue().encode("utf-8" if "".join(header).isascii() else "utf-8-sig"))

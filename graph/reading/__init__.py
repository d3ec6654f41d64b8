"""Read measured data from the files in which instruments and people save it."""

import os
from collections.abc import Sequence
from typing import Literal

from ..record import Record

__all__ = ["read"]


def read(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    time: str | Literal[False] | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    dt: float | None = None,
    sheet: str | int | None = None,
    skip: int | None = None,
    rows: int | None = None,
    missing: Sequence[str | float] = (),
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Record:
    """The signals in a CSV, TSV, space-aligned, LabVIEW .lvm, xlsx, .mat, .npz or .npy file.

    The layout and the clock are found from the file. Failing that, the error names the option to give.

    Args:
        columns: The only columns or variables to keep.
        names: A name for every column, in place of the header or of column1, column2 and so on.
        time: The column that holds the time, or False to use none.
        time_unit: That column's unit, such as "ms". The record's clock is always in seconds.
        time_format: Its `strptime` format, such as "%d/%m/%Y %H:%M:%S".
        dt: The sample time in seconds, for a file with no clock.
        sheet: A worksheet's name, or the position from 0 of a worksheet or LabVIEW segment.
        skip: The number of lines to pass over before looking for the table.
        rows: The most data rows to read.
        missing: Words or numbers that stand for a gap, such as "OVLD" or -9999.
        separator: The character between columns; " " means any run of spaces and tabs.
        decimal: "." or ",".
        encoding: The text's encoding, if it is neither Unicode nor Western Windows.
    """
    given = dict(locals())
    from .formats import read_file  # Its many patterns would slow down `import blockid`.

    return read_file(**given)

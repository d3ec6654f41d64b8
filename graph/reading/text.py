"""Delimited text: CSV, TSV and tables aligned with spaces."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError
from ..record import OWN_PREFIX
from .cells import GAPS, Kind, kind_of, proven_mark
from .contents import Contents
from .layout import Layout, Row, find_layout, is_value
from .options import MOST_VALUES, Mark, Options, check_size
from .splitting import COMMENT, split, split_head
from .table import Column, table_contents

# A table of numbers has too few letters to tell one code page from another, so only the usual ones compete.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def decode(raw: bytes, options: Options) -> str:
    """The file's text, with plain line ends."""
    plain = not options.encoding and raw.isascii() and b"\0" not in raw  # UTF-16 can be ASCII between NULs.
    text = (raw.decode() if plain else _decoded(raw, options)).rstrip("\0\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # The parser would take a NUL for the end of its cell, and so cut a damaged number short.
    return text.replace("\0", "\ufffd")


def _decoded(raw: bytes, options: Options) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(raw, cp_isolation=[options.encoding] if options.encoding else _ENCODINGS, threshold=9).best()
    if found is None:
        raise BlockidError(
            f"It is not text in {options.encoding or 'Unicode or the Western Windows encoding'}. "
            "Name its encoding, as in encoding='cp1251', or save it as CSV, xlsx, .mat or .npz."
        )
    return str(found)


def read_text(text: str, options: Options) -> Contents:
    """The table in this text."""
    text = _below(text, options.skip or 0)
    separator = options.separator
    if declared := re.match(r'"?sep=(.)"?.*\n', text):
        separator, text = separator or declared[1], text[declared.end() :]
    if text.startswith(OWN_PREFIX, 1) and '","' in text[:20]:
        return _read_saved(text, options)
    separator, rows = split_head(text, separator, options)
    layout = find_layout(rows, options)
    rows = rows[layout.start :]
    body = _below(text, layout.start)
    columns = _parse(body, separator, rows, len(layout.names), options)
    _check_rows(body, separator, columns, layout, options)
    return table_contents(columns, layout, separator, options)


def _read_saved(text: str, options: Options) -> Contents:
    """A file from `Record.save`, whose first row is the header whatever the names look like."""
    reader = csv.reader(io.StringIO(text))
    names = next(reader)
    body, layout = _below(text, reader.line_num), Layout(1, names)
    columns = _parse(body, ",", [], len(names), options)
    _check_rows(body, ",", columns, layout, options)
    return table_contents(columns, layout, ",", options)


def _below(text: str, lines: int) -> str:
    return "".join(text.split("\n", min(lines, len(text)))[lines:]) if lines else text


def _trusted_mark(body: str, separator: str, rows: Sequence[Row], options: Options) -> Mark | None:
    """The decimal mark, if no cell can mean anything else, so that the fast parser may convert numbers."""
    mark = options.decimal or proven_mark(chain(*rows))
    commas = "," in body and (separator != "," or '"' in body)
    if not commas and mark != "," and (mark or separator != ";" or "." not in body):
        return "."
    return "," if mark == "," and separator != "," and "." not in body else None


def _parse(body: str, separator: str, rows: Sequence[Row], named: int, options: Options) -> list[Column]:
    """Every column of the body, less its comments and blank rows."""
    width = max([named, *map(len, rows)])
    if width * len(body) > MOST_VALUES:  # Counting the lines takes a tenth as long as parsing them.
        check_size(width * min(body.count("\n") + 1, options.rows or len(body)), MOST_VALUES, "cells")
    mark = _trusted_mark(body, separator, rows, options)
    if any(sign in body for sign in "#%/`"):
        body = re.sub(rf"\n{COMMENT}.*", "", body)
    # A spreadsheet saves a gap in a lone column as an empty line. Double spacing has one after every row.
    if width == 1 and "\n\n" in body and re.search(r".\n.", body):
        body = re.sub(r"\n(?=\n)", "\nNaN", body.strip("\n"))
    columns = _columns(body, separator, width, mark, options)
    if all(np.isnan(column).any() if isinstance(column, np.ndarray) else "" in column for column in columns):
        # A blank row is no sample, but a row of NaN is one, and the parser makes them look alike.
        dense = re.sub(rf'\n(?:[ \t{re.escape(separator)}]|"")*(?=\n|\Z)', "", body)
        if len(dense) < len(body.rstrip("\n")):
            return _columns(dense, separator, width, mark, options)
    return columns


def _columns(body: str, separator: str, width: int, mark: Mark | None, options: Options) -> list[Column]:
    import pandas as pd

    exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    settings: dict[str, Any] = {} if exact else {"float_precision": "round_trip"}
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(body.encode(errors="replace")),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                index_col=False,
                nrows=options.rows,
                skipinitialspace=True,
                decimal=mark or ".",
                dtype=None if mark else object,
                keep_default_na=False,
                na_values=[*GAPS, "nan", *options.missing],
                low_memory=False,  # In chunks it is faster, but pandas 2 then misses a long row that opens a chunk.
                **settings,
            )
    except pd.errors.ParserWarning:
        raise BlockidError("Its first data row has more cells than its header. Mend the row.") from None
    except (pd.errors.ParserError, OverflowError) as error:
        if long := re.search(r"line (\d+), saw (\d+)", str(error)):
            raise _ragged(int(long[1]), int(long[2]), width) from None
        raise BlockidError("A quotation mark is never closed, or a number never ends. Mend the file.") from None
    return [
        column.to_numpy(np.float64)
        if column.dtype.kind in "fiub"
        else [str(cell).strip() for cell in column.to_numpy(object, na_value="")]
        for _, column in frame.items()
    ]


def _check_rows(body: str, separator: str, columns: list[Column], layout: Layout, options: Options) -> None:
    """Refuse rows whose cells may have slipped into the wrong column or swallowed other rows."""
    filled = [np.count_nonzero(~np.isnan(c)) if isinstance(c, np.ndarray) else _numbers_in(c) for c in columns]
    if layout.names and not options.names and any(filled[len(layout.names) :]):
        raise BlockidError(
            f"Its header names {len(layout.names)} columns, but some rows have more numbers than that. "
            "Decimal commas need another separator between columns; otherwise name every column with names=."
        )
    for column in columns if '"' in body else ():
        for row, cell in enumerate(column if isinstance(column, list) else (), start=1):
            if "\n" in cell and any(map(is_value, split(cell.split("\n")[1], separator))):
                raise BlockidError(f"A quotation mark in data row {row} takes in the rows below. Remove it.")
    length = len(columns[0])
    # A named column with few entries, such as an event mark, may simply be absent from the other rows.
    least = length / 2 if layout.names else 0
    width = max((at + 1 for at, count in enumerate(filled) if count > least), default=0)
    if width and filled[width - 1] < length:
        widths = list(islice(_widths(body, separator), length))
        short = [row for row, cells in enumerate(widths) if cells < width]
        # A column may end before the others, but not for one row alone: that row was cut off.
        if short and (len(short) < len(widths) - short[0] or len(short) == 1):
            raise _ragged(short[0] + 1, widths[short[0]], width)


def _numbers_in(cells: list[str]) -> int:
    """The count of filled cells, in a column that begins with a number."""
    filled = [cell for cell in cells if cell]
    return len(filled) if filled and kind_of(filled[0]) is Kind.NUMBER else 0


def _widths(body: str, separator: str) -> Iterator[int]:
    """The number of cells in each row that has a value."""
    lines = (line for line in io.StringIO(body) if not re.match(COMMENT, line))
    rows = map(str.split, lines) if separator == " " else csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (len(row) for row in rows if any(is_value(cell.strip(' "')) for cell in row))


def _ragged(row: int, cells: int, width: int) -> BlockidError:
    return BlockidError(
        f"Data row {row} has {cells} cells where others have {width}, so its numbers may be in the wrong "
        f"columns or cut short. Mend the row, or read the part above it with rows={max(row - 1, 1)}."
    )

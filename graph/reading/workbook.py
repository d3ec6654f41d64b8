"""Excel workbooks."""

import io
import warnings
from datetime import timedelta
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError, listing
from ..selection import match_column
from .contents import Contents
from .layout import HEAD_ROWS, find_layout, is_value
from .options import MOST_COLUMNS, Options, check_size
from .table import Column, table_contents

_MOST_CELLS = 30_000_000
_MOST_ROWS = 2**20
_ROWS_JUDGED = 200


def read_workbook(raw: bytes, options: Options) -> Contents:
    """The one sheet that holds a table of numbers, or the one asked for. Formulas give their saved values."""
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions, never values.
        book = load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
        rows = _rows(_chosen({sheet.title: sheet for sheet in book.worksheets}, options), options, _MOST_ROWS)
    layout = find_layout(_as_text(rows[:HEAD_ROWS]), options)
    body = [row for row in rows[layout.start :] if any(map(_text, row))][: options.rows]
    check_size(len(body) * max(map(len, body)), _MOST_CELLS, "cells")
    return table_contents([_column(cells, options) for cells in zip_longest(*body)], layout, "", options)


def _chosen(sheets: dict[str, Any], options: Options) -> Any:
    names = list(sheets)
    if isinstance(options.sheet, int) and 0 <= options.sheet < len(names):
        return sheets[names[options.sheet]]
    if options.sheet is not None:
        return sheets[match_column(str(options.sheet), names, "sheet")]
    if len(names) > 1:
        heads = {name: _as_text(_rows(sheets[name], options, _ROWS_JUDGED)) for name in names}
        lengths = {name: sum(any(map(is_value, row)) for row in rows) for name, rows in heads.items()}
        # A sheet of notes has a number or two; a table has them row after row.
        names = [name for name in names if 4 * lengths[name] > min(max(lengths.values()), 20)] or names
    if len(names) > 1:
        raise BlockidError(f"Any of its sheets {listing(names)} may be the one. Pick it with sheet={names[0]!r}.")
    return sheets[names[0]]


def _rows(sheet: Any, options: Options, most: int) -> list[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Many programs state the extent of a sheet wrongly.
    rows, cells = [], 0
    for row in islice(islice(sheet.values, min(options.skip or 0, _MOST_ROWS), None), most):
        cells += len(row)
        check_size(cells, _MOST_CELLS, "cells or more")
        check_size(len(row), MOST_COLUMNS, "columns")
        rows.append(row)
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.seconds, 60)
        return f"{cell.days} days {minutes // 60}:{minutes % 60:02}:{seconds:02}.{cell.microseconds:06}"
    return "" if cell is None else str(cell).strip()


def _as_text(rows: list[tuple[Any, ...]]) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in rows]


def _column(cells: tuple[Any, ...], options: Options) -> Column:
    if options.missing:
        cells = tuple(None if cell in options.missing else cell for cell in cells)
    if all(cell is None or isinstance(cell, int | float) for cell in cells):
        return np.array(cells, dtype=np.float64)
    # A true number goes in exponent form, so that 1.234 cannot be taken for a number of thousands.
    return [f"{cell:.17e}" if isinstance(cell, float) else _text(cell) for cell in cells]

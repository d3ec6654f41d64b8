"""Turn the columns of a table, from text or a worksheet, into numbers."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import TypeAlias

import numpy as np

from ...blocks.errors import BlockidError
from ..clock import Signal
from ..record import OWN_PREFIX
from .cells import Kind, kind_of, proven_mark, to_numbers, without_unit
from .contents import Contents, final_names, requested
from .layout import Layout, Row, is_footer
from .options import Options
from .stamps import elapsed, is_date
from .timing import may_give_time

# Numbers where the parser could be trusted with the column, and otherwise each cell's text.
Column: TypeAlias = Signal | list[str]

_CELLS_JUDGED = 200
_FOOTER_ROWS = 10
_SWITCH = {"on": 1.0, "off": 0.0, "": np.nan}


def table_contents(columns: list[Column], layout: Layout, separator: str, options: Options) -> Contents:
    """The named columns of numbers. Columns of words and empty columns are left out."""
    columns = _without_footer(columns)
    own = any(name.startswith(OWN_PREFIX) for name in layout.names[:1])
    places = [at for at, column in enumerate(columns) if _cell(layout.names, at) or not _is_empty(column)]
    if options.names is not None and len(options.names) != len(places):
        places = [at for at in places if not _is_empty(columns[at])]
    names = final_names([_cell(layout.names, at) for at in places], options)
    contents = Contents(constants=layout.constants, nameless=not (layout.names or options.names))
    contents.units = {name: _cell(layout.units, at) for name, at in zip(names, places, strict=True)}
    table = {name: columns[at] for name, at in zip(names, places, strict=True)}
    _convert(table, contents, separator, options)
    for name, values in list(contents.columns.items()):
        if own and not name.startswith(OWN_PREFIX):
            continue
        if len(values) > 1 and np.isnan(values[1:]).all() and (len(contents.columns) > 1 or own):
            del contents.columns[name]
            if not np.isnan(values[0]):
                contents.constants[name] = float(values[0])
    return contents


def _convert(table: dict[str, Column], contents: Contents, separator: str, options: Options) -> None:
    wanted = requested(list(table), options)
    texts = {name: column for name, column in table.items() if isinstance(column, list)}
    kinds = {name: _kind(cells) for name, cells in texts.items()}
    usual = proven_mark(chain.from_iterable(texts[name] for name in texts if kinds[name] is Kind.NUMBER))
    stamps = {}
    for name, column in table.items():
        timed = may_give_time(name, contents.units[name], options)
        if not isinstance(column, list):
            contents.columns[name] = column
        elif kinds[name] is Kind.STAMP or (options.time_format and timed and kinds[name] is Kind.TEXT):
            stamps[name] = column
        elif name in wanted and any(column) and all(cell.lower() in _SWITCH for cell in column):
            contents.columns[name] = np.array([_SWITCH[cell.lower()] for cell in column])
        elif name in wanted or timed:
            cells, unit = without_unit(column)
            insisted = options.columns is not None and name in wanted
            if insisted or (_kind(cells) if unit else kinds[name]) is not Kind.TEXT:
                contents.columns[name] = to_numbers(cells, name, usual, separator, options)
                contents.units[name] = unit or contents.units[name]
    if options.time is not False:
        for name, cells in _with_dates_joined(stamps).items():
            if options.time is None or may_give_time(name, "", options):
                contents.columns[name] = elapsed(cells, name, options.time_format)
                contents.stamped.append(name)
    contents.columns = {name: contents.columns[name] for name in table if name in contents.columns}


def _with_dates_joined(stamps: dict[str, list[str]]) -> dict[str, list[str]]:
    """The timestamp columns, with a column of dates folded into the column of times beside it."""
    stamps = {
        name: [cell if len(cell) > 7 or ":" in cell or kind_of(cell) is not Kind.GAP else "" for cell in cells]
        for name, cells in stamps.items()
    }
    for pair in pairwise(list(stamps)):
        for dates, times in (pair, pair[::-1]):
            if dates in stamps and times in stamps and is_date(stamps[dates][0]):
                joined = [
                    f"{day} {time}" if time else "" for day, time in zip(stamps[dates], stamps[times], strict=True)
                ]
                if kind_of(joined[0]) is Kind.STAMP:
                    stamps[times] = joined
                    del stamps[dates]
    return stamps


def _kind(cells: Sequence[str]) -> Kind:
    """What most of a column's cells are."""
    filled = [cell for cell in cells if cell]
    counts = Counter(map(kind_of, filled[:: len(filled) // _CELLS_JUDGED + 1]))
    return max((Kind.NUMBER, Kind.STAMP, Kind.TEXT), key=counts.__getitem__)


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _is_empty(column: Column) -> bool:
    return not any(column) if isinstance(column, list) else bool(np.isnan(column).all())


def _without_footer(columns: list[Column]) -> list[Column]:
    def row(at: int) -> list[str]:
        return [cell if isinstance(cell, str) else "" if np.isnan(cell) else "0" for cell in (c[at] for c in columns)]

    length = end = len(columns[0]) if columns else 0
    if not length:
        raise BlockidError("It has no rows of numbers. Check skip= and rows=, if you gave them.")
    while end > max(length - _FOOTER_ROWS, 1) and any(row(end - 1)) and is_footer(row(end - 1), row(0)):
        end -= 1
    return columns if end == length else [column[:end] for column in columns]

"""Find the table among a file's first rows: where the data starts, and which rows give names and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from ...blocks.errors import BlockidError
from .cells import Kind, kind_of, number
from .options import MOST_COLUMNS, Options, check_size
from .units import is_unit

Row = Sequence[str]

HEAD_ROWS = 1000
_ROWS_JUDGED = 40
_HEADER_ROWS = 3
_PLAINLY_NAMES = {"t", "time", "u", "x", "y"}  # So that "t, V, A" is a header, not units.
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average|avg|min|max|std(ev)?):?")
_SETTING = re.compile(r"([^\W\d][^:=\t]*?)\s*[:=\t]\s*([-+]?\d[\d.,eE+-]*)\s*([^\d\s]*)")


@dataclass
class Layout:
    """`start` counts the rows above the data. `names` is empty where the table has no header."""

    start: int
    names: Row = ()
    units: Row = ()
    constants: dict[str, float] = field(default_factory=dict)


def is_value(cell: str) -> bool:
    return kind_of(cell) in (Kind.NUMBER, Kind.STAMP)


def typical(rows: Sequence[Row]) -> list[Row]:
    """The last few rows that hold values, which are past any preamble."""
    found: list[Row] = []
    for at in reversed(range(len(rows))):
        if any(map(is_value, rows[at])):
            found.append(rows[at])
        elif len(found) > 1 and at < _ROWS_JUDGED:
            break  # The header of a short table.
        if len(found) == _ROWS_JUDGED or (len(found) > 3 and len(rows[at]) > _ROWS_JUDGED**2):
            break
    return found


def is_footer(row: Row, above: Row) -> bool:
    """Whether a last row is a closing remark or a line of totals, not a sample."""
    for cell, usual in zip(row, above, strict=True):
        # In a column of words, 'max' may well be a mode of the rig.
        if _SUMMARY.fullmatch(cell) and (is_value(usual) or ("total" in cell.lower() and cell != usual)):
            return True
    filled = [cell for cell in row if cell]
    remark = all(kind_of(cell) is Kind.TEXT and not re.search(r"\d", cell) for cell in filled)
    return remark and len(filled) < max(sum(map(bool, above)), 1)


def find_layout(rows: Sequence[Row], options: Options) -> Layout:
    """The layout of a table, from its first rows."""
    check_size(max(map(len, rows), default=0), MOST_COLUMNS, "columns")
    kinds = _column_kinds(typical(rows))
    start = next((at for at, row in enumerate(rows) if _is_sample(row, kinds)), None)
    if start is None:
        raise BlockidError(
            f"There is no table of numbers in its first {HEAD_ROWS:,} rows. If the data starts later, "
            "pass over the lines above it with skip=; if the columns run together, give separator=."
        )
    if options.skip is None and _numbers_its_columns(rows, start):
        raise BlockidError(
            "Its first row, 0, 1, 2 and so on, may be column numbers or a sample. "
            "Leave it out with skip=1, or keep it with skip=0."
        )
    for at in reversed(range(start)):
        if _is_spoilt_sample(rows, at, kinds):
            start = at
        elif any(rows[at]):
            break
    return _with_header(rows[:start], kinds)


def _column_kinds(rows: Sequence[Row]) -> dict[int, Kind]:
    """The columns that mostly hold numbers or timestamps, by position."""
    kinds = {}
    for place, cells in enumerate(zip_longest(*rows, fillvalue="")):
        counts = Counter(map(kind_of, cells))
        kind = max((Kind.NUMBER, Kind.STAMP), key=counts.__getitem__)
        if counts[kind] >= max(counts[Kind.TEXT], 1) and (2 * counts[kind] >= len(rows) or len(rows) > 9):
            kinds[place] = kind
    return kinds


def _under(row: Row, kinds: dict[int, Kind]) -> list[str]:
    return [row[place] if place < len(row) else "" for place in kinds]


def _is_sample(row: Row, kinds: dict[int, Kind]) -> bool:
    found = [kind_of(cell) for cell in _under(row, kinds)]
    if any(kind not in (usual, Kind.GAP) for kind, usual in zip(found, kinds.values(), strict=True)):
        return False
    # A lone number above a wider table is a count or a setting, unless separators mark out the other cells.
    filled = len(found) - found.count(Kind.GAP)
    return filled > 0 and (2 * filled > len(found) or len(row) > max(kinds))


def _numbers_its_columns(rows: Sequence[Row], start: int) -> bool:
    first = list(rows[0])
    counts = start == 0 and len(first) > 2 and first == [str(place) for place in range(len(first))]
    return counts and len(rows) > 1 and not any(cell.lstrip("-").isdigit() for cell in rows[1])


def _is_units(row: Row) -> bool:
    filled = [cell for cell in row if cell and cell != "1"]
    named = any(cell.lower() in _PLAINLY_NAMES for cell in filled)
    return not named and 2 * sum(map(is_unit, filled)) >= max(len(filled), 1)


def _is_header(row: Row, kinds: dict[int, Kind]) -> bool:
    """Whether the row has a cell over every column of values, but for an index or a quarter of them."""
    blank = [place for place, cell in zip(kinds, _under(row, kinds), strict=True) if not cell]
    return len(blank) < len(kinds) and ((blank == [0] and len(row) > 1) or 4 * len(blank) <= len(kinds))


def _is_spoilt_sample(rows: Sequence[Row], at: int, kinds: dict[int, Kind]) -> bool:
    """Whether a row just above the clean ones is data too, and so must not be taken for a header."""
    cells = _under(rows[at], kinds)
    words = [cell for cell in cells if kind_of(cell) is Kind.TEXT]
    above = next((row for row in reversed(rows[:at]) if any(row)), ())
    named_above = _is_header(above, kinds) and not any(map(is_value, _under(above, kinds)))
    valued = any(map(is_value, cells))
    if not words and valued:
        return named_above
    if not words:  # NaN marks a lost sample, but a row of dashes gives the units.
        return any(len(cell) > 1 for cell in cells) and (named_above or len(rows[at]) > max(kinds))
    if not valued:
        return all(re.match(r"[-+]?\d*[.,]\d", word) for word in words)
    numbers = [cell for cell in cells if is_value(cell)]
    dimensionless = _is_units(words) and set(numbers) == {"1"}
    channels = len(numbers) > 1 and numbers == [str(place + 1) for place in range(len(numbers))]
    if dimensionless or channels or _is_setting(rows[at]) or not all(cells):
        return False
    return named_above or any(re.search(r"\d[.,]\d", cell) for cell in cells)


def _is_setting(row: Row) -> bool:
    """Whether the row reads like 'dt:, 0.01' or 'dt = 0.01'."""
    return row[0].endswith((":", "=")) or "=" in row[:3] or bool(re.search(r"[^\d ] ?[:=] *[-+]?\d", row[0]))


def _with_header(rows: Sequence[Row], kinds: dict[int, Kind]) -> Layout:
    """Of the rows just above the data, the names are the lowest that are distinct and are not units."""
    start, above = len(rows), [row for row in rows if any(row)]
    # Over a lone column a title is as wide as a header, and only spaces or a blank row give it away.
    titled = len(kinds) == 1 and start > 1 and not re.fullmatch(r"\S+", "".join(rows[-2]))
    depth = 1 if titled else _HEADER_ROWS
    near = range(len(above))[::-1][:depth]
    headers = [at for at in near if _is_header(above[at], kinds) and not _is_setting(above[at])]
    last = [cell for cell in _under(above[-1], kinds) if cell] if above else []
    if not headers and len(last) > 1 and not any(map(is_value, last)):
        headers = [len(above) - 1]  # It leaves many columns unnamed, but the names that it has count.
    if not headers:
        return Layout(start, constants=_settings(above))

    def suits(at: int) -> tuple[bool, bool, bool]:
        cells = _under(above[at], kinds)
        # A lone digit may name a channel, where a longer number is the value of a setting.
        setting = any(len(cell) > 1 and is_value(cell) for cell in _under(above[at - 1], kinds))
        units = at - 1 in headers and _is_units(cells) and not setting
        return not units, all(cells) or not above[at][0], len(set(cells)) == len(cells)

    at = max(headers, key=suits)
    names, below = above[at], above[at + 1 :]
    # Some oscilloscopes put settings such as Increment beside the channels, their values in the units row.
    beside = [pair for row in below for pair in zip(names, row, strict=False) if pair[1] != "1"]
    units = next((row for row in below if _is_units(_under(row, kinds))), ())
    units = ["" if is_value(unit) else unit for unit in units]
    return Layout(start, names, units, _settings([*above[:at], *below, *beside]))


def _settings(rows: Sequence[Row]) -> dict[str, float]:
    """Numbers stated above the table, as in 'Sample rate: 1 kHz', keyed as 'Sample rate (kHz)'."""
    settings = {}
    for row in rows:
        cells = [cell for cell in row if cell]
        found = _SETTING.fullmatch(" ".join(cells)) or _SETTING.fullmatch("\t".join(cells))
        if not found:
            continue
        point, comma = number(found[2], "."), number(found[2], ",")
        # With a comma, 1,000 could be either.
        value = comma if point is None else None if "," in found[2] and comma is not None else point
        if value is not None:
            settings[f"{found[1]} ({found[3]})" if found[3] else found[1]] = value
    return settings

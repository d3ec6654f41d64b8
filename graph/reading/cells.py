"""What the text of a cell means: a number in either decimal convention, a timestamp, a gap or a word."""

import math
import re
from collections.abc import Iterable, Sequence
from enum import Enum

import numpy as np

from ...blocks.errors import BlockidError
from ..clock import Signal
from .options import Mark, Options
from .stamps import is_stamp
from .units import is_unit

GAPS = (
    *("", "-", "--", "---", "?", "NaN", "-NaN", "NaT", "NA", "N/A", "<NA>", "None", "Null"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#NV"),
    *("1.#QNAN", "-1.#QNAN", "1.#IND", "-1.#IND", "-nan(ind)"),
)
_WORDS = dict.fromkeys((gap.lower() for gap in GAPS), math.nan) | {
    "true": 1.0,
    "false": 0.0,
    "-inf": -math.inf,
    "-infinity": -math.inf,
    **dict.fromkeys(("inf", "+inf", "infinity", "+infinity"), math.inf),
}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\u00a0\u202f\u2009'\u2019dD", "---.,     ee")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_PLAIN = {
    ".": re.compile(rf"[+-]?(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[+-]?\d+(?:,\d+)?{_EXPONENT}"),
}
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d+)?"),
}
_WITH_UNIT = re.compile(r"(.*\d) ?(\D+)")


class Kind(Enum):
    GAP = "gap"
    NUMBER = "number"
    STAMP = "timestamp"
    TEXT = "text"


def number(cell: str, mark: Mark) -> float | None:
    """The cell's value under this decimal mark: NaN for a gap, and None if it is no number."""
    if _PLAIN[mark].fullmatch(cell):
        return float(cell.replace(",", "."))
    if (word := cell.lower()) in _WORDS:
        return _WORDS[word]
    cell = cell.translate(_TYPOGRAPHY)
    if _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(" ", "").replace("," if mark == "." else ".", "")
    return float(cell.replace(",", ".")) if _PLAIN[mark].fullmatch(cell) else None


def kind_of(cell: str) -> Kind:
    """What the cell could be, under either decimal mark."""
    value = number(cell, ".")
    if value is not None and math.isnan(value):
        return Kind.GAP
    if value is not None or number(cell, ",") is not None:
        return Kind.NUMBER
    return Kind.STAMP if is_stamp(cell) else Kind.TEXT


def proven_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark, as soon as a cell such as 0.25 or 1,5 can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = number(cell, ".") is not None, number(cell, ",") is not None
            if point != comma:
                return "." if point else ","
    return None


def without_unit(cells: Sequence[str]) -> tuple[Sequence[str], str]:
    """The cells less the unit that they end in, as in 12 V, and that unit. Another unit is left in place."""
    first = _WITH_UNIT.fullmatch(next((cell for cell in cells if kind_of(cell) is not Kind.GAP), ""))
    if not first or kind_of(first[1]) is not Kind.NUMBER or not is_unit(first[2]):
        return cells, ""
    return [cell.removesuffix(first[2]).rstrip() for cell in cells], first[2]


def to_numbers(cells: Sequence[str], name: str, usual: Mark | None, separator: str, options: Options) -> Signal:
    """A column's values. Its own cells settle the decimal mark, or else the file's `usual` one does."""
    mark = options.decimal or proven_mark(cells) or usual or _conventional_mark(cells, name, separator)
    values = [number(cell, mark) for cell in cells]
    if None in values:
        row = values.index(None)
        raise BlockidError(
            f"Column {name!r} has {cells[row]!r:.60} in data row {row + 1}, which is not a number like "
            f"the rest. Mend it, mark it as a gap with missing=[{cells[row]!r:.60}], or read only part of "
            "the file with columns=, skip= or rows=."
        )
    return np.array(values, dtype=np.float64)


def _conventional_mark(cells: Sequence[str], name: str, separator: str) -> Mark:
    """The mark of a column in which every point or comma has three digits after it, as in 1,234."""
    marked = next((cell for cell in cells if "." in cell or "," in cell), None)
    if marked is None or kind_of(marked) is not Kind.NUMBER or ("." in marked and separator != ";"):
        return "."
    # Fixed decimals put a mark in every cell, and grouping leaves the small numbers bare.
    if separator == ";" and not any(cell.lstrip("+-").isdigit() for cell in cells):
        return "." if "." in marked else ","
    raise BlockidError(
        f"In column {name!r}, {marked!r} may be a decimal or a number of thousands. "
        "Name the decimal mark with decimal=',' or decimal='.'."
    )

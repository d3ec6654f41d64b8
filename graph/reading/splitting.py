"""Find the separator of a text table, and split its first lines into cells."""

import csv
import re
from collections.abc import Sequence
from itertools import chain, takewhile

from ...blocks.errors import BlockidError
from .cells import Kind, kind_of, without_unit
from .layout import HEAD_ROWS, Row, is_value, typical
from .options import Options

_NOT_AN_ERROR_CELL = r"(?![A-Z/]+0?[!?]|N/A|NV\b)"
COMMENT = rf" *(?:#{_NOT_AN_ERROR_CELL}|%|//|```)"
_COMMENT_MARK = re.compile(rf"^ *(?:#+{_NOT_AN_ERROR_CELL}|%+(?= +[^ ]{{2}}| [a-zA-Z] |time)|//|```.*) *")
_SEPARATORS = ("\t", ";", "|", ",", " ")
_ONE_COLUMN = "\t"
_HEAD_CHARACTERS = 2**22
_LINES_JUDGED = 30


def split(line: str, separator: str) -> Row:
    """A line's cells, without their quotes or the spaces round them."""
    if separator == " ":
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def split_head(text: str, separator: str | None, options: Options) -> tuple[str, list[Row]]:
    """The separator, found unless given, and the cells of the first lines."""
    lines = _head(text)
    separator = separator or _find_separator(lines, options)
    rows = [split(line, separator) for line in lines]
    if separator == " ":
        width = max(map(len, typical(rows)[:2]), default=0)
        for at, row in enumerate(takewhile(lambda row: not any(map(is_value, row[:1])), rows)):
            if len(row) > width:
                rows[at] = _spaced_names(lines[at], width)
    return separator, rows


def _head(text: str) -> list[str]:
    """The first lines, without comment marks. A sample that was commented out stays out."""
    lines = text[:_HEAD_CHARACTERS].split("\n", HEAD_ROWS)
    if len(lines) > HEAD_ROWS or len(text) > _HEAD_CHARACTERS:
        lines.pop()
    marked = (_COMMENT_MARK.subn("", line) for line in lines)
    return ["" if comment and re.match(r"[-+.]?\d", line) else line for line, comment in marked]


def _find_separator(lines: Sequence[str], options: Options) -> str:
    """The separator that leaves most digits in cells that are values, and a header as wide as the data."""
    with_digits = [line for line in lines if re.search(r"\d", line)]
    judged = with_digits[len(with_digits) // 2 :][-_LINES_JUDGED:]
    words = [line for line in lines[:_LINES_JUDGED] if not re.match(r"\W*\d", line)]
    samples = [line for line in lines[:_LINES_JUDGED] if line not in words]
    scores: dict[str, tuple[int, bool, bool]] = {}
    for separator in _SEPARATORS:
        rows = typical([split(line, separator) for line in judged])
        if separator == options.decimal or 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            continue
        headed = any(len(split(line, separator)) == len(rows[0]) for line in words)
        # Under a header of two names, '1,5 V' is a number and a voltage.
        values = list(filter(is_value, (without_unit([x])[0][0] if headed else x for x in chain(*rows))))
        if separator == ",":  # Here '5 234' is the halves of two decimals rather than a number of thousands.
            values = [cell for cell in values if not re.fullmatch(r"\d+ \d+", cell)]
        # Spaces also part the words of a text cell, which the other separators keep whole.
        wordy = any(kind_of(cell) is Kind.TEXT for cell in rows[0])
        if separator == " " and wordy and scores.keys() - {","}:
            continue
        aligned = len({len(split(line, separator)) for line in samples}) == 1
        scores[separator] = (len(re.findall(r"\d", "".join(values))), headed, aligned)
    best = max(scores, key=scores.__getitem__, default=_ONE_COLUMN)
    return _ONE_COLUMN if best == "," and _commas_are_decimal(lines, options) else best


def _commas_are_decimal(lines: Sequence[str], options: Options) -> bool:
    """Whether rows such as 1,25 are one column with decimal commas, not two of whole numbers."""
    lines = [line.strip() for line in lines]
    above = list(takewhile(lambda line: not re.match(r"[-+]?\d", line), lines))
    header = next((line for line in reversed(above) if kind_of(line) is not Kind.GAP), None)
    if "," in (header or ""):
        return False
    body = [line for line in lines[len(above) :] if kind_of(line) is not Kind.GAP]
    if not all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", line) for line in body):
        return False
    if options.names or options.decimal or not body:
        return len(options.names or ()) == 1
    # No program writes a whole number as 05 or -0.
    if any(re.search(r",0\d|^-0,|,\d+[eE]", line) for line in body):
        return True
    if header is None and all("," in line for line in lines if line):
        return False
    if above and header == above[-1] and re.fullmatch(r"\S+( [(\[].*)?", above[-1]):
        return True
    raise BlockidError(
        f"A row such as {body[0]!r:.60} may be one number or two. Say decimal=',' for one, or separator=',' for two."
    )


def _spaced_names(line: str, width: int) -> Row:
    """Names that hold spaces themselves, as 'Time (s)' does. A sentence that fits no columns stays whole."""
    line = line.strip()
    for between in (r"\s+(?![(\[])(?![^(\[]*[)\]])", r"\s{2,}|\t", r"[,;] ?"):
        if len(names := re.split(between, line)) == width:
            return names
    return [line]

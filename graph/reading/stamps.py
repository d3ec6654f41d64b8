"""Dates and times of day, as seconds since the first."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from ...blocks.errors import BlockidError
from ..clock import Signal, seconds

_DAY = 86400
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+(?:\d{{4}}|\d\d)|{_MONTH}[-. ]+\d\d?[-, ]+\d{{4}}"
)
_STAMP = re.compile(
    rf"(?=.*\d)(?:(?P<date>{_DATE})|(?P<days>\d+) days?)?(?:(?:^|[T_]|,? +)"
    r"(?P<hour>\d{1,4}):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:[.,](?P<fraction>\d+))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_DATE_FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%d %B %Y", "%d %B %y", "%B %d %Y"),
)
_ADVICE = "Give the format, as in time_format='%d/%m/%Y %H:%M:%S', or leave the clock out with time=False."


def is_stamp(cell: str) -> bool:
    return _STAMP.fullmatch(cell) is not None


def is_date(cell: str) -> bool:
    """Whether the cell gives a day but no time of day."""
    found = _STAMP.fullmatch(cell)
    return found is not None and found["hour"] is None


def elapsed(cells: Sequence[str], name: str, time_format: str | None) -> Signal:
    """Seconds since the first timestamp, with NaN for an empty cell."""
    import pandas as pd

    if time_format or all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in cells[:1]):
        try:
            return seconds(pd.to_datetime(list(cells), format=time_format or "ISO8601", utc=True))
        except (ValueError, OverflowError, re.error) as error:
            if time_format:
                cause = str(error).split(" You might")[0]
                raise BlockidError(f"Column {name!r} does not follow time_format: {cause}") from None
    present = [row for row, cell in enumerate(cells) if cell]
    time = np.full(len(cells), np.nan)
    time[present] = _elapsed([_parts(cells[row], row, name) for row in present], name)
    return time


def _parts(cell: str, row: int, name: str) -> re.Match[str]:
    if found := _STAMP.fullmatch(cell):
        return found
    raise BlockidError(f"Column {name!r} has {cell!r:.60} in data row {row + 1}, not a timestamp. {_ADVICE}")


def _elapsed(stamps: list[re.Match[str]], name: str) -> Signal:
    of_day = np.array([_seconds_of_day(stamp) for stamp in stamps])
    of_day -= of_day[0]
    dates = [stamp["date"] for stamp in stamps]
    if any(dates):
        readings = [np.round(of_day + _DAY * (days - days[0]), 9) for days in _days(dates)]
    else:
        readings = [np.round(_without_dates(of_day, stamps[0], name), 9)]
    if not readings:
        raise BlockidError(f"The dates in column {name!r} follow no one order of day, month and year. {_ADVICE}")
    # Month and day look alike up to the 12th, but the wrong order makes the clock leap at midnight.
    rising = [time for time in readings if (np.diff(time) >= 0).all()]
    steady = [time for time in rising if (np.diff(time) < _DAY).all()]
    first, *others = steady or rising or readings
    if any(not np.array_equal(first, other) for other in others):
        raise BlockidError(f"In column {name!r}, {dates[-1]!r} may have the day or the month first. {_ADVICE}")
    return np.asarray(first)


def _seconds_of_day(stamp: re.Match[str]) -> float:
    hour, minute, fraction = int(stamp["hour"] or 0), int(stamp["minute"] or 0), stamp["fraction"]
    if fraction and not stamp["second"]:
        return 60 * hour + float(f"{minute}.{fraction}")
    if stamp["half"]:
        hour = hour % 12 + (12 if stamp["half"].lower() == "pm" else 0)
    if zone := stamp["zone"]:
        minute -= int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0))
    whole = _DAY * float(stamp["days"] or 0) + 3600 * hour + 60 * minute
    return whole + float(f"{stamp['second'] or 0}.{fraction or 0}")


def _without_dates(time: Signal, first: re.Match[str], name: str) -> Signal:
    """Times of day, carried over midnight (or, for minutes and seconds, over the hour)."""
    if first["hour"] and not (first["second"] or first["fraction"] or first["half"]):
        raise BlockidError(
            f"In column {name!r}, {first[0]!r} may be hours and minutes or minutes and seconds. "
            "Say which with time_format='%H:%M' or time_format='%M:%S'."
        )
    period = 3600 if first["fraction"] and not first["second"] else _DAY
    return np.asarray(time + period * np.cumsum(np.diff(time, prepend=time[0]) < -period / 2))


def _days(dates: list[str | None]) -> list[Signal]:
    """The day number of each date, under every order of its parts that fits them all."""
    spaced = {date: re.sub(r"[-/., ]+", " ", date or "") for date in set(dates)}
    readings = []
    for layout in _DATE_FORMATS:
        if layout.startswith("%m") and "." in (dates[0] or ""):
            continue  # Nobody writes the month first between dots.
        try:
            day = {date: datetime.strptime(text, layout).toordinal() for date, text in spaced.items()}
        except ValueError:
            continue
        readings.append(np.array([day[date] for date in dates], dtype=np.float64))
    return readings

"""Find a file's clock: a time column, or else a stated sample time or rate."""

import math
import re

import numpy as np

from ...blocks.errors import BlockidError, listing
from ..clock import Signal, even_step
from ..record import OWN_PREFIX, Record
from ..selection import loose_name, match_column
from .contents import Contents, requested
from .options import Options
from .units import HERTZ, seconds_in, words_and_unit

_TIME = re.compile(
    r"time(stamp)?s?|date(time)?|elapsed|epoch|tout|zeit(stempel)?|datum|tempo|temps|tiempo|tijd|tid|czas"
    r"|время|时间|時間|時刻"
)
_QUALIFIER = re.compile(
    r"in|of|the|stamp|sampl(e|ing)|rel(ative)?|abs(olute)?|sim(ulation)?|run|test|log|utc|local|unix"
    r"|x|axis|value|data"
)
_PERIOD = re.compile(
    r"ts|dt|tsamp(le)?|delta[tx]|time(step|increment)|(sampl(e|ing))(time|period|interval)|x?increment"
)
_RATE = re.compile(r"fs|fsamp(le)?|srate|(sampl(e|ing)|scan)(rate|freq(uency)?)")
_AGREEMENT = 0.01
_MOSTLY = 0.8
_FEWEST_TICKS = 5
_DAY = 86400.0


def may_give_time(name: str, unit: str, options: Options) -> bool:
    """Whether a column bears on the clock, and so is read even where `columns=` leaves it out."""
    if isinstance(options.time, str):
        return loose_name(name) == loose_name(options.time)
    return _claim(name, unit) > 0 or _stated_step(name, 1.0) is not None


def timed_record(contents: Contents, options: Options) -> Record:
    """The record of the requested columns, on the clock that the file or the caller gives."""
    if any(name.startswith(OWN_PREFIX) for name in list(contents.columns)[:1]):
        return _saved_record(contents, options)
    signals = {name: contents.columns[name] for name in requested(list(contents.columns), options)}
    if not signals:
        raise BlockidError("It holds no column or vector of numbers.")
    name = _clock_column(contents, options)
    if name is None:
        return Record(signals, options.dt or _stated_dt(contents), constants=contents.constants)
    time, unit = _mended(contents.columns[name]), _unit(name, contents, options)
    if len(time) > 2 and (np.diff(time) < 0).all():  # Newest first, as many loggers export.
        time, signals = time[::-1], {key: values[::-1] for key, values in signals.items()}
    # The step is judged in the file's own unit, in which the times were rounded.
    scale, step = unit or 1.0, even_step(time)
    dt = None if step is None else float(f"{step * scale:.15g}") if scale != 1 else step
    stated = options.dt or (None if unit or options.time else _stated_dt(contents))
    spacing = dt or float(np.nanmedian(np.append(np.diff(time), 0.0))) * scale
    if stated and len(time) > 1 and (not math.isclose(stated, spacing, rel_tol=_AGREEMENT) or (options.dt and not dt)):
        raise BlockidError(
            f"The sample time is given as {stated:g}, but column {name!r} "
            + (f"has steps of {dt:g} s. " if dt else "is uneven. ")
            + f"Use the column with time={name!r} (and time_unit=), or ignore it with time=False and dt=."
        )
    return Record.restore(signals, options.dt or dt, time * scale, contents.constants)


def _mended(time: Signal) -> Signal:
    """The clock with its gaps filled, if it is then even. A first or last row with no time may be no sample."""
    known = np.isfinite(time)
    if known.all() or not (known[0] and known[-1]) or known.mean() < _MOSTLY:
        return time
    filled = np.interp(np.arange(len(time)), np.flatnonzero(known), time[known])
    return filled if even_step(filled) or even_step(filled[::-1]) else time


def _saved_record(contents: Contents, options: Options) -> Record:
    """A file from `Record.save` says what each column is, so nothing is inferred."""
    own = {name: values for name, values in contents.columns.items() if name.startswith(OWN_PREFIX)}
    firsts = {name: float(values[0]) for name, values in own.items()} | contents.constants
    signals = {name.removeprefix("'"): values for name, values in contents.columns.items() if name not in own}
    prefix = OWN_PREFIX + "constants."
    constants = {name.removeprefix(prefix): value for name, value in firsts.items() if name.startswith(prefix)}
    signals = {name: signals[name] for name in requested(list(signals), options)}
    time = None if options.time is False else own.get(OWN_PREFIX + "time")
    dt = firsts.get(OWN_PREFIX + "dt")
    # The stated step holds unless rows were deleted since.
    if dt and time is not None and not options.dt and (np.abs(np.diff(time) - dt) < 0.9 * dt).all():
        return Record.restore(signals, dt, time, constants)
    return Record(signals, options.dt, time, constants=constants)


def _claim(name: str, unit: str) -> int:
    """2 if the name or unit says that the column is the time, 1 if it might be, as 'T' might, and else 0."""
    words, named_unit = words_and_unit(name if " " in name else name.rpartition(".")[2])
    unit = named_unit or unit
    rest = {word for word in words if not _QUALIFIER.fullmatch(word)}
    if rest and all(map(_TIME.fullmatch, rest)):
        return 2
    if seconds_in(unit):
        return 2 if rest <= {"t"} else 1
    if unit.strip("-[]() "):
        return 0
    return 1 if rest in ({"t"}, {"ts"}, {"ms"}) or any(map(_TIME.fullmatch, rest)) else 0


def _ticks(values: Signal, loosely: bool = False) -> bool:
    """Whether the values rise like a clock: mostly by about one step, or `loosely`, just mostly."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 2:
        return False
    if loosely:
        return bool(np.mean(steps > 0) >= _MOSTLY)
    usual = np.median(steps)
    regular = usual > 0 and np.mean(np.abs(steps - usual) <= usual / 4) >= _MOSTLY
    return bool(regular and steps.min() >= 0) or even_step(values) is not None


def _varies(values: Signal) -> bool:
    finite = values[np.isfinite(values)]
    return len(finite) > 1 and bool(finite.min() < finite.max())


def _clock_column(contents: Contents, options: Options) -> str | None:
    columns = contents.columns
    if options.time is not None:
        return None if options.time is False else str(match_column(options.time, list(columns)))
    claims = {name: 2 if name in contents.stamped else _claim(name, contents.units.get(name, "")) for name in columns}
    names = [name for name in columns if claims[name] == 2 and _varies(columns[name])]
    if not names and options.dt is None:
        names = [name for name in columns if claims[name] and _ticks(columns[name], loosely=name == "t")]
        names = names or _nameless_clock(contents)
    return _one_of(names, contents, options) if len(names) > 1 else next(iter(names), None)


def _nameless_clock(contents: Contents) -> list[str]:
    """The first column of a table with no header, if it ticks and does more than count the rows."""
    (name, values), *others = contents.columns.items()
    if not (contents.nameless and others and _ticks(values)):
        return []
    step = even_step(values)
    return [name] if step != 1 and (step or len(values) >= _FEWEST_TICKS) else []


def _one_of(names: list[str], contents: Contents, options: Options) -> str:
    """The steadiest of several clocks that tell the same time."""
    clocks = {name: contents.columns[name] * (_unit(name, contents, options) or 1.0) for name in names}
    best = max(names, key=lambda name: (even_step(clocks[name]) is not None, len(np.unique(clocks[name]))))
    spans = {name: float(np.nanmax(time) - np.nanmin(time)) for name, time in clocks.items()}
    for name, time in clocks.items():
        coarseness = np.diff(np.unique(time[np.isfinite(time)])).min()
        if abs(spans[name] - spans[best]) > _AGREEMENT * spans[best] + coarseness:
            raise BlockidError(
                f"Columns {listing([best, name])} both look like the time, and they disagree. "
                f"Pick one, as in time={best!r}."
            )
    return best


def _unit(name: str, contents: Contents, options: Options) -> float | None:
    """The seconds in one unit of the time column, or None where the file does not say."""
    if name in contents.stamped:
        return 1.0
    words, unit = words_and_unit(name)
    unit = options.time_unit or (unit or contents.units.get(name, "")).strip("-[]() ")
    if unit or (seconds_in(name) and len(name) > 1):
        if size := seconds_in(unit or name):
            return size
        raise BlockidError(
            f"The time in column {name!r} is in {unit!r}, which is no known unit of time. Give one such as "
            "time_unit='ms', or ignore the column with time=False."
        )
    time = contents.columns[name]
    first, last = float(time[0]), float(time[-1])
    for size in (1e-3, 1e-6, 1e-9):  # Counted from 1970, only one unit puts a time in this century.
        if 1e9 < first * size < 4e9:
            return size
    if 30_000 < first < 70_000 and last != first and len(time) > 1:
        step = abs(last - first) / (len(time) - 1)
        if {"date", "datetime", "datum"} & set(words) or _is_day_fraction(step):
            raise BlockidError(
                f"In column {name!r}, {first!r} may be a spreadsheet's date or a number of seconds. "
                "Say which with time_unit='day' or time_unit='s'."
            )
    return None


def _is_round(value: float) -> bool:
    return math.isclose(value, float(f"{value:.1e}"), rel_tol=1e-3)


def _is_day_fraction(step: float) -> bool:
    """Whether a step is no round number of seconds, but as days is one of seconds or minutes."""
    return not _is_round(step) and (_is_round(step * _DAY) or (_is_round(step * 1440) and step < 1 / 250))


def _stated_step(name: str, value: float) -> float | None:
    """The sample time that a constant of this name and value states, if it states one."""
    words, unit = words_and_unit(name.rpartition(".")[2])
    if not 0 < value < math.inf:
        return None
    if (name == "T_s" or _PERIOD.fullmatch("".join(words))) and (size := seconds_in(unit or "s")):
        return value * size
    if _RATE.fullmatch("".join(words)) and (size := HERTZ.get(unit.casefold() or "hz")):
        return 1 / (value * size)
    return None


def _stated_dt(contents: Contents) -> float | None:
    """The sample time from constants such as Ts and fs, or from such columns that never change."""
    stated = dict(contents.constants)
    for name, values in contents.columns.items():
        if _stated_step(name, 1.0) and not _varies(values):
            stated[name] = float(values[0])
    if {"Fc", "Fv"} & stated.keys():
        stated.pop("Fs", None)  # Beside Coulomb and viscous friction, this is static friction.
    steps = {}
    for name, value in stated.items():
        unit = contents.units.get(name, "").strip("-[]() ")
        if step := _stated_step(f"{name} ({unit})" if unit else name, value):
            steps[name] = step
    if steps and max(steps.values()) > (1 + _AGREEMENT) * min(steps.values()):
        raise BlockidError(f"Its constants {listing(steps)} state different sample times. Give the right dt=.")
    return next(iter(steps.values()), None)

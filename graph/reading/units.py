"""The units and names by which files announce their clock."""

import re

_SPELLINGS = {
    1e-12: "ps",
    1e-9: "ns nsec nanos nanosecond",
    1e-6: "us \u03bcs usec \u03bcsec micros microsecond",
    1e-3: "ms msec millis millisec millisecond",
    1.0: "s sec second sek sekunden seg segundo seconde",
    60.0: "min minute minuten minuto",
    3600.0: "h hr hour std stunden hora heure",
    86400.0: "d day",
}
_SECONDS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "sa/s": 1.0, "s/s": 1.0, "sps": 1.0, "1/s": 1.0}

_SYMBOL = (
    r"(?:[pnu\u00b5\u03bcmcdhkMG]?(?:[smgAKVWNJLl\u03a9]|Hz|Pa|Nm|rad|bar|[oO]hm|mol|Wh|Ah)"
    r"|[°º] ?[CF]?|[%℃CFh]|min)(?:\^?-?[23]|[²³])?"
)
_NAME = (
    r"(?i:deg ?[CF]?|(?:volt|amp|ampere|watt|newton|met(?:er|re)|degree|radian|count|unit|sec|second)s?"
    r"|kelvin|celsius|percent|pct|rpm|rps|psi|dBm?|ppm|lbf?|a\.u\.|p\.?u\.?)"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|-|(?:1/)?(?:{_SYMBOL}|{_NAME})(?:[/*·. ](?:{_SYMBOL}|{_NAME}))*")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]\s*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is not one."""
    unit = unit.strip("()[]. ").casefold()
    return _SECONDS.get(unit) or (_SECONDS.get(unit.removesuffix("s")) if len(unit) > 2 else None)


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell) or (len(cell) > 1 and seconds_in(cell)))


def words_and_unit(name: str) -> tuple[list[str], str]:
    """A name's words in lower case, and its unit: 'Time (ms)', 'time_ms' and 'timeMs' give ['time'], 'ms'."""
    stem, unit = found.groups() if (found := _BRACKETED.fullmatch(name)) else (name, "")
    words = [word.casefold() for word in _WORD.findall(stem)]
    # Alone, a letter or two is a signal's name: 's' and 'h' are not times.
    could_end_in_unit = not unit and words and (len(words) > 1 or len(words[0]) > 2)
    if could_end_in_unit and (seconds_in(words[-1]) or words[-1] in HERTZ):
        unit = words.pop()
    return words, unit.strip()

"""Parameters in mathematical notation: numbers where they are known and symbols where they are not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...blocks.parameters import Free
from .scene import Text
from .typeset import SMALL, formula, spelled_out

Entry = float | Free
_MOST_TERMS = 4
_DIGITS = 4
_LINE_LENGTH = 4  # in symbols, of which a value counts as two


def number(value: float) -> str:
    mantissa, _, exponent = rounded(value).partition("e")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return mantissa[:-1] + power if mantissa in ("1", "-1") else rf"{mantissa}{{\times}}{power}"


def rounded(value: float) -> str:
    """Four significant digits, or all those of a whole number below a million."""
    return f"{value + 0.0:.0f}" if 10**_DIGITS <= abs(value) + 0.5 < 1e6 else f"{value + 0.0:.{_DIGITS}g}"


def power_of(variable: str, sign: int = 1) -> Callable[[int], str]:
    return lambda k: "" if k == 0 else variable if sign * k == 1 else f"{variable}^{{{sign * k}}}"


def fraction(numerator: str, denominator: str, factor: str = "") -> Text:
    """numerator / denominator, times a factor if there is one."""
    if denominator == "1":
        return formula(f"({numerator}){factor}" if factor and " " in numerator else numerator + factor)
    above, below = (f"({part})" if " " in part else part for part in map(spelled_out, (numerator, denominator)))
    plain = f"{above} / {below}{spelled_out(factor)}"
    return formula(rf"\dfrac{{{numerator}}}{{{denominator}}}{factor}", plain=plain)


@dataclass(frozen=True)
class Notation:
    """The symbols of one block. `tag` is a subscript that tells them from those of a similar block."""

    tag: str = ""

    def symbol(self, name: str) -> str:
        """TeX for a name such as "k" or "F_c"."""
        letter, _, index = name.partition("_")
        joint = "" if self.tag.isalpha() and index.isdigit() else "{,}"
        subscript = joint.join(filter(None, (self.tag, index)))
        return f"{letter}_{{{subscript}}}" if subscript else letter

    def value(self, name: str, entry: Entry) -> str:
        return self.symbol(name) if isinstance(entry, Free) else number(entry)

    def series(self, letter: str, entries: Sequence[Entry], term: Callable[[int], str]) -> str:
        """The sum of entries[k] term(k), without its zeros, and with dots for the middle of a long one."""
        shown: list[int | None] = [k for k, entry in enumerate(entries) if entry != 0]
        if len(shown) > _MOST_TERMS:
            shown[2:-1] = [None]
        pieces = [r"+ \cdots" if k is None else self.signed(f"{letter}_{k}", entries[k], term(k)) for k in shown]
        text = " ".join(pieces).removeprefix("+ ") or "0"
        return f"-{text[2:]}" if text.startswith("- ") else text

    def signed(self, name: str, entry: Entry, factor: str) -> str:
        """A term of a sum, with the sign that joins it on."""
        if isinstance(entry, Free):
            return f"+ {self.symbol(name)}{factor}"
        size = "" if abs(entry) == 1 and factor else number(abs(entry))
        return f"{'-' if entry < 0 else '+'} {size}{factor}"

    def interval(self, lower: Entry | None, upper: Entry | None) -> Text | None:
        """The limits of a signal, if it has any."""
        if lower is None and upper is None:
            return None
        left = r"({-\infty}" if lower is None else f"[{{{self.value('l', lower)}}}"
        right = r"\infty)" if upper is None else f"{{{self.value('h', upper)}}}]"
        return formula(rf"{left},\;{right}", SMALL)

    def setting(self, name: str, entry: Entry) -> str:
        return self.symbol(name) if isinstance(entry, Free) else f"{Notation().symbol(name)} = {number(entry)}"

    def settings(self, entries: Mapping[str, Entry | None]) -> list[Text]:
        """Small lines of values and of bare symbols, each about as long as a sketch is wide."""
        lines: list[list[str]] = []
        used = _LINE_LENGTH
        for name, entry in entries.items():
            if entry is None:
                continue
            length = 1 if isinstance(entry, Free) else 2
            if used + length > _LINE_LENGTH:
                lines.append([])
                used = 0
            lines[-1].append(self.setting(name, entry))
            used += length
        return [formula(r",\;".join(line), SMALL) for line in lines]

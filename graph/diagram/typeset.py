"""Measure names and formulas in the STIX fonts that come with matplotlib."""

import re
from dataclasses import replace
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path

from ...blocks.errors import printable
from .scene import Text

NORMAL, SMALL = 10.0, 8.0
_ASCENT, _DESCENT, _HAT_HEIGHT = 0.72, 0.22, 0.25  # in ems

_PLAIN_SPELLINGS = (
    (r"\\(left|right|mathrm|,)", ""),
    (r"\\times *", "\N{MULTIPLICATION SIGN}"),
    (r"\\cdots", "\N{HORIZONTAL ELLIPSIS}"),
    (r"\\sigma", "\N{GREEK SMALL LETTER SIGMA}"),
    (r"\\cdot", "\N{MIDDLE DOT}"),
    (r"\\gamma", "\N{GREEK SMALL LETTER GAMMA}"),
    (r"\\tau", "\N{GREEK SMALL LETTER TAU}"),
    (r"\\infty", "\N{INFINITY}"),
    (r"\\Delta", "\N{GREEK CAPITAL LETTER DELTA}"),
    (r"\\[; ]", " "),
    (r"\^\{([^{}]* s)\}", r"^(\1)"),
    (r"_\{k\{\+\}1\}", "_(k+1)"),
    (r"\}(?=[A-Za-z])", " "),
    (r"[{}\\]", ""),
)


def font(size: float, italic: bool = False) -> FontProperties:
    return FontProperties(
        family=["STIXGeneral", "serif"],
        style="italic" if italic else "normal",
        weight="normal",
        size=size,
        math_fontfamily="stix",
    )


def words(text: str, size: float = NORMAL, italic: bool = False) -> Text:
    """Literal text on one line."""
    plain = printable(text)
    width, top, bottom = _extent(plain, size, italic)
    depth = max(bottom, _DESCENT * size)
    return Text(plain, size, width, max(top, _ASCENT * size) + depth, depth, italic=italic)


def signal_name(name: str, estimated: bool = False) -> Text:
    """A signal's label, under a hat if the signal is an estimate."""
    text = words(name, italic=True)
    if not estimated:
        return text
    hat = _extent(text.plain, text.size, True)[1] + 0.08 * text.size
    return replace(text, hat=hat, height=max(text.height, text.depth + hat + _HAT_HEIGHT * text.size))


def formula(tex: str, size: float = NORMAL, plain: str | None = None) -> Text:
    """Mathematics that both matplotlib and LaTeX can set. `tex` must never hold a user's text."""
    _, width, top, bottom = _set_formula(tex, size)
    return Text(plain or spelled_out(tex), size, width, top + bottom, bottom, tex=tex)


def spelled_out(tex: str) -> str:
    """A formula without fractions, as plain text."""
    for pattern, spelling in _PLAIN_SPELLINGS:
        tex = re.sub(pattern, spelling, tex)
    return tex


def outline(text: Text) -> Path:
    """The shapes of the glyphs, starting from the left end of the baseline."""
    if text.tex is not None:
        return _set_formula(text.tex, text.size)[0]
    return TextPath((0, 0), text.plain.replace("$", r"\$"), prop=font(text.size, text.italic))


@lru_cache(maxsize=4096)
def _extent(plain: str, size: float, italic: bool) -> tuple[float, float, float]:
    width, height, depth = text_to_path.get_text_width_height_descent(plain, font(size, italic), ismath=False)
    return float(width), float(height - depth), float(depth)


@lru_cache(maxsize=1024)
def _set_formula(tex: str, size: float) -> tuple[Path, float, float, float]:
    path = TextPath((0, 0), f"${tex}$", prop=font(size))
    assert path.codes is not None
    points = path.vertices[path.codes != Path.CLOSEPOLY]
    (left, bottom), (right, top) = points.min(axis=0), points.max(axis=0)
    return Path(path.vertices - (left, 0), path.codes), float(right - left), float(top), float(-bottom)

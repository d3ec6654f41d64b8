"""A scene as TikZ. The file compiles alone, and can be read with \\input by a document that loads TikZ."""

import unicodedata
from string import Template

import numpy as np
from matplotlib.path import Path

from .scene import Label, Point, Rect, Scene
from .strokes import COLOURS, FILLS, Stroke, page, strokes
from .typeset import outline

_LONGEST_PAGE = 14_000.0  # points; TeX cannot measure much more
_UNIT = 10.0  # points to a coordinate, which keeps the numbers within TeX's range too
_FONT_SIZE = 10.8  # of STIX that is as wide as Computer Modern at 10 pt

_COMBINING_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING_MARKS, "`'^~=u.\"rHvc", strict=True))
_LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
_PALETTE = dict.fromkeys([*COLOURS.values(), *FILLS.values()])

_DOCUMENT = Template(r"""% Compile this alone, or \input it after \usepackage{tikz,amsmath}.
\ifdefined\tikzpicture\def\blockidfinish{}\else
\documentclass{article}
\usepackage[papersize={${width}pt,${height}pt},margin=0pt]{geometry}
\usepackage{tikz,amsmath}
\pagestyle{empty}\topskip=0pt\parindent=0pt
\def\blockidfinish{\end{document}}
\begin{document}
\fi
\begin{tikzpicture}[x=${unit}pt,y=${unit}pt,line cap=rect,
  every node/.style={anchor=base,inner sep=0pt,font=\fontsize{10}{12}\selectfont}]
% Text keeps the document's font, and shrinks if that makes it wider than its place.
\def\fitted#1#2{\sbox0{#2}\ifdim\wd0>#1pt\resizebox{#1pt}{!}{\usebox0}\else\usebox0\fi}
$body
\end{tikzpicture}%
\blockidfinish
""")


def tikz(scene: Scene) -> str:
    paper = page(scene)
    scale = min(1.0, _LONGEST_PAGE / max(paper.width, paper.height))
    body = [
        *(rf"\definecolor{{{_colour(code)}}}{{HTML}}{{{code[1:].upper()}}}" for code in _PALETTE),
        rf"\useasboundingbox {_at(paper[:2])} rectangle {_at(paper[2:])};",
        *(_stroke(stroke, scale) for stroke in strokes(scene)),
        *(_label(label, scale) for label in scene.labels),
    ]
    return _DOCUMENT.substitute(
        width=int(paper.width * scale) + 2,
        height=int(paper.height * scale) + 2,
        unit=f"{_UNIT * scale:.4f}",
        body="\n".join(body),
    )


def _colour(code: str) -> str:
    return f"blockid{code[1:]}"


def _at(point: Point) -> str:
    return f"({point[0] / _UNIT:.3f},{point[1] / _UNIT:.3f})"


def _stroke(stroke: Stroke, scale: float) -> str:
    pen, shape = stroke
    options = [f"draw={_colour(pen.colour)},line width={pen.width * scale:.2f}pt"] if pen.width else []
    options += [f"fill={_colour(pen.fill)}"] if pen.fill else ["line join=round"]
    options += ["dashed"] if pen.dashed else []
    if isinstance(shape, Rect):
        path = f"{_at(shape.centre)} circle ({shape.width / 2 / _UNIT:.3f})"
    else:
        path = " -- ".join([*map(_at, shape), *(["cycle"] if pen.fill else [])])
    return rf"\path[{','.join(options)}] {path};"


def _label(label: Label, scale: float) -> str:
    text, colour = label.text, _colour(COLOURS[label.ink])
    if text.tex is not None:
        content = f"${text.tex}$"
    elif (escaped := _escaped(text.plain)) is not None:
        content = rf"\textit{{{escaped}}}" if text.italic else escaped
    else:
        return rf"\fill[{colour}] {_glyphs(label)};"
    size = text.size / _FONT_SIZE
    place = _at((label.rect.centre[0], label.baseline))
    fitted = rf"\fitted{{{(text.width + 3) / size:.1f}}}{{{content}}}"
    return rf"\node[text={colour},scale={size * scale:.3f}] at {place} {{{fitted}}};"


def _escaped(plain: str) -> str | None:
    """LaTeX for the text in any font encoding, or None if pdflatex lacks one of its characters."""
    pieces = []
    for character in unicodedata.normalize("NFC", plain):
        parts = unicodedata.normalize("NFD", character)
        letter, mark = parts[0], parts[1:]
        if character.isascii():
            pieces.append(_ascii(character))
        elif character in _LETTERS:
            pieces.append(rf"\{_LETTERS[character]}{{}}")
        elif letter.isascii() and mark in _ACCENTS:
            pieces.append(rf"\{_ACCENTS[mark]}{{{letter}}}")
        else:
            return None
    return "".join(pieces)


def _ascii(character: str) -> str:
    if character.isalnum() or character in ".():;/+=*":
        return character
    if character in " -,!?[]":
        return f"{{{character}}}"  # the braces keep repeated spaces and prevent ligatures
    # Only the typewriter font has the remaining signs at their ASCII codes in every encoding.
    return rf"\textup{{\texttt{{\symbol{{{ord(character)}}}}}}}"


def _glyphs(label: Label) -> str:
    """The outline of the letters as a TikZ path."""
    steps, here = [], np.zeros(2)
    for numbers, code in outline(label.text).iter_segments(simplify=False):
        points = np.reshape(numbers, (-1, 2)) + np.array([label.rect.left, label.baseline])
        if code == Path.CURVE3:
            points = np.array([(here + 2 * points[0]) / 3, (points[1] + 2 * points[0]) / 3, points[1]])
        *controls, end = (_at((x, y)) for x, y in points)
        if controls:
            steps.append(f".. controls {controls[0]} and {controls[1]} .. {end}")
        else:
            steps.append(end if code == Path.MOVETO else "-- cycle" if code == Path.CLOSEPOLY else f"-- {end}")
        here = points[-1]
    return "\n  ".join(steps)

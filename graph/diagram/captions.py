"""What is written and sketched inside each kind of block."""

import re
from functools import singledispatch

from ...blocks.basic import Constant, Delay, Gain
from ...blocks.block import Block
from ...blocks.curves import Curve, Polynomial, Spline
from ...blocks.friction import SmoothFriction, Stribeck
from ...blocks.limits import Abs, Band
from ...blocks.linear import ARMANoise, TransferFunction
from ...blocks.parameters import Free, all_known
from ...blocks.quantizers import Quantizer, UniformQuantizer
from ...blocks.subsystem import Subsystem
from .notation import Entry, Notation, fraction, power_of, rounded
from .scene import Scene, Text
from .sketches import response, span_of
from .typeset import SMALL, formula, words

Caption = list[Text | Scene | None]
"""Lines and sketches from top to bottom. None stands for a sketch that could not be made."""

_MOST_LINES = 4
_MOST_LISTED = 4
_MOST_STEPS = 8
_BACKWARD_SHIFT = power_of("z", -1)


def title(block: Block) -> Text:
    """The name of the block's class, in words."""
    return words(
        re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda m: f" {m[0].lower()}", type(block).__name__), SMALL
    )


def is_static(block: Block) -> bool:
    return type(block).update is Block.update and not isinstance(block, Subsystem)


def parameter_lines(block: Block) -> list[Text]:
    """A line for each field of parameters, under its own name."""
    fields: dict[str, list[Entry]] = {}
    for name, value, role in block.entries():
        if isinstance(value, Free) or not role.on_request:
            fields.setdefault(name.partition("[")[0], []).append(value)
    lines = [_field_line(name, values) for name, values in fields.items()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [words(f"and {len(lines) - _MOST_LINES + 1} more", SMALL)]
    return lines


def _field_line(name: str, values: list[Entry]) -> Text:
    if all(isinstance(value, Free) for value in values):
        return words(name, SMALL, italic=True)
    shown = ["?" if isinstance(value, Free) else rounded(value) for value in values]
    if len(shown) > _MOST_LISTED:
        shown[2:-1] = ["\N{HORIZONTAL ELLIPSIS}"]
    return words(f"{name} = {', '.join(shown)}".replace("-", "\N{MINUS SIGN}"), SMALL)


@singledispatch
def caption(block: Block, notation: Notation) -> Caption:
    """The contents of a box. Any block gets its name, its parameters and, if it is static, its curve."""
    has_curve = is_static(block) and len(block.inputs) == 1 and not block.ports()
    return [title(block), response(block) if has_curve else None, *parameter_lines(block)]


def _lone(symbol: str, entry: Entry, notation: Notation) -> Caption:
    if isinstance(entry, Free) and entry.name:
        return [words(entry.name, italic=True)]
    return [formula(notation.value(symbol, entry))]


@caption.register
def _gain(block: Gain, notation: Notation) -> Caption:
    return _lone("k", block.k, notation)


@caption.register
def _constant(block: Constant, notation: Notation) -> Caption:
    return _lone("c", block.value, notation)


@caption.register
def _delay(block: Delay, notation: Notation) -> Caption:
    return [formula(_BACKWARD_SHIFT(block.samples) or "1")]


@caption.register
def _transfer_function(block: TransferFunction, notation: Notation) -> Caption:
    return [
        fraction(
            notation.series("b", block.b, _BACKWARD_SHIFT), notation.series("a", block.a, _BACKWARD_SHIFT)
        )
    ]


@caption.register
def _noise(block: ARMANoise, notation: Notation) -> Caption:
    above, below = (
        notation.series("c", block.ma, _BACKWARD_SHIFT),
        notation.series("d", block.ar, _BACKWARD_SHIFT),
    )
    size = notation.setting(r"\sigma", block.std)
    if above == below == "1":
        return [words("White noise", SMALL), formula(size, SMALL)]
    return [formula(rf"\mathrm{{Noise}},\;{size}", SMALL), fraction(above, below)]


@caption.register
def _subsystem(block: Subsystem, notation: Notation) -> Caption:
    count = len(block.blocks) - block.input_count()
    return [words("Subsystem"), words(f"{count} block{'s' * (count != 1)}", SMALL)]


@caption.register
def _polynomial(block: Polynomial, notation: Notation) -> Caption:
    variable = next((name for name in block.inputs if re.fullmatch("[A-Za-z]", name)), r"({\cdot})")
    family = (
        {"chebyshev": "T", "legendre": "P"}.get(block.basis, "f") if isinstance(block.basis, str) else "f"
    )
    term = power_of(variable) if block.basis == "power" else lambda k: f"{family}_{{{k}}}"
    span = (-2.0, 2.0) if block.basis == "power" else block.domain
    sketch = response(block, span) or response(Polynomial(coefficients=(0, 0.3, 0.1, 0.3)))
    return [sketch, formula(notation.series(r"\gamma", block.coefficients, term), SMALL + 1)]


@caption.register
def _curve(block: Curve, notation: Notation) -> Caption:
    kind = type(block) if type(block).__module__.startswith("blockid.") else Spline
    known = all_known(block.parameters().values())
    shown = block if known else kind(knots=(-2, -1, 0, 1, 2), values=(-1.2, -1, 0, 0.6, 1.4))
    sketch = response(shown, span_of(shown.knots, margin=0.05))
    return [title(block), sketch, words(f"{len(block.knots)} knots", SMALL)]


@caption.register
def _stribeck(block: Stribeck, notation: Notation) -> Caption:
    known = all_known(block.parameters().values())
    shown = block if known else Stribeck(coulomb=0.5, static=1.0, velocity=1.0, viscous=0.12)
    reach = 4 * max(shown.velocity, shown.width)
    symbols = {"F_c": block.coulomb, "F_s": block.static, "v_s": block.velocity, "F_v": block.viscous}
    return [title(block), response(shown, (-reach, reach)), *notation.settings(symbols)]


@caption.register
def _smooth_friction(block: SmoothFriction, notation: Notation) -> Caption:
    known = all_known(block.parameters().values())
    shown = block if known else SmoothFriction(stribeck=float(block.stribeck != 0), coulomb=0.5, viscous=0.1)
    reach = 4 / (min(map(abs, shown.slopes)) or 1.0)
    symbols = {"F_s": block.stribeck, "F_c": block.coulomb, "F_v": block.viscous}
    return [title(block), response(shown, (-reach, reach)), *notation.settings(symbols)]


@caption.register
def _band(block: Band, notation: Notation) -> Caption:
    shown = block
    if not all_known((block.lower, block.upper)):
        ends = {"lower": None if block.lower is None else -1.0, "upper": None if block.upper is None else 1.0}
        shown = block.model_copy(update=ends)
    sketch = response(shown, span_of((shown.lower, shown.upper)))
    return [title(block), sketch, interval(block.lower, block.upper, notation)]


def interval(lower: Entry | None, upper: Entry | None, notation: Notation) -> Text:
    left = r"({-\infty}" if lower is None else f"[{{{notation.value('l', lower)}}}"
    right = r"\infty)" if upper is None else f"{{{notation.value('h', upper)}}}]"
    return formula(rf"{left},\;{right}", SMALL)


@caption.register
def _abs(block: Abs, notation: Notation) -> Caption:
    return [title(block), response(block)]


def _staircase() -> Scene | None:
    return response(UniformQuantizer(step=1.0), (-2.49, 2.49))


@caption.register
def _quantizer(block: Quantizer, notation: Notation) -> Caption:
    count = len(block.thresholds)
    plain = count <= _MOST_STEPS and all_known(block.parameters().values())
    sketch = response(block, span_of(block.thresholds, margin=1 / count)) if plain else None
    if count == 1:
        step = sketch or response(Quantizer.binary(0.5))
        return [title(block), step, *notation.settings({"C": block.thresholds[0]})]
    return [title(block), sketch or _staircase(), words(f"{count + 1} levels", SMALL)]


@caption.register
def _uniform_quantizer(block: UniformQuantizer, notation: Notation) -> Caption:
    return [words("Quantizer", SMALL), _staircase(), *notation.settings({r"\Delta": block.step})]

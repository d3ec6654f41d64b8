"""What is written and sketched inside each kind of block."""

import re
from collections.abc import Sequence
from functools import singledispatch

from ...blocks.basic import Constant, Delay, Gain
from ...blocks.block import Block
from ...blocks.continuous import ContinuousTransferFunction, ProcessModel
from ...blocks.control import PID, Integrator
from ...blocks.curves import Curve, Polynomial
from ...blocks.friction import SmoothFriction, Stribeck
from ...blocks.hysteresis import Backlash, RateLimiter, Relay
from ...blocks.limits import Abs, Band
from ...blocks.linear import ARMANoise, TransferFunction
from ...blocks.mass import StickingMass
from ...blocks.parameters import Free, all_known
from ...blocks.quantizers import Quantizer, UniformQuantizer
from ...blocks.state_space import StateSpace
from ...blocks.subsystem import Subsystem
from ...blocks.traits import is_curve, is_known
from ...blocks.user import ODE, DifferenceEquation, Function
from .notation import Entry, Notation, fraction, power_of, rounded
from .scene import Scene, Text
from .sketches import loop, plot, response, span_of
from .typeset import SMALL, formula, words

Caption = list[Text | Scene | None]
"""Lines and sketches from top to bottom. None stands for one that is left out."""

_MOST_LINES = 4
_MOST_LISTED = 4
_MOST_STEPS = 8
_MOST_FACTORS = 3
_TAU = r"\tau"
_TYPICAL_FRICTION = Stribeck(coulomb=0.5, static=1.0, velocity=1.0, viscous=0.12)
_TYPICAL_POINTS = {"knots": (-2.0, -1.0, 0.0, 1.0, 2.0), "values": (-1.2, -1.0, 0.0, 0.6, 1.4)}
_BACKWARD_SHIFT = power_of("z", -1)


def title(block: Block) -> Text:
    """The name of the block's class, in words."""
    return words(re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda m: f" {m[0].lower()}", type(block).__name__), SMALL)


def _counted(count: int, noun: str) -> Text:
    return words(f"{count} {noun}{'s' * (count != 1)}", SMALL)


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


def caption(block: Block, notation: Notation) -> Caption:
    """The contents of a block's box."""
    # A subclass that brings equations of its own must not show its parent's formula.
    ours = all(method.__module__.startswith("blockid.") for method in (block.output, block.update))
    return _caption(block, notation) if ours else _generic(block)


def _generic(block: Block) -> Caption:
    """The block's name, its curve if it is static, and its parameters."""
    return [title(block), response(block) if is_curve(block) else None, *parameter_lines(block)]


@singledispatch
def _caption(block: Block, notation: Notation) -> Caption:
    return _generic(block)


def _lone(symbol: str, entry: Entry, notation: Notation) -> Caption:
    if isinstance(entry, Free) and entry.name:
        return [words(entry.name, italic=True)]
    return [formula(notation.value(symbol, entry))]


@_caption.register
def _gain(block: Gain, notation: Notation) -> Caption:
    return _lone("k", block.k, notation)


@_caption.register
def _constant(block: Constant, notation: Notation) -> Caption:
    return _lone("c", block.value, notation)


@_caption.register
def _delay(block: Delay, notation: Notation) -> Caption:
    return [formula(_BACKWARD_SHIFT(block.samples) or "1")]


@_caption.register
def _transfer_function(block: TransferFunction, notation: Notation) -> Caption:
    return [fraction(notation.series("b", block.b, _BACKWARD_SHIFT), notation.series("a", block.a, _BACKWARD_SHIFT))]


@_caption.register
def _noise(block: ARMANoise, notation: Notation) -> Caption:
    above, below = notation.series("c", block.ma, _BACKWARD_SHIFT), notation.series("d", block.ar, _BACKWARD_SHIFT)
    size = notation.setting(r"\sigma", block.std)
    if above == below == "1":
        return [words("White noise", SMALL), formula(size, SMALL)]
    return [formula(rf"\mathrm{{Noise}},\;{size}", SMALL), fraction(above, below)]


@_caption.register
def _integrator(block: Integrator, notation: Notation) -> Caption:
    return [fraction(notation.value("K", block.gain), "s"), notation.interval(block.lower, block.upper)]


@_caption.register
def _pid(block: PID, notation: Notation) -> Caption:
    gains = {"P": block.kp, "I": block.ki, "D": block.kd}
    used = {letter: gain for letter, gain in gains.items() if gain != 0} or {"P": block.kp}
    symbols = {f"K_{letter.lower()}": gain for letter, gain in used.items()} | {"T_f": block.tf or None}
    return [words("".join(used)), *notation.settings(symbols), notation.interval(block.lower, block.upper)]


def _dead_time(entry: Entry, notation: Notation) -> str:
    return "" if entry == 0 else rf"\;e^{{-{notation.value(_TAU, entry)} s}}"


@_caption.register
def _continuous(block: ContinuousTransferFunction, notation: Notation) -> Caption:
    def descending(letter: str, entries: Sequence[Entry]) -> str:
        return notation.series(letter, entries, lambda k: power_of("s")(len(entries) - 1 - k))

    return [fraction(descending("b", block.b), descending("a", block.a), _dead_time(block.dead_time, notation))]


@_caption.register
def _process_model(block: ProcessModel, notation: Notation) -> Caption:
    def product(first: str, letter: str, entries: Sequence[Entry]) -> str:
        factors = [f"(1 {notation.signed(f'{letter}_{k}', entry, 's')})" for k, entry in enumerate(entries)]
        if len(factors) > _MOST_FACTORS:
            factors[1:-1] = [r"\cdots"]
        return factors[0][1:-1] if len(factors) == 1 and not first else first + "".join(factors) or "1"

    above = product(notation.value("K", block.gain), "L", block.leads)
    below = product(power_of("s")(block.integrators), "T", block.time_constants)
    return [fraction(above, below, _dead_time(block.dead_time, notation))]


@_caption.register
def _state_space(block: StateSpace, notation: Notation) -> Caption:
    a, b, c, d = map(notation.symbol, "ABCD")
    output = f"y_k = {c}x_k" + ("" if block.D is None else f" + {d}u_k")
    equations = (formula(line, SMALL + 1) for line in (f"x_{{k{{+}}1}} = {a}x_k + {b}u_k", output))
    return [*equations, _counted(len(block.A), "state")]


def _function_name(block: Function | DifferenceEquation | ODE) -> Text | None:
    name = getattr(block.function, "__name__", "")
    return words(name, SMALL + 1) if name.isidentifier() else None


@_caption.register
def _function(block: Function, notation: Notation) -> Caption:
    _, *rest = _generic(block)
    return [_function_name(block) or formula(r"f({\cdot})"), *rest]


@_caption.register
def _dynamics(block: DifferenceEquation | ODE, notation: Notation) -> Caption:
    if isinstance(block, ODE):
        equation = formula(r"\dot{x} = f(x, u)", SMALL + 1, plain="dx/dt = f(x, u)")
    else:
        equation = formula("x_{k{+}1} = f(x_k, u_k)", SMALL + 1)
    return [_function_name(block), equation, *parameter_lines(block)]


@_caption.register
def _subsystem(block: Subsystem, notation: Notation) -> Caption:
    return [words("Subsystem"), _counted(len(block.blocks) - block.input_count(), "block")]


@_caption.register
def _polynomial(block: Polynomial, notation: Notation) -> Caption:
    variable = next((name for name in block.inputs if re.fullmatch("[A-Za-z]", name)), r"({\cdot})")
    family = {"chebyshev": "T", "legendre": "P"}.get(block.basis, "f") if isinstance(block.basis, str) else "f"
    term = power_of(variable) if block.basis == "power" else lambda k: f"{family}_{{{k}}}"
    span = (-2.0, 2.0) if block.basis == "power" else block.domain
    sketch = response(block, span) or response(Polynomial(coefficients=(0, 0.3, 0.1, 0.3)))
    return [sketch, formula(notation.series(r"\gamma", block.coefficients, term), SMALL + 1)]


@_caption.register
def _curve(block: Curve, notation: Notation) -> Caption:
    shown = block if is_known(block) else block.model_copy(update=_TYPICAL_POINTS)
    sketch = response(shown, span_of(shown.knots, margin=0.05))
    return [title(block), sketch, _counted(len(block.knots), "knot")]


def _friction_curve(block: Stribeck) -> Scene | None:
    reach = 4 * max(block.velocity, block.width)
    return response(block, (-reach, reach))


@_caption.register
def _stribeck(block: Stribeck, notation: Notation) -> Caption:
    shown = block if is_known(block) else _TYPICAL_FRICTION
    symbols = {"F_c": block.coulomb, "F_s": block.static, "v_s": block.velocity, "F_v": block.viscous}
    symbols |= {"n": None if block.exponent == 2 else block.exponent, "w": block.width or None}
    return [title(block), _friction_curve(shown), *notation.settings(symbols)]


@_caption.register
def _smooth_friction(block: SmoothFriction, notation: Notation) -> Caption:
    shown = block if is_known(block) else SmoothFriction(stribeck=float(block.stribeck != 0), coulomb=0.5, viscous=0.1)
    reach = 4 / (min(map(abs, shown.slopes)) or 1.0)
    symbols = {"F_s": block.stribeck, "F_c": block.coulomb, "F_v": block.viscous}
    return [title(block), response(shown, (-reach, reach)), *notation.settings(symbols)]


@_caption.register
def _band(block: Band, notation: Notation) -> Caption:
    shown = block
    if not all_known((block.lower, block.upper)):
        ends = {"lower": None if block.lower is None else -1.0, "upper": None if block.upper is None else 1.0}
        shown = block.model_copy(update=ends)
    sketch = response(shown, span_of((shown.lower, shown.upper)))
    return [title(block), sketch, notation.interval(block.lower, block.upper)]


@_caption.register
def _abs(block: Abs, notation: Notation) -> Caption:
    return [title(block), response(block)]


def _staircase() -> Scene | None:
    return response(UniformQuantizer(step=1.0), (-2.49, 2.49))


@_caption.register
def _quantizer(block: Quantizer, notation: Notation) -> Caption:
    count = len(block.thresholds)
    plain = count <= _MOST_STEPS and is_known(block)
    sketch = response(block, span_of(block.thresholds, margin=1 / count)) if plain else None
    if count == 1:
        step = sketch or response(Quantizer.binary(0.5))
        return [title(block), step, *notation.settings({"C": block.thresholds[0]})]
    return [title(block), sketch or _staircase(), _counted(count + 1, "level")]


@_caption.register
def _uniform_quantizer(block: UniformQuantizer, notation: Notation) -> Caption:
    return [words("Quantizer", SMALL), _staircase(), *notation.settings({r"\Delta": block.step})]


@_caption.register
def _backlash(block: Backlash, notation: Notation) -> Caption:
    return [title(block), loop(Backlash(gap=1.0), (-1.5, 1.5)), *parameter_lines(block)]


@_caption.register
def _relay(block: Relay, notation: Notation) -> Caption:
    shown = block if is_known(block) else Relay(hysteresis=float(block.hysteresis != 0))
    edges = [shown.threshold + side * (shown.hysteresis / 2 + shown.width) for side in (-1, 1)]
    symbols = {"C": block.threshold or None, r"\Delta": block.hysteresis or None}
    sketch = loop(shown, span_of(edges))
    return [title(block), sketch, notation.interval(block.low, block.high), *notation.settings(symbols)]


@_caption.register
def _rate_limiter(block: RateLimiter, notation: Notation) -> Caption:
    pulse_response = [(-1.0, 0.0), (0.0, 0.0), (2.0, 1.0), (4.0, 1.0), (6.0, 0.0), (7.0, 0.0)]
    return [title(block), plot(pulse_response), *parameter_lines(block)]


@_caption.register
def _sticking_mass(block: StickingMass, notation: Notation) -> Caption:
    dips = block.static is not None
    if is_known(block):
        static, velocity = (block.static, block.velocity) if dips else (block.coulomb, 1.0)
        friction = Stribeck(block.coulomb, static, velocity, block.viscous, block.exponent)
    else:
        friction = _TYPICAL_FRICTION if dips else _TYPICAL_FRICTION.with_params({"static": 0.5})
    symbols = {"M": block.mass, "F_c": block.coulomb, "F_s": block.static, "v_s": block.velocity}
    symbols |= {"F_v": block.viscous, "F_0": block.load or None}
    return [title(block), _friction_curve(friction), *notation.settings(symbols)]

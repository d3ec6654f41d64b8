"""Traced values: running ordinary arithmetic and numpy calls on them records an expression graph."""

import math
import operator
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ...blocks.errors import BlockidError
from ...blocks.maths import clip, count_below, pick
from ...blocks.parameters import Value

LANES = 8
"""How many numbers a wide value holds: one for each parameter of a group, or each run of a batch."""

TESTS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not"})
_LARGEST_UNROLLED_POWER = 64


def _binary(op: str, swapped: bool = False) -> Callable[["Expr", Any], Value]:
    def method(self: "Expr", other: Any) -> Value:
        if not isinstance(other, Expr | float | int | Real | np.bool_) and np.ndim(other):
            return NotImplemented
        return apply(op, other, self) if swapped else apply(op, self, other)

    return method


class Expr:
    """One operation on earlier values and plain floats, or a symbol, which has an `index` and no operands.

    The symbols are "param" (fixed during a run), "state", "input" and "unit" (1 on one lane, 0 on the rest).
    """

    __slots__ = ("index", "op", "operands", "varying", "wide")

    def __init__(self, op: str, operands: tuple[Value, ...] = (), index: int = 0, wide: bool = False) -> None:
        varying = op in ("state", "input")
        for operand in operands:
            if type(operand) is Expr:
                wide, varying = wide or operand.wide, varying or operand.varying
        self.op, self.operands, self.index = op, operands, index
        self.wide: bool = wide
        self.varying: bool = varying

    @staticmethod
    def apply(op: str, *operands: Value) -> Value:
        return apply(op, *operands)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", swapped=True)
    __lt__, __gt__ = _binary("lt"), _binary("lt", swapped=True)
    __le__, __ge__ = _binary("le"), _binary("le", swapped=True)
    __and__, __rand__ = _binary("and"), _binary("and", swapped=True)
    __or__, __ror__ = _binary("or"), _binary("or", swapped=True)
    __eq__, __ne__ = _binary("eq"), _binary("ne")
    __hash__ = object.__hash__

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("not", self)

    def __floordiv__(self, other: Value) -> Value:
        return np.floor(self / other)

    def __mod__(self, other: Value) -> Value:
        return self - other * (self // other)

    def __rfloordiv__(self, other: Value) -> Value:
        return np.floor(other / self)

    def __rmod__(self, other: Value) -> Value:
        return other - self * (other // self)

    def __bool__(self) -> NoReturn:
        raise BlockidError(
            "a Python `if`, `and`, `or`, `min` or `max` cannot look at a signal or parameter, because the "
            "equations are traced once for all values. Write np.where(condition, a, b), np.minimum or "
            "np.maximum, and join conditions with & and |."
        )

    def __float__(self) -> NoReturn:
        raise BlockidError(
            "a signal or parameter cannot become a plain float while the equations are traced. "
            "Call numpy (np.sin) instead of math (math.sin), and collect values in lists."
        )

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Value, **options: Any) -> Value:
        plain_call = method == "__call__" and not options
        rule = _numpy_rule(function.__name__ if plain_call else f"{function.__name__}.{method}")
        if any(isinstance(operand, np.ndarray | list | tuple) and np.ndim(operand) for operand in operands):
            return np.frompyfunc(rule, len(operands), 1)(*(np.array(x, dtype=object) for x in operands))
        return rule(*operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, options: dict[str, Any]) -> Value:
        return _numpy_rule(function.__name__)(*operands, **options)


def symbols(kind: str, count: int, wide: bool = False, first: int = 0) -> list[Expr]:
    return [Expr(kind, (), index, wide) for index in range(first, first + count)]


def with_slope(value: Value, like: Value) -> Value:
    """`value`, with the derivatives of `like`."""
    return apply("slope", value, like)


def held(value: Value) -> Value:
    """`value`, with no derivatives."""
    return with_slope(value, 0.0)


def apply(op: str, *given: Value) -> Value:
    """Record an operation, unless known operands already settle its result."""
    operands = tuple([x if type(x) is Expr or type(x) is float else _plain(x) for x in given])
    known = [type(x) is float for x in operands]
    if all(known):
        with np.errstate(all="ignore"):
            return float(_ON_FLOATS[op](*map(np.float64, operands)))
    simpler = _simplified(op, operands, known) if any(known) else None
    return Expr(op, operands) if simpler is None else simpler


def _plain(value: Any) -> Value:
    return value.item() if isinstance(value, np.ndarray) and value.dtype == object else float(value)


def _simplified(op: str, operands: tuple[Value, ...], known: list[bool]) -> Value | None:
    first, last = operands[0], operands[-1]
    if op in ("add", "mul"):
        number, other = (first, last) if known[0] else (last, first)
        if number == 0:
            return other if op == "add" else 0.0
        return None if op == "add" or abs(number) != 1 else other if number > 0 else -other
    if op == "sub" and (first if known[0] else last) == 0:
        return -last if known[0] else first
    if op == "div" and (first == 0 if known[0] else last == 1):
        return first
    if op == "pow" and known[1]:
        return _known_power(first, last)
    if op == "where" and known[0]:
        return operands[1] if first else last
    if op == "where" and known[1] and known[2] and operands[1] == last:
        return last
    if op == "pick" and known[0]:
        return operands[1 + int(clip(np.nan_to_num(first), 0, len(operands) - 2))]
    return None


def _known_power(base: Expr, exponent: float) -> Value | None:
    if exponent == 0.5:
        return apply("sqrt", base)
    if not exponent.is_integer() or abs(exponent) > _LARGEST_UNROLLED_POWER:
        return None
    if exponent <= 0:
        return 1 / base**-exponent if exponent else 1.0
    if exponent == 1:
        return base
    half = (base.operands[0] if base.op == "abs" else base) ** (exponent // 2)
    return half * half * (base if exponent % 2 else 1.0)


def ordered(roots: Iterable[Value]) -> list[Expr]:
    """Every traced value that the roots need, each after its operands."""
    seen: set[Expr] = set()
    order: list[Expr] = []
    stack: list[tuple[Expr | None, Any]] = [(None, iter(roots))]
    while stack:
        for operand in stack[-1][1]:
            if type(operand) is Expr and operand not in seen:
                seen.add(operand)
                stack.append((operand, iter(operand.operands)))
                break
        else:
            if (finished := stack.pop()[0]) is not None:
                order.append(finished)
    return order


def rewritten(roots: Iterable[Value], rule: Callable[[Expr, tuple[Value, ...]], Value | None]) -> list[Value]:
    """The roots rebuilt from the symbols up. The rule gets each value and its new operands; None keeps it."""
    roots = list(roots)
    new: dict[Value, Value] = {}
    for node in ordered(roots):
        operands = tuple([new[x] if type(x) is Expr else x for x in node.operands])
        result = rule(node, operands)
        if result is None:
            result = node if all(map(operator.is_, operands, node.operands)) else apply(node.op, *operands)
        new[node] = result
    return [new[root] if type(root) is Expr else _plain(root) for root in roots]


def substituted(roots: Iterable[Value], values: dict[Expr, Value]) -> list[Value]:
    return rewritten(roots, lambda node, _: values.get(node))


def _numpy_rule(name: str) -> Callable[..., Value]:
    if name in _PRIMITIVES:
        return lambda *operands: apply(_PRIMITIVES[name], *operands)
    if name not in _DERIVED:
        supported = ", ".join(sorted([*_PRIMITIVES, *_DERIVED]))
        raise BlockidError(f"np.{name} cannot be compiled. Write it with: {supported}.")
    return _DERIVED[name]


_PRIMITIVES = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "power": "pow", "float_power": "pow",
    "negative": "neg", "absolute": "abs", "fabs": "abs", "copysign": "copysign", "sqrt": "sqrt",
    "floor": "floor", "ceil": "ceil", "rint": "rint", "exp": "exp", "expm1": "expm1", "tanh": "tanh",
    "log": "log", "log1p": "log1p", "sin": "sin", "cos": "cos", "arctan2": "atan2", "where": "where",
    "less": "lt", "less_equal": "le", "equal": "eq", "not_equal": "ne",
    "logical_and": "and", "logical_or": "or", "logical_not": "not", "bitwise_and": "and", "bitwise_or": "or",
}  # fmt: skip

_ON_FLOATS: dict[str, Callable[..., Any]] = {
    op: getattr(np, name) for name, op in _PRIMITIVES.items() if "bitwise" not in name
} | {
    "slope": lambda value, like: value,
    "pick": lambda index, *table: pick(table, index),
    "count_below": lambda x, *table: count_below(table, x),
}

_DERIVED: dict[str, Callable[..., Value]] = {
    "greater": lambda a, b: apply("lt", b, a),
    "greater_equal": lambda a, b: apply("le", b, a),
    # A NaN in the first operand comes through, so that a limit does not hide a diverging signal.
    "maximum": lambda a, b: apply("where", apply("lt", a, b), b, a),
    "minimum": lambda a, b: apply("where", apply("lt", b, a), b, a),
    "clip": lambda a, a_min=None, a_max=None: clip(a, a_min, a_max),
    "sign": lambda x: np.where(x == 0, 0.0, np.copysign(1.0, x)),
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, x > 0),
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    "round": np.rint,
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "cbrt": lambda x: np.copysign(abs(x) ** (1 / 3), x),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "log10": lambda x: np.log(x) / math.log(10),
    "log2": lambda x: np.log(x) / math.log(2),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arctan": lambda x: np.arctan2(x, 1.0),
    "arcsin": lambda x: np.arctan2(x, np.sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: np.arctan2(np.sqrt((1 - x) * (1 + x)), x),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
}

# On an array of traced values, numpy calls the method of that name on each: np.tanh(W @ x) needs Expr.tanh.
for _name in (*_PRIMITIVES, *_DERIVED):
    setattr(Expr, _name, lambda *operands, name=_name: _numpy_rule(name)(*operands))

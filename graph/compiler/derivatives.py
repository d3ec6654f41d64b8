"""The rules of differentiation. Nobody else writes a derivative."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...blocks.parameters import Value
from .expression import TESTS, Expr, apply, ordered

_FLAT = TESTS | {"floor", "ceil", "rint", "count_below"}
_SELECTING = frozenset({"where", "pick", "slope"})


def _unless_zero(x: Value, slope: Value) -> Value:
    """A root is infinitely steep at 0. Taking 0 there keeps sqrt(max(x, 0)) free of NaN."""
    return np.where(x == 0, 0.0, slope)


_PARTIALS: dict[str, Callable[..., Sequence[Value]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "sub": lambda y, a, b: (1.0, -1.0),
    "mul": lambda y, a, b: (b, a),
    "div": lambda y, a, b: (apply("div", 1.0, b), -y * apply("div", 1.0, b)),
    "pow": lambda y, a, b: (_unless_zero(a, b * y / a), _unless_zero(a, y * apply("log", a))),
    "neg": lambda y, a: (-1.0,),
    "abs": lambda y, a: (np.copysign(1.0, a),),
    "copysign": lambda y, a, b: (np.copysign(1.0, a) * np.copysign(1.0, b), 0.0),
    "sqrt": lambda y, a: (_unless_zero(a, 0.5 / y),),
    "exp": lambda y, a: (y,),
    "expm1": lambda y, a: (y + 1,),
    "tanh": lambda y, a: (1 - y * y,),
    "log": lambda y, a: (1 / a,),
    "log1p": lambda y, a: (1 / (1 + a),),
    "sin": lambda y, a: (np.cos(a),),
    "cos": lambda y, a: (-np.sin(a),),
    "atan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
}

Tangent = tuple[Value, Value]
"""factor * direction. Apart, a chain of scalar operations costs scalar work and leaves the lanes alone."""

ZERO: Tangent = (0.0, 0.0)


def moving_operands(node: Expr) -> list[Expr]:
    """The operands whose derivatives reach this value."""
    operands = () if node.op in _FLAT else node.operands[1:] if node.op in _SELECTING else node.operands
    return [operand for operand in operands if type(operand) is Expr]


def combined(tangent: Tangent) -> Value:
    return apply("mul", *tangent)


def tangent_of(node: Expr, tangents: dict[Any, Tangent]) -> Tangent:
    """The tangent of a value, from those of its operands."""
    if node.op in _FLAT:
        return ZERO
    given = [tangents.get(operand, ZERO) for operand in node.operands]
    if node.op == "slope":
        return given[1]
    if node.op in _SELECTING:
        selector, choices = node.operands[0], given[1:]
        directions = {id(choice[1]): choice[1] for choice in choices if choice is not ZERO}
        if len(directions) == 1:
            return apply(node.op, selector, *(factor for factor, _ in choices)), *directions.values()
        return (1.0, apply(node.op, selector, *map(combined, choices))) if directions else ZERO
    partials = _PARTIALS[node.op](node, *node.operands)
    terms = [
        (apply("mul", partial, tangent[0]), tangent[1])
        for partial, tangent in zip(partials, given, strict=True)
        if tangent is not ZERO
    ]
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    if terms[0][1] is terms[1][1]:
        return terms[0][0] + terms[1][0], terms[0][1]
    return 1.0, combined(terms[0]) + combined(terms[1])


def derivatives(values: Sequence[Value], symbol: Expr) -> list[Value]:
    """d value / d symbol within one step, as traced values that can be differentiated again."""
    tangents: dict[Any, Tangent] = {symbol: (1.0, 1.0)}
    for node in ordered(values):
        if node is not symbol and any(operand in tangents for operand in moving_operands(node)):
            tangents[node] = tangent_of(node, tangents)
    return [combined(tangents.get(value, ZERO)) for value in values]


def is_affine(values: Sequence[Value], variables: Sequence[Expr]) -> bool:
    """Whether the values are a + b1 x1 + b2 x2 + ... in these variables, with a and b free of them."""
    reached = set(variables)
    for node in ordered(values):
        hits = [operand in reached for operand in node.operands]
        if any(hits):
            scaling = (node.op == "mul" and not all(hits)) or (node.op == "div" and not hits[1])
            if not (node.op in ("add", "sub", "neg") or scaling or (node.op in ("where", "pick") and not hits[0])):
                return False
            reached.add(node)
    return True

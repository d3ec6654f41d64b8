"""Long sums of weighted past values, as dot products.

Written term by term, each addition waits for the one before. As one operation they run on SIMD lanes.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ...blocks.parameters import Value
from .expression import Expr, apply, ordered, rewritten

SHORTEST_DOT = 16
_SUMS = ("add", "sub")

Term = tuple[float, Value]
"""A sign and a value."""


def with_dots(roots: Sequence[Value]) -> list[Value]:
    """The roots, in which "dot" has some weights as its first operands, and as many states in a row as its last."""
    nodes = ordered(roots)
    readings = Counter(id(x) for x in (*roots, *(operand for node in nodes for operand in node.operands)))
    inner = {id(x) for node in nodes if node.op in _SUMS for x in node.operands if readings[id(x)] == 1}
    open_sums: dict[int, list[Term]] = {}

    def rule(node: Expr, operands: tuple[Value, ...]) -> Value | None:
        if node.op not in _SUMS:
            return None
        terms, right = (open_sums.pop(id(old), [(1.0, new)]) for old, new in zip(node.operands, operands, strict=True))
        terms += [(-sign, value) for sign, value in right] if node.op == "sub" else right
        if id(node) in inner:
            open_sums[id(node)] = terms
            return None
        return _regrouped(terms) if len(terms) >= SHORTEST_DOT else None

    return rewritten(roots, rule)


def _weighted_state(value: Value) -> tuple[Value, Expr] | None:
    if type(value) is Expr and value.op == "mul":
        for weight, state in (value.operands, value.operands[::-1]):
            if type(state) is Expr and state.op == "state" and not getattr(weight, "varying", False):
                return weight, state
    return None


def _regrouped(terms: Sequence[Term]) -> Value | None:
    products = {number: found for number, (_, value) in enumerate(terms) if (found := _weighted_state(value))}
    by_state = sorted(products, key=lambda number: products[number][1].index)
    rest, total = dict(enumerate(terms)), 0.0
    for _, run in groupby(enumerate(by_state), lambda pair: products[pair[1]][1].index - pair[0]):
        numbers = [number for _, number in run]
        if len(numbers) >= SHORTEST_DOT:
            weights = [apply("mul", rest.pop(number)[0], products[number][0]) for number in numbers]
            total = total + Expr("dot", (*weights, *(products[number][1] for number in numbers)))
    if len(rest) == len(terms):
        return None
    for sign, value in rest.values():
        total = total + value if sign > 0 else total - value
    return total

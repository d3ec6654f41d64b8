"""One time step, described for the compiler."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from ...blocks.parameters import Value
from .expression import Expr, rewritten


@dataclass(frozen=True, eq=False)
class Program:
    """What to compute at each sample, as traced values of "param", "state" and "input" symbols."""

    parameter_count: int
    states: Sequence[Expr]
    """The state symbols, numbered from 0."""
    updates: Sequence[Value]
    """The next value of each."""
    outputs: Sequence[Value] = ()
    """Recorded at each sample."""
    totals: Sequence[Value] = ()
    """Summed over the samples."""
    lanes: Sequence[Sequence[Expr]] = ()
    """The directions of differentiation. Each moves a parameter, or the initial value of some states."""
    jacobians: Sequence[Value] = ()
    """Values whose derivatives are recorded at each sample."""
    gradients: Sequence[Value] = ()
    """Values whose derivatives are summed over the samples."""
    grams: Sequence[Sequence[Value]] = ()
    """For each list, the sum of d d' over the samples and over its values, d being a value's derivatives."""
    spread: bool = False
    """Whether the lanes hold separate runs instead. All parameters, states and outputs are then wide."""

    def differentiated(self) -> list[Value]:
        return [*self.jacobians, *self.gradients, *chain(*self.grams)]

    def merged(self) -> tuple["Program", Hashable]:
        """The same program with repeated work done once, and a key that only equal programs share."""
        fields = [self.states, self.updates, self.outputs, self.totals, self.jacobians, self.gradients]
        groups = [*fields, *self.lanes, *self.grams]
        values, key = merge_repeats(chain(*groups))
        remaining = iter(values)
        states, updates, outputs, totals, jacobians, gradients, *rest = (
            [next(remaining) for _ in group] for group in groups
        )
        lanes, grams = rest[: len(self.lanes)], rest[len(self.lanes) :]
        program = Program(
            self.parameter_count, states, updates, outputs, totals, lanes, jacobians, gradients, grams, self.spread
        )
        return program, (key, tuple(map(len, groups)), len(lanes), self.parameter_count, self.spread)


def merge_repeats(roots: Iterable[Value]) -> tuple[list[Value], Hashable]:
    """The roots with equal subexpressions shared, and a description of them that can be compared."""
    unique: dict[Hashable, Expr] = {}
    numbers: dict[Expr, int] = {}

    def name(value: Value) -> int | str:
        return numbers[value] if type(value) is Expr else value.hex()

    def first_equal(node: Expr, operands: tuple[Value, ...]) -> Expr:
        description = (node.op, node.index, node.wide, *map(name, operands))
        if description not in unique:
            unique[description] = new = Expr(node.op, operands) if operands else node
            numbers[new] = len(numbers)
        return unique[description]

    values = rewritten(roots, first_equal)
    return values, (tuple(unique), tuple(map(name, values)))

"""Normal distributions carried through the traced operations of a time step."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Expr, derivatives, is_affine, ordered, substituted, symbols
from .belief import Belief, Normal, weighted_sum
from .quadrature import Rule, fitted_line, inserted, piecewise_rule, smooth_rule

MOST_STEPS = 64
"""The most thresholds of one table at which quadrature is cut."""
_ROUNDING_OFFSETS = {"floor": -0.5, "ceil": 0.5, "rint": 0.0}
_CUTS_OF_A_CURVE = (-1.2, 0.0, 1.2)
_SMOOTH_POINTS, _JOINT_POINTS = 9, 5


class Propagation:
    """Gives each traced value a `Normal`, under the belief as it stands when the value is first asked for.

    - Affine operations are exact.
    - A function of one uncertain value, its `base`, is replaced by its regression line on that value, plus an
      independent error for the variance left over. Its mean and variance are then right, where a tangent at
      the mean would bias both. The function may span several blocks.
    - A block that is nonlinear in several uncertain values at once is regressed as a whole on those that enter it.
      Its tangent would jump at every corner, and the likelihood with it.
    - Rounding adds a uniform error.
    """

    def __init__(
        self,
        belief: Belief,
        leaves: Mapping[Expr, Normal],
        borders: Sequence[Value],
        before_jumps: Collection[Value],
    ) -> None:
        """`leaves` are the uncertain symbols, and `borders` what blocks put out. Values `before_jumps` are bases."""
        self.belief, self._normals, self._before_jumps = belief, dict(leaves), set(before_jumps)
        self.exact = True
        """Whether everything asked for so far is affine."""
        self._bases: dict[Expr, Expr] = {leaf: leaf for leaf in leaves}
        """For each uncertain value, the one that it is a function of, which may be itself."""
        self._curved: set[Expr] = set()
        """The values that are not affine in their base."""
        self._regressed: set[Expr] = set()
        self._tangled: set[Expr] = set()
        """The values that follow a nonlinear operation on several bases, within its block."""
        self._borders = {*leaves, *borders}
        for node in ordered(borders):
            if operands := self._uncertain_operands(node):
                self._classify(node, operands)

    def _uncertain_operands(self, node: Expr) -> list[Expr]:
        return [x for x in node.operands if x in self._bases]

    def _base_of(self, operand: Expr) -> Expr:
        return operand if operand in self._before_jumps else self._bases[operand]

    def _is_straight(self, operand: Value) -> bool:
        return operand in self._before_jumps or operand not in self._curved

    def _classify(self, node: Expr, operands: Sequence[Expr]) -> None:
        (base, *others), affine = {self._base_of(x) for x in operands}, self._is_affine(node)
        if (others and not affine) or any(x in self._tangled and x not in self._borders for x in operands):
            self._tangled.add(node)
        if others or node in self._tangled or node.op in _ROUNDING_OFFSETS:
            self._bases[node] = node
            return
        self._bases[node] = base
        if not (affine and all(map(self._is_straight, operands))):
            self._curved.add(node)
            # Scaling and shifting stay outside the regression, so that all users of a curve share its error.
            if not (affine and len(operands) == 1):
                self._regressed.add(node)

    def _isolated(self, node: Expr) -> tuple[Value, dict[Expr, Expr]]:
        """The node's operation on symbols of its own, and the symbol for each traced operand."""
        traced = dict.fromkeys(x for x in node.operands if isinstance(x, Expr))
        stand_ins = dict(zip(traced, symbols("input", len(traced)), strict=True))
        return Expr.apply(node.op, *(stand_ins.get(x, x) for x in node.operands)), stand_ins

    def _is_affine(self, node: Expr) -> bool:
        operation, stand_ins = self._isolated(node)
        return is_affine([operation], [stand_ins[x] for x in self._uncertain_operands(node)])

    def normal(self, value: Value) -> Normal:
        if value not in self._bases:
            return Normal(value)
        pending = [value]
        while pending:
            node = pending.pop()
            if node in self._normals:
                continue
            arguments = self._arguments(node)
            if missing := [x for x in arguments if x not in self._normals]:
                pending += [node, *missing]
            elif node in self._regressed or node in self._tangled:
                self._normals[node] = self._regression(node, arguments)
            else:
                self._normals[node] = self._operation(node)
        return self._normals[value]

    def _arguments(self, node: Expr) -> list[Expr]:
        """The uncertain values that this one is worked out from."""
        if node in self._regressed:
            return [self._bases[node]]
        found, pending = set(), self._uncertain_operands(node)
        if node not in self._tangled:
            return pending
        while pending:
            if (x := pending.pop()) not in found:
                found.add(x)
                pending += [] if x in self._borders else self._uncertain_operands(x)
        # With the nonlinear ones first, in one order, the results of a block share most of their points.
        arguments = [x for x in self._bases if x in found and x in self._borders]
        return sorted(arguments, key=lambda x: is_affine([node], [x]))

    def _operation(self, node: Expr) -> Normal:
        """An affine operation, or rounding."""
        if node.op in _ROUNDING_OFFSETS:
            self.exact, x = False, self.normal(node.operands[0])
            return Normal(x.offset + _ROUNDING_OFFSETS[node.op], {**x.form, **self.belief.new_error(1 / 12)})
        operation, stand_ins = self._isolated(node)
        operands = {symbol: self.normal(x) for x, symbol in stand_ins.items()}
        uncertain = {symbol: x.form for symbol, x in operands.items() if x.form}
        offset, *slopes = substituted(
            [operation, *(derivatives([operation], symbol)[0] for symbol in uncertain)],
            {symbol: x.offset for symbol, x in operands.items()},
        )
        return Normal(offset, weighted_sum(zip(slopes, uncertain.values(), strict=True)))

    def _regression(self, node: Expr, arguments: Sequence[Expr]) -> Normal:
        """f = E[f] + the sum of E[z f] z over independent axes z + leftover. The axes are varied one at a time."""
        belief, self.exact = self.belief, False
        means = {x: belief.mean(self._normals[x]) for x in arguments}
        centre = substituted([node], means)[0] if len(arguments) > 1 else 0.0
        average, leftover, terms = centre, 0.0, []
        for axis, reaches in belief.axes([self._normals[x] for x in arguments]):
            rule = smooth_rule(_JOINT_POINTS) if node in self._tangled else self._rule(node, *means.values(), *reaches)
            moves = ({x: means[x] + reach * z for x, reach in zip(means, reaches, strict=True)} for z, _ in rule)
            shift, rise, rest = fitted_line(rule, [substituted([node], move)[0] - centre for move in moves])
            average, leftover = average + shift, leftover + rest
            terms.append((rise, axis))
        return belief.normal(average, weighted_sum([*terms, (1.0, belief.new_error(leftover))]))

    def _rule(self, node: Expr, mean: Value, spread: Value) -> Rule:
        """Quadrature that is cut wherever the function has a corner or a jump."""
        base = self._bases[node]
        parts = [x for x in ordered([node]) if x is not base and self._bases.get(x) is base]
        steps = [x for x in parts if x.op == "count_below" and x.operands[0] is base and base in self._before_jumps]
        tables = [[(edge - mean) / spread for edge in x.operands[1:]] for x in steps]
        tables = [table for table in tables if len(table) <= MOST_STEPS]
        cuts, loose = tables[0] if tables else [], [cut for table in tables[1:] for cut in table]
        for switch in (switch for part in parts for switch in self._switches(part)):
            level, slope = substituted([switch, derivatives([switch], base)[0]], {base: mean})
            loose.append(-level / (np.where(slope == 0, 1.0, slope) * spread))
        if not cuts and not loose:
            return smooth_rule(_SMOOTH_POINTS)
        if isinstance(derivatives(derivatives([node], base), base)[0], Expr):
            loose = [*_CUTS_OF_A_CURVE, *loose]
        for cut in loose:
            cuts = inserted(cuts, cut)
        return piecewise_rule(cuts)

    def _switches(self, node: Expr) -> Iterator[Value]:
        """Affine functions of the base, at whose zeros this operation changes from one formula to another."""
        if node.op in ("abs", "copysign"):
            yield from (x for x in self._straight_branches(node.operands[-1]) if x in self._bases)
        elif node.op in ("lt", "le"):
            left, right = (self._straight_branches(x) for x in node.operands)
            yield from (a - b for a in left for b in right if a in self._bases or b in self._bases)

    def _straight_branches(self, value: Value) -> list[Value]:
        if self._is_straight(value):
            return [value]
        choices = value.operands[1:] if value.op == "where" else ()
        return [branch for choice in choices for branch in self._straight_branches(choice)]

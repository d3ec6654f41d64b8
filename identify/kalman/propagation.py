"""Normal distributions carried through the traced operations of a time step."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Expr, derivatives, is_affine, ordered, substituted, symbols
from ...graph.compiler.expression import TESTS, apply
from .belief import Belief, Normal, weighted_sum
from .quadrature import Rule, inserted, piecewise_rule, smooth_rule

MOST_STEPS = 64
"""The most thresholds of one table at which quadrature is cut."""
_ROUNDING_OFFSETS = {"floor": -0.5, "ceil": 0.5, "rint": 0.0}
_CUTS_OF_A_CURVE = (-1.2, 0.0, 1.2)


class Propagation:
    """Gives each traced value a `Normal`, under the belief as it stands when the value is first asked for.

    - Affine operations are exact.
    - A function of one uncertain value, its `base`, is replaced by its regression line on that value, plus an
      independent error for the variance left over. Its mean and variance are then right, where a tangent at
      the mean would bias both. The function may span several blocks.
    - A product of two uncertain values gets its exact mean and variance too, and rounding adds a uniform error.
    - Other functions of several uncertain values are replaced by their tangent.
    """

    def __init__(
        self,
        belief: Belief,
        leaves: Mapping[Expr, Normal],
        roots: Sequence[Value],
        before_jumps: Collection[Value],
    ) -> None:
        """`leaves` are the uncertain symbols. The inputs of blocks that jump are always bases."""
        self.belief, self._normals, self._before_jumps = belief, dict(leaves), set(before_jumps)
        self.exact = True
        """Whether everything asked for so far is affine."""
        self._bases: dict[Expr, Expr] = {leaf: leaf for leaf in leaves}
        """For each uncertain value, the one that it is a function of, which may be itself."""
        self._curved: set[Expr] = set()
        """The values that are not affine in their base."""
        self._regressed: set[Expr] = set()
        for node in ordered(roots):
            if operands := self._uncertain_operands(node):
                self._classify(node, operands)

    def _uncertain_operands(self, node: Expr) -> list[Expr]:
        return [x for x in node.operands if x in self._bases]

    def _base_of(self, operand: Expr) -> Expr:
        return operand if operand in self._before_jumps else self._bases[operand]

    def _is_straight(self, operand: Value) -> bool:
        return operand in self._before_jumps or operand not in self._curved

    def _classify(self, node: Expr, operands: Sequence[Expr]) -> None:
        base, *others = {self._base_of(x) for x in operands}
        if others or node.op in _ROUNDING_OFFSETS:
            self._bases[node] = node
            return
        self._bases[node], affine = base, self._is_affine(node)
        if not (affine and all(map(self._is_straight, operands))):
            self._curved.add(node)
            # Scaling and shifting stay outside the regression, so that all users of a curve share its error.
            if node.op not in TESTS and not (affine and len(operands) == 1):
                self._regressed.add(node)

    def _isolated(self, node: Expr) -> tuple[Value, dict[Expr, Expr]]:
        """The node's operation on symbols of its own, and the symbol for each traced operand."""
        traced = dict.fromkeys(x for x in node.operands if isinstance(x, Expr))
        stand_ins = dict(zip(traced, symbols("input", len(traced)), strict=True))
        return apply(node.op, *(stand_ins.get(x, x) for x in node.operands)), stand_ins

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
            regressed = node in self._regressed
            needed = [self._bases[node]] if regressed else self._uncertain_operands(node)
            if missing := [x for x in needed if x not in self._normals]:
                pending += [node, *missing]
            else:
                self._normals[node] = self._regression(node) if regressed else self._operation(node)
        return self._normals[value]

    def _operation(self, node: Expr) -> Normal:
        belief, affine = self.belief, self._is_affine(node)
        self.exact &= affine
        if node.op in _ROUNDING_OFFSETS:
            x = self.normal(node.operands[0])
            return Normal(x.offset + _ROUNDING_OFFSETS[node.op], {**x.form, **belief.new_error(1 / 12)})
        operation, stand_ins = self._isolated(node)
        operands = {symbol: self.normal(x) for x, symbol in stand_ins.items()}
        uncertain = {symbol: x for symbol, x in operands.items() if x.form}
        centre, *slopes = substituted(
            [operation, *(derivatives([operation], symbol)[0] for symbol in uncertain)],
            {symbol: x.offset if affine else belief.mean(x) for symbol, x in operands.items()},
        )
        form = weighted_sum(zip(slopes, (x.form for x in uncertain.values()), strict=True))
        if affine:
            return Normal(centre, form)
        if node.op == "mul" and len(uncertain) == 2:
            a, b = uncertain.values()
            variance, shared = belief.covariances(a, [a, b])
            leftover = belief.new_error(variance * belief.variance(b) + shared * shared)
            return belief.normal(centre + shared, {**form, **leftover})
        return belief.normal(centre, {} if node.op in TESTS else form)

    def _regression(self, node: Expr) -> Normal:
        """f(x) = E[f] + E[z f] z + leftover, with z = (x - mean) / spread."""
        belief, base = self.belief, self._bases[node]
        self.exact, x = False, self._normals[base]
        mean = belief.mean(x)
        # A spread of 0 would leave the slope undefined, and this much changes no result.
        spread = np.sqrt(np.maximum(belief.variance(x), 0.0) + 1e-18 * mean * mean + 1e-60)
        rule = self._rule(node, mean, spread)
        values = [substituted([node], {base: mean + spread * z})[0] for z, _ in rule]
        average = sum(weight * f for (_, weight), f in zip(rule, values, strict=True))
        deviations = [(z, weight, f - average) for (z, weight), f in zip(rule, values, strict=True)]
        rise = sum(weight * z * f for z, weight, f in deviations)
        leftover = sum(weight * (f - rise * z) ** 2 for z, weight, f in deviations)
        form = weighted_sum([(rise / spread, x.form), (1.0, belief.new_error(leftover))])
        return belief.normal(average, form)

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
            return smooth_rule()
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

"""A traced prediction, written as a sum of (product of unknowns) x (regressor) by following it back in time."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count

import networkx as nx

from ...blocks.parameters import Value
from ...graph.compiler import Expr, derivatives, is_affine, ordered, rewritten

Product = tuple[int, ...]
"""The slots of the unknowns that multiply a regressor, the one furthest downstream first."""
Terms = dict[Product, Value]
"""A sum, as the regressor of each product. That of the empty product is the known part."""
Part = tuple[Product, Value, Value, int]
"""A product of unknowns, a known factor, and a value as it was some samples ago."""

_MOST_PARTS = 200_000


class NotLinear(Exception):
    """The prediction has no such form. The message says why."""


class Expansion:
    """Regressors of one traced step. Values that they need from earlier samples get delay lines, as new states.

    `auxiliary` states depend on the estimate, but stand as regressors the way they were last computed.
    """

    def __init__(
        self,
        states: Sequence[Expr],
        updates: Sequence[Value],
        unknowns: Mapping[Expr, int],
        auxiliary: Collection[Expr] = (),
    ) -> None:
        self.states, self.updates, self._unknowns = list(states), list(updates), unknowns
        self._auxiliary = set(auxiliary)
        self._lines: dict[Expr, Expr] = {}
        self._opened: set[Expr] = set()
        self._placed: set[int] = set()

    def _trace(self, roots: Sequence[Value]) -> None:
        self._network = dependencies(self.states, self.updates, roots)
        self._network.remove_edges_from(list(self._network.in_edges(self._auxiliary)))
        self.uncertain = reached_from(self._network, self._unknowns)
        """The values that depend on an unknown."""

    def in_full(self, means: Sequence[Value]) -> list[Terms]:
        """Expand everything, until each regressor is a function of the measured signals alone."""
        self._trace(means)
        return [self._expanded(mean, by_key_terms=False) for mean in means]

    def by_key_terms(self, mean: Value) -> Terms:
        """Expand each hidden signal once, where it is first met, and let its other occurrences stand."""
        self._trace([mean])
        return self._expanded(mean, by_key_terms=True)

    def _expanded(self, mean: Value, by_key_terms: bool) -> Terms:
        total: Terms = defaultdict(float)
        queue: list[tuple[tuple[int, int], int, Part]] = [((0, 0), 0, ((), 1.0, mean, 0))]
        for number in count(1):
            if not queue:
                break
            product, factor, value, lag = part = heapq.heappop(queue)[2]
            if not self._is_uncertain(value) or (by_key_terms and not self._brings_news(value)):
                total[product] = total[product] + factor * self._delayed(value, lag)
                continue
            if len(set(product)) < len(product) or lag > len(self.states) or number > _MOST_PARTS:
                raise NotLinear("an unknown block feeds back a signal that is not measured")
            parts = list(self._parts(*part))
            if not parts and not by_key_terms:
                raise NotLinear("an unknown acts from inside a nonlinear function")
            if not parts:
                total[product] = total[product] + factor * self._delayed(value, lag)
            if value.varying and value.operands:
                self._opened.add(value)
            for index, new in enumerate(parts):
                self._placed.update(new[0])
                # Key terms are the shortest products. Otherwise, going deep first finds a feedback soonest.
                rank = (len(new[0]), new[3]) if by_key_terms else (-new[3], 0)
                heapq.heappush(queue, (rank, number * _MOST_PARTS + index, new))
        return {key: value for key, value in total.items() if type(value) is Expr or value != 0}

    def _is_uncertain(self, value: Value) -> bool:
        return type(value) is Expr and value in self.uncertain

    def _brings_news(self, value: Expr) -> bool:
        """Whether expanding this value can reach an unknown that has no term yet."""
        unopened = nx.restricted_view(self._network, self._opened, [])
        if not value.varying or value not in unopened:
            return not value.varying
        reached = nx.ancestors(unopened, value)
        return any(symbol in reached and slot not in self._placed for symbol, slot in self._unknowns.items())

    def _parts(self, product: Product, factor: Value, value: Expr, lag: int) -> Iterator[Part]:
        """The same quantity as a sum, one operation further back. Nothing where the operation is not linear."""
        operands = value.operands
        if value.op == "state":
            yield product, factor, self.updates[value.index], lag + 1
        elif not value.varying and (terms := self._affine_terms(value)):
            yield from ((product + key, factor, known, lag) for key, known in terms.items())
        elif value.op in ("add", "sub", "neg"):
            signs = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)}[value.op]
            yield from ((product, factor * sign, x, lag) for sign, x in zip(signs, operands, strict=True))
        elif value.op == "div" and not self._is_uncertain(operands[1]):
            yield product, factor / self._delayed(operands[1], lag), operands[0], lag
        elif value.op == "mul":
            first, second = sorted(operands, key=lambda x: (self._is_uncertain(x), getattr(x, "varying", 0)))
            if not self._is_uncertain(first):
                yield product, factor * self._delayed(first, lag), second, lag
            elif not first.varying:
                terms = self._affine_terms(first)
                yield from ((product + key, factor * known, second, lag) for key, known in terms.items())
        else:
            yield from ((product + key, factor, x, lag) for key, x in self._affine_terms(value).items())

    def _affine_terms(self, value: Expr) -> Terms:
        """The terms of a value that is affine in the unknowns and reads no uncertain state; else none."""
        nodes = [node for node in ordered([value]) if node in self.uncertain]
        symbols = [node for node in nodes if node in self._unknowns]
        if any(node.op == "state" for node in nodes) or not is_affine([value], symbols):
            return {}
        terms: Terms = {(self._unknowns[symbol],): derivatives([value], symbol)[0] for symbol in symbols}
        rest = rewritten([value], partial(_at_zero, set(symbols)))[0]
        return terms | ({(): rest} if type(rest) is Expr or rest != 0 else {})

    def _delayed(self, value: Value, lag: int) -> Value:
        for _ in range(lag if type(value) is Expr and value.varying else 0):
            if value not in self._lines:
                self._lines[value] = Expr("state", index=len(self.states))
                self.states.append(self._lines[value])
                self.updates.append(value)
            value = self._lines[value]
        return value


def _at_zero(symbols: Collection[Expr], node: Expr, operands: tuple[Value, ...]) -> Value | None:
    """These symbols are 0, and so is any entry of a table of them. Otherwise a curve would keep a term of zeros."""
    empty = node.op == "pick" and all(type(x) is float and x == 0 for x in operands[1:])
    return 0.0 if empty or node in symbols else None


def dependencies(states: Sequence[Expr], updates: Sequence[Value], roots: Sequence[Value] = ()) -> nx.DiGraph:
    """An edge from each traced value to those computed from it, in this sample or the next."""
    network = nx.DiGraph()
    network.add_nodes_from([*states, *ordered([*roots, *updates])])
    pairs = [*((x, node) for node in network for x in node.operands), *zip(updates, states, strict=True)]
    network.add_edges_from((source, target) for source, target in pairs if type(source) is Expr)
    return network


def reached_from(network: nx.DiGraph, symbols: Iterable[Expr]) -> set[Expr]:
    """Those of the symbols that are in the network, and all that depends on them."""
    return {node for layer in nx.bfs_layers(network, [x for x in symbols if x in network]) for node in layer}

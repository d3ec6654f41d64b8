"""The checks on a diagram, and the order in which its signals are computed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, islice
from typing import Any

from ..blocks.block import Block
from ..blocks.errors import BlockidError, blaming, listing, suggestion
from ..blocks.maths import is_zero
from ..blocks.parameters import Role, Value, whole_number
from ..blocks.subsystem import Subsystem
from .compiler import Expr, ordered, symbols

MOST_BLOCKS = 10_000
MOST_STATES = 2_000_000
MOST_COEFFICIENTS = 100_000
MOST_OPERATIONS = 1_000_000
DEEPEST_NESTING = 20


def flattened(blocks: Mapping[str, Block], depth: int = 0) -> dict[str, Block]:
    """The blocks with every subsystem taken apart, in the order of their names."""
    if depth > DEEPEST_NESTING:
        raise BlockidError(f"Graphs are nested more than {DEEPEST_NESTING} deep. Flatten some of them.")
    flat: dict[str, Block] = {}
    for key, block in blocks.items():
        if not isinstance(block, Block):
            hint = "Call it with the names of its inputs." if callable(block) else "Use a block, such as Gain(2)('u')."
            raise BlockidError(f"Block {key!r} is {block!r:.60}, which is not a block. {hint}")
        if len(block.inputs) != block.input_count():
            example = ", ".join(f"'signal{number + 1}'" for number in range(block.input_count()))
            raise BlockidError(
                f"Block {key!r} takes {block.input_count()} input(s) but is wired to {len(block.inputs)}. "
                f"Write {type(block).__name__}(...){f'({example})' if example else ''}."
            )
        flat |= flattened(block.parts(key), depth + 1) if isinstance(block, Subsystem) else {key: block}
        if len(flat) > MOST_BLOCKS:
            raise BlockidError(f"The graph has more than {MOST_BLOCKS:,} blocks. Split it into smaller ones.")
    return dict(sorted(flat.items()))


def signal_names(key: str, block: Block) -> list[str]:
    return [f"{key}.{port}" for port in block.ports()] or [key]


def compiled_in(value: Any, role: Role) -> bool:
    return isinstance(value, float) and role.compiles_in(value)


def outputs_of(block: Block, state: Sequence[Value], inputs: Sequence[Value]) -> Sequence[Value]:
    """A bound block's outputs, as a list even when there is one."""
    result = block.output(state, *inputs)
    outputs = list(result) if block.ports() and hasattr(result, "__len__") else [result]
    if len(outputs) != (len(block.ports()) or 1) or not all(map(_is_number, outputs)):
        raise BlockidError(f"output must return {len(block.ports()) or 1} number(s), not {result!r:.60}.")
    return outputs


def update_of(block: Block, state: Sequence[Value], inputs: Sequence[Value]) -> Sequence[Value]:
    result = block.update(state, *inputs)
    if not hasattr(result, "__len__") or len(result) != len(state) or not all(map(_is_number, result)):
        raise BlockidError(f"update must return a list of {len(state)} number(s), not {result!r:.60}.")
    return result


def _is_number(value: Any) -> bool:
    return isinstance(value, Expr | float | int) or getattr(value, "shape", None) == ()


class Wiring:
    """Flat blocks that are known to fit together."""

    def __init__(self, blocks: Mapping[str, Block], dt: float | None) -> None:
        self.blocks = blocks
        self.producers = {name: key for key, block in blocks.items() for name in signal_names(key, block)}
        self._edges: list[tuple[str, str, bool]] = []
        _check_parameter_count(blocks)
        operations = 0
        for (key, block), size in zip(blocks.items(), state_sizes(blocks, dt or 1.0), strict=True):
            self._check_wires(key, block)
            with blaming(key):
                feedthrough, count = _traced(block, size, dt or 1.0)
                if (operations := operations + count) > MOST_OPERATIONS:
                    raise BlockidError(f"a time step takes over {MOST_OPERATIONS:,} operations. Lower the orders.")
            for name, direct in zip(signal_names(key, block), feedthrough, strict=True):
                self._edges += [(wire, name, wire in direct) for wire in dict.fromkeys(block.inputs)]
        self.order = self._computing_order()

    @cached_property
    def network(self) -> Any:
        """A networkx graph of the signals, with an edge from each input of a block to each of its outputs.

        An edge is marked `direct` where the output needs that input within the same sample.
        """
        import networkx as nx  # It takes longer to import than a first simulation takes to compile and run.

        network = nx.DiGraph()
        network.add_nodes_from(self.producers)
        network.add_edges_from((wire, name, {"direct": direct}) for wire, name, direct in self._edges)
        return network

    def _check_wires(self, key: str, block: Block) -> None:
        for wire in block.inputs:
            if wire not in self.producers:
                ports = [name for name in self.producers if name.startswith(f"{wire}.")]
                advice = f"Choose from {listing(ports)}." if ports else suggestion(wire, self.producers)
                raise BlockidError(f"Block {key!r} reads {wire!r}, which no block puts out. {advice}")

    def _computing_order(self) -> list[str]:
        sorter = TopologicalSorter[str](dict.fromkeys(self.producers, ()))
        for wire, name, direct in self._edges:
            if direct:
                sorter.add(name, wire)
        try:
            return list(sorter.static_order())
        except CycleError as error:
            cycle = error.args[1][:-1]
            raise BlockidError(
                f"Algebraic loop: {' -> '.join([*cycle, cycle[0]])}. Each of {listing(cycle)} needs the one "
                "before it within the same sample. Put a Delay in the loop, or give a transfer function "
                "in it b[0] = 0."
            ) from None


def state_sizes(blocks: Mapping[str, Block], dt: float) -> list[int]:
    sizes, total = [], 0
    for key, block in blocks.items():
        with blaming(key):
            sizes.append(whole_number(block.state_size(dt), "the number of states", most=MOST_STATES))
            if (total := total + sizes[-1]) > MOST_STATES:
                raise BlockidError(f"the graph has more than {MOST_STATES:,} states. Shorten its delays.")
    return sizes


def _check_parameter_count(blocks: Mapping[str, Block]) -> None:
    """Refuse a graph that would take long even to trace. Tables and zeros cost no arithmetic."""
    total = 0
    for key, block in blocks.items():
        working = (None for _, value, role in block.entries() if not (role.table or is_zero(value)))
        total += len(list(islice(working, MOST_COEFFICIENTS + 1)))
        if total > MOST_COEFFICIENTS:
            raise BlockidError(
                f"Block {key!r} takes the graph past {MOST_COEFFICIENTS:,} coefficients. Lower its order."
            )


def _traced(block: Block, size: int, dt: float) -> tuple[list[set[str]], int]:
    """Try the equations, for the wires that each output needs within the sample and a count of operations."""
    inputs, state = symbols("input", 1 if block.source else len(block.inputs)), symbols("state", size)
    unknown = {name: Expr("param") for name, value, role in block.entries() if not compiled_in(value, role)}
    bound = block.bound(unknown, dt)
    updates, outputs = update_of(bound, state, inputs), outputs_of(bound, state, inputs)
    wires = dict(zip(inputs, block.inputs, strict=False))
    work = ordered(value for value in chain(updates, outputs) if getattr(value, "operands", ()))
    feedthrough = [{wires[x] for x in ordered([output]) if x in wires} for output in outputs]
    return feedthrough, sum(1 for node in work if node.operands)

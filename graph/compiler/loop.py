"""A program's step as the lines of a loop: where its inputs, states, tables and results are kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

from ...blocks.parameters import Value
from .expression import LANES, Expr, ordered
from .gram import gram_address
from .instructions import Table, type_of
from .nest import FRAME_HEAD, FRAME_TAIL, Nest

CHUNK = 4096
"""Samples between updates of the totals. A run that is cut at multiples of this gives the same bits."""
_GRAM_CHUNK = 128
"""The same with Gram matrices, so that their rows stay in the nearest cache."""
_SHORTEST_RING = 12
_MOST_IN_REGISTERS = 150
"""A step of more operations keeps its states and constants in memory. LLVM would spill them, slowly."""


@dataclass
class Step:
    """A program after differentiation. Each output and total is paired with whether it is wide."""

    parameter_size: int
    lanes: int
    states: Sequence[Expr]
    updates: Sequence[Value]
    outputs: Sequence[tuple[Value, bool]]
    totals: Sequence[tuple[Value, bool]]
    grams: Sequence[Sequence[Sequence[Value]]]
    """Indexed by matrix, then by group of lanes, then by row."""


def width(wide: bool) -> int:
    return LANES if wide else 1


@dataclass
class _Ring:
    """States that only pass a value along, in a buffer that holds them twice so that no read wraps round."""

    first: int
    size: int
    wide: bool
    buffer: str = ""
    window: str = ""


class Loop:
    """LLVM text for a step, and the sizes of the arrays that it works on."""

    def __init__(self, step: Step) -> None:
        self._step, self._writer = step, Nest()
        *self.state_offsets, self.state_size = accumulate((width(x.wide) for x in step.states), initial=0)
        sizes = [*(width(wide) for _, wide in step.totals), *((LANES * len(gram)) ** 2 for gram in step.grams)]
        *self._total_offsets, self.total_size = accumulate(sizes, initial=0)
        self.scratch_size = 0
        self._tables: dict[tuple[object, ...], Table] = {}

        rings = self._find_rings()
        self._ring_of = {index: ring for ring in rings for index in range(ring.first, ring.first + ring.size)}
        plain = [state for state in step.states if state.index not in self._ring_of]
        updates = [step.updates[index] for index in (*(x.index for x in plain), *(ring.first for ring in rings))]
        results = [value for value, _ in chain(step.outputs, step.totals)]
        nodes = ordered(chain(updates, results, *chain(*step.grams)))
        self.input_count = 1 + max((node.index for node in nodes if node.op == "input"), default=-1)
        self.wide_inputs = {node.index for node in nodes if node.op == "input" and node.wide}

        self._strides = self._lane_strides()
        for ring in rings:
            self._open_ring(ring)
        self._crowded = sum(1 for node in nodes if node.varying and node.operands) > _MOST_IN_REGISTERS
        self._write_step(nodes, plain)
        self._close_rings(rings)
        columns = self.input_count + len(step.outputs)
        self.frame_size = len(FRAME_HEAD) + columns + len(FRAME_TAIL)
        per_run = {"parameters": step.parameter_size, "states": self.state_size, "totals": self.total_size}
        self.text = self._writer.text(columns, per_run, _GRAM_CHUNK if step.grams else CHUNK)
        self.work = 1 + len(self._writer.body) + sum(len(gram[0]) for gram in step.grams) * step.lanes**2 // LANES
        """Roughly, the instructions that one sample takes."""

    def _write_step(self, nodes: Sequence[Expr], plain: Sequence[Expr]) -> None:
        # A state in memory is stored as soon as its next value is known, which frees a register.
        waiting = defaultdict(list)
        for state in plain:
            waiting[self._step.updates[state.index] if self._crowded else None].append(state)
        for node in nodes:
            if node.operands:
                self._write(node)
                for state in waiting.pop(node, ()):
                    self._carry(state)
        self._record_outputs()
        self._sum_totals()
        self._fill_grams()
        for state in chain(*waiting.values()):
            self._carry(state)

    def _at(self, lines: list[str]) -> Nest:
        return self._writer.at(lines)

    def _reserve(self, size: int) -> str:
        pointer = self._at(self._writer.setup).offset("%scratch", self.scratch_size)
        self.scratch_size += -(-size // LANES) * LANES
        return pointer

    def _lane_strides(self) -> str:
        writer = self._at(self._writer.setup)
        return writer.emit(f"mul {type_of(True, 'i64')} {writer.splat('%samples', 'i64')}, {writer.lane_numbers()}")

    def _column(self, word: int, rows_per_run: int) -> str:
        """The address of the current sample in one of the frame's arrays."""
        writer = self._at(self._writer.setup)
        start = writer.emit(f"load ptr, ptr {writer.offset('%frame', len(FRAME_HEAD) + word)}")
        rows = writer.emit(f"mul i64 %run, {rows_per_run}")
        start = writer.offset(start, writer.emit(f"mul i64 {rows}, %samples"))
        return self._at(writer.body).offset(start, "%k")

    def _stored(self, index: int) -> str:
        """The address of a state in the run's array."""
        return self._writer.offset("%states", self.state_offsets[index])

    def _address(self, symbol: Expr) -> str:
        if symbol.op == "param":
            return self._at(self._writer.setup).offset("%parameters", symbol.index, symbol.wide)
        ring = self._ring_of.get(symbol.index)
        if ring is None:
            return self._at(self._writer.body).offset("%states", self.state_offsets[symbol.index])
        return self._at(self._writer.body).offset(ring.window, symbol.index - ring.first, ring.wide)

    def _fetch(self, value: Value) -> None:
        """Load a symbol when it is first read. Most entries of a long table or delay never are."""
        writer = self._writer
        if type(value) is not Expr or value in writer.registers:
            return
        if value.op == "unit":
            register = writer.operation(value)
        elif value.op == "input":
            pointer = self._column(value.index, LANES if value.wide else 0)
            register = writer.gather(pointer, self._strides) if value.wide else writer.load(pointer)
        elif value.op == "state" and value.index not in self._ring_of and not self._crowded:
            register = f"%state{value.index}"
        else:
            register = writer.load(self._address(value), value.wide)
        writer.registers[value] = register

    def _operand(self, value: Value, wide: bool) -> str:
        self._fetch(value)
        return self._writer.operand(value, wide)

    def _write(self, node: Expr) -> None:
        writer, operands = self._writer, node.operands
        lines = writer.body if node.varying else writer.setup
        if node.op == "dot":
            tables = self._table(operands[: len(operands) // 2]), self._table(operands[len(operands) // 2 :])
            register = self._at(lines).dot(*tables)
        elif node.op in ("pick", "count_below"):
            self._fetch(operands[0])
            table = self._table(operands[1:])
            self._at(lines)
            x = operands[0]
            register = writer.pick(table, x) if node.op == "pick" else writer.count_below(table, x, node.wide)
        else:
            if self._crowded and node.varying:
                operands = tuple(map(self._reloaded, operands))
            for operand in operands:
                self._fetch(operand)
            register = self._at(lines).operation(Expr(node.op, operands))
        writer.registers[node] = register

    def _reloaded(self, value: Value) -> Value:
        """A stand-in that reads a constant of the run from memory, at the place where it is used."""
        if type(value) is not Expr or value.varying or value.op == "unit":
            return value
        pointer, stand_in = self._table([value]).pointer, Expr("input", wide=value.wide)
        self._writer.registers[stand_in] = self._at(self._writer.body).load(pointer, value.wide)
        return stand_in

    def _table(self, entries: Sequence[Value]) -> Table:
        key = tuple(id(entry) if type(entry) is Expr else entry.hex() for entry in entries)
        if key not in self._tables:
            wide = any(type(entry) is Expr and entry.wide for entry in entries)
            pointer = self._address(entries[0]) if self._in_a_row(entries) else self._copied(entries, wide)
            self._tables[key] = Table(pointer, len(entries), wide)
        return self._tables[key]

    def _in_a_row(self, entries: Sequence[Value]) -> bool:
        """Whether the entries already lie side by side, among the parameters or in one ring."""
        first = entries[0]
        if not all(type(x) is Expr and (x.op, x.index) == (first.op, first.index + i) for i, x in enumerate(entries)):
            return False
        ring = self._ring_of.get(first.index) if first.op == "state" else None
        return first.op == "param" or (ring is not None and ring is self._ring_of.get(entries[-1].index))

    def _copied(self, entries: Sequence[Value], wide: bool) -> str:
        pointer = self._reserve(len(entries) * width(wide))
        for index, entry in enumerate(entries):
            value = self._operand(entry, wide)
            writer = self._at(self._writer.body if type(entry) is Expr and entry.varying else self._writer.setup)
            writer.store(value, writer.offset(pointer, index, wide), wide)
        return pointer

    def _record_outputs(self) -> None:
        for number, (output, wide) in enumerate(self._step.outputs):
            value = self._operand(output, wide)
            pointer = self._column(self.input_count + number, width(wide))
            if wide:
                self._writer.scatter(value, pointer, self._strides)
            else:
                self._writer.store(value, pointer)

    def _sum_totals(self) -> None:
        for number, (term, wide) in enumerate(self._step.totals):
            kind, value = type_of(wide), self._operand(term, wide)
            total = self._at(self._writer.body).emit(f"fadd contract {kind} %total{number}, {value}")
            self._writer.phis.append(f"%total{number} = phi {kind} [zeroinitializer, %chunk], [{total}, %sample.end]")
            writer = self._at(self._writer.chunk_end)
            pointer = writer.offset("%totals", self._total_offsets[number])
            writer.store(writer.emit(f"fadd {kind} {writer.load(pointer, wide)}, {total}"), pointer, wide)

    def _fill_grams(self) -> None:
        for offset, groups in zip(self._total_offsets[len(self._step.totals) :], self._step.grams, strict=True):
            rows = len(groups[0])
            buffer = self._reserve(len(groups) * _GRAM_CHUNK * rows * LANES)
            writer = self._at(self._writer.body)
            start = writer.offset(buffer, writer.emit(f"mul i64 %within, {rows}"), wide=True)
            for number, group in enumerate(groups):
                for row, entry in enumerate(group):
                    value = self._operand(entry, wide=True)
                    pointer = self._at(writer.body).offset(start, number * _GRAM_CHUNK * rows + row, wide=True)
                    writer.store(value, pointer, wide=True)
            filled = self._at(self._writer.chunk_end).emit(f"mul i64 %length, {rows}")
            arguments = f"ptr {buffer}, i64 {filled}, i64 {_GRAM_CHUNK * rows}, i64 {self._step.lanes}"
            matrix = writer.offset("%totals", offset)
            writer.lines.append(f"call void inttoptr (i64 {gram_address()} to ptr)({arguments}, ptr {matrix})")

    def _carry(self, state: Expr) -> None:
        value = self._operand(self._step.updates[state.index], state.wide)
        if self._crowded:
            self._fetch(state)  # Later equations may still read the old value.
            self._writer.store(value, self._address(state), state.wide)
            return
        writer = self._at(self._writer.chunk_start)
        start = writer.load(self._stored(state.index), state.wide)
        self._writer.phis.append(
            f"%state{state.index} = phi {type_of(state.wide)} [{start}, %chunk], [{value}, %sample.end]"
        )
        writer = self._at(self._writer.chunk_end)
        writer.store(value, self._stored(state.index), state.wide)

    def _find_rings(self) -> list[_Ring]:
        chains: list[_Ring] = []
        for state, update in zip(self._step.states, self._step.updates, strict=True):
            copies_a_state = type(update) is Expr and update.op == "state" and update.wide == state.wide
            if copies_a_state and update.index == state.index - 1:
                chains[-1].size += 1
            else:
                chains.append(_Ring(state.index, 1, state.wide))
        return [ring for ring in chains if ring.size >= _SHORTEST_RING]

    def _copy_ring(self, ring: _Ring, target: str, source: str) -> None:
        size = ("i64", str(8 * ring.size * width(ring.wide)))
        self._writer.call("void", "llvm.memcpy.p0.p0.i64", ("ptr", target), ("ptr", source), size, ("i1", "false"))

    def _open_ring(self, ring: _Ring) -> None:
        ring.buffer = self._reserve(2 * ring.size * width(ring.wide))
        writer = self._writer
        stored = self._stored(ring.first)
        for half in (0, ring.size):
            self._copy_ring(ring, writer.offset(ring.buffer, half, ring.wide), stored)
        ring.window = self._at(writer.body).offset(ring.buffer, f"%head{ring.first}", ring.wide)

    def _close_rings(self, rings: list[_Ring]) -> None:
        # Every read comes before the first write, which takes the place of a ring's oldest entry.
        newest = [self._operand(self._step.updates[ring.first], ring.wide) for ring in rings]
        for ring, value in zip(rings, newest, strict=True):
            writer, head = self._at(self._writer.body), f"%head{ring.first}"
            wraps = writer.emit(f"icmp eq i64 {head}, 0")
            moved = writer.emit(f"sub i64 {writer.emit(f'select i1 {wraps}, i64 {ring.size}, i64 {head}')}, 1")
            window = writer.offset(ring.buffer, moved, ring.wide)
            for half in (0, ring.size):
                writer.store(value, writer.offset(window, half, ring.wide), ring.wide)
            self._writer.chunk_start.insert(0, f"{head}.start = phi i64 [0, %run.ready], [{moved}, %chunk.end]")
            self._writer.phis.append(f"{head} = phi i64 [{head}.start, %chunk], [{moved}, %sample.end]")
            self._at(self._writer.run_end)
            self._copy_ring(ring, self._stored(ring.first), window)

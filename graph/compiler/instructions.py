"""Traced values as LLVM instructions."""

import struct
from dataclasses import dataclass
from functools import reduce

from ...blocks.parameters import Value
from .elementary import TABLE_BITS
from .expression import LANES, TESTS, Expr

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"abs": "fabs"} | {name: name for name in ("sqrt", "floor", "ceil", "rint", "copysign")}
_LONGEST_SCANNED_TABLE = 32
_PARTIAL_SUMS = 4


def bits(number: float) -> int:
    return int(struct.unpack("<Q", struct.pack("<d", number))[0])


def type_of(wide: bool, element: str = "double") -> str:
    return f"<{LANES} x {element}>" if wide else element


def literal(text: object, wide: bool, element: str = "double") -> str:
    return f"splat ({element} {text})" if wide else str(text)


@dataclass(frozen=True)
class Table:
    pointer: str
    size: int
    wide: bool


class Writer:
    """Writes instructions into two places: once for each run, or once for each sample.

    Work that depends only on parameters goes to the first, however deep in the equations it stands.
    """

    def __init__(self) -> None:
        self.setup: list[str] = []
        self.body: list[str] = []
        self.lines = self.setup
        self.declarations: set[str] = set()
        self.registers: dict[Expr, str] = {}
        self._conversions: dict[tuple[Expr, str, bool], str] = {}
        self._count = 0

    def emit(self, instruction: str) -> str:
        self._count += 1
        self.lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        self.declarations.add(f"declare {result} @{function}({', '.join(kind for kind, _ in arguments)})")
        instruction = f"call {result} @{function}({', '.join(f'{kind} {text}' for kind, text in arguments)})"
        if result != "void":
            return self.emit(instruction)
        self.lines.append(instruction)
        return ""

    def offset(self, pointer: str, count: str | int, wide: bool = False) -> str:
        return self.emit(f"getelementptr {type_of(wide)}, ptr {pointer}, i64 {count}")

    def load(self, pointer: str, wide: bool = False) -> str:
        return self.emit(f"load {type_of(wide)}, ptr {pointer}, align 8")

    def store(self, value: str, pointer: str, wide: bool = False) -> None:
        self.lines.append(f"store {type_of(wide)} {value}, ptr {pointer}, align 8")

    def splat(self, value: str, element: str = "double") -> str:
        vector = type_of(True, element)
        first = self.emit(f"insertelement {vector} poison, {element} {value}, i32 0")
        return self.emit(f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer")

    def lane_numbers(self) -> str:
        return f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>"

    def _lane_pointers(self, pointer: str, indices: str) -> tuple[tuple[str, str], ...]:
        pointers = self.emit(f"getelementptr double, ptr {pointer}, {type_of(True, 'i64')} {indices}")
        return ((type_of(True, "ptr"), pointers), ("i32", "8"), (type_of(True, "i1"), literal("true", True, "i1")))

    def gather(self, pointer: str, indices: str) -> str:
        function = f"llvm.masked.gather.v{LANES}f64.v{LANES}p0"
        return self.call(type_of(True), function, *self._lane_pointers(pointer, indices), (type_of(True), "poison"))

    def scatter(self, value: str, pointer: str, indices: str) -> None:
        function = f"llvm.masked.scatter.v{LANES}f64.v{LANES}p0"
        self.call("void", function, (type_of(True), value), *self._lane_pointers(pointer, indices))

    def operand(self, value: Value, wide: bool, element: str = "double") -> str:
        """A written value as a number ("double"), a truth ("i1") or a count ("i64"), on lanes if `wide`."""
        if type(value) is not Expr:
            return literal(f"0x{bits(value):016X}" if element == "double" else int(bool(value)), wide, element)
        natural = "i1" if value.op in TESTS else "i64" if value.op == "count_below" else "double"
        if (element, wide) == (natural, value.wide):
            return self.registers[value]
        if (value, element, wide) not in self._conversions:
            lines, self.lines = self.lines, self.body if value.varying else self.setup
            self._conversions[value, element, wide] = (
                self._converted(value, natural, element)
                if wide == value.wide
                else self.splat(self.operand(value, False, element), element)
            )
            self.lines = lines
        return self._conversions[value, element, wide]

    def _converted(self, value: Expr, natural: str, element: str) -> str:
        wide = value.wide
        if element == "double":
            cast = "uitofp" if natural == "i1" else "sitofp"
            return self.emit(f"{cast} {type_of(wide, natural)} {self.registers[value]} to {type_of(wide)}")
        number = f"{type_of(wide)} {self.operand(value, wide)}"
        if element == "i1":
            return self.emit(f"fcmp une {number}, zeroinitializer")
        whole = self.emit(f"fptosi {number} to {type_of(wide, 'i64')}")
        # Converting NaN or a huge number is undefined until frozen, and `pick` then clamps whatever it is.
        return self.emit(f"freeze {type_of(wide, 'i64')} {whole}")

    def operation(self, node: Expr) -> str:
        op, wide, kind = node.op, node.wide, type_of(node.wide)
        if op in ("and", "or", "not"):
            truths = [self.operand(x, wide, "i1") for x in (*node.operands, 1.0)]
            return self.emit(f"{'xor' if op == 'not' else op} {type_of(wide, 'i1')} {truths[0]}, {truths[1]}")
        if op == "where":
            test, *choices = node.operands
            yes, no = (self.operand(choice, wide) for choice in choices)
            truth = f"{type_of(test.wide, 'i1')} {self.operand(test, test.wide, 'i1')}"
            return self.emit(f"select {truth}, {kind} {yes}, {kind} {no}")
        if op == "unit":
            lanes = ", ".join(f"double {float(lane == node.index)}" for lane in range(LANES))
            return f"<{lanes}>"
        numbers = [self.operand(x, wide) for x in node.operands]
        if op in _ARITHMETIC:
            return self.emit(f"{_ARITHMETIC[op]} contract {kind} {numbers[0]}, {numbers[1]}")
        if op in _COMPARISONS:
            return self.emit(f"fcmp {_COMPARISONS[op]} {kind} {numbers[0]}, {numbers[1]}")
        if op == "neg":
            return self.emit(f"fneg contract {kind} {numbers[0]}")
        if op in _INTRINSICS:
            function = f"llvm.{_INTRINSICS[op]}.{f'v{LANES}' if wide else ''}f64"
            return self.call(kind, function, *((kind, number) for number in numbers))
        if op == "power_of_two":
            return self._power_of_two(numbers[0], wide)
        return self._library_call(op, numbers, wide)

    def _library_call(self, function: str, numbers: list[str], wide: bool) -> str:
        if not wide:
            return self.call("double", function, *(("double", number) for number in numbers))
        result = "poison"
        for lane in range(LANES):
            parts = [self.emit(f"extractelement {type_of(True)} {number}, i32 {lane}") for number in numbers]
            part = self._library_call(function, parts, wide=False)
            result = self.emit(f"insertelement {type_of(True)} {result}, double {part}, i32 {lane}")
        return result

    def _power_of_two(self, rounded: str, wide: bool) -> str:
        """2^(n/64) for the n in the low bits: a mantissa from the table, and the rest as exponent."""
        size, shift, whole = 2**TABLE_BITS, 52 - TABLE_BITS, type_of(wide, "i64")
        entries = ", ".join(f"i64 {bits(2 ** (j / size)) - (j << shift)}" for j in range(size))
        self.declarations.add(f"@powers = private constant [{size} x i64] [{entries}]")
        n = self.emit(f"bitcast {type_of(wide)} {rounded} to {whole}")
        row = self.emit(f"and {whole} {n}, {literal(size - 1, wide, 'i64')}")
        entry = self._entry(Table("@powers", size, False), row, wide)
        mantissa = self.emit(f"bitcast {type_of(wide)} {entry} to {whole}")
        exponent = self.emit(f"shl {whole} {n}, {literal(shift, wide, 'i64')}")
        return self.emit(f"bitcast {whole} {self.emit(f'add {whole} {mantissa}, {exponent}')} to {type_of(wide)}")

    def _entry(self, table: Table, index: str, wide_index: bool) -> str:
        if not wide_index:
            return self.load(self.offset(table.pointer, index, table.wide), table.wide)
        if table.wide:
            row = self.emit(f"mul {type_of(True, 'i64')} {index}, {literal(LANES, True, 'i64')}")
            index = self.emit(f"add {type_of(True, 'i64')} {row}, {self.lane_numbers()}")
        return self.gather(table.pointer, index)

    def pick(self, table: Table, index: Expr) -> str:
        whole, place = type_of(index.wide, "i64"), self.operand(index, index.wide, "i64")
        for function, limit in (("smax", 0), ("smin", table.size - 1)):
            name = f"llvm.{function}.{f'v{LANES}' if index.wide else ''}i64"
            place = self.call(whole, name, (whole, place), (whole, literal(limit, index.wide, "i64")))
        return self._entry(table, place, index.wide)

    def dot(self, weights: Table, values: Table) -> str:
        """In several sums at once, which do not wait for each other."""
        wide, vector = weights.wide or values.wide, type_of(True)

        def piece(table: Table, first: int, on_lanes: bool) -> str:
            pointer = self.offset(table.pointer, first, table.wide)
            return self.splat(self.load(pointer)) if wide and not table.wide else self.load(pointer, on_lanes)

        def added(total: str, first: int, on_lanes: bool) -> str:
            kind, (weight, value) = type_of(on_lanes), (piece(table, first, on_lanes) for table in (weights, values))
            product = self.emit(f"fmul contract {kind} {weight}, {value}")
            return self.emit(f"fadd contract {kind} {total}, {product}")

        # The newest values come last and singly: a wide load of what was just stored would stall.
        step, singles = (1, 0) if wide else (LANES, values.size % LANES or LANES)
        sums = ["zeroinitializer"] * _PARTIAL_SUMS
        for number, first in enumerate(reversed(range(singles, values.size, step))):
            sums[number % _PARTIAL_SUMS] = added(sums[number % _PARTIAL_SUMS], first, on_lanes=True)
        total = reduce(lambda a, b: self.emit(f"fadd {vector} {a}, {b}"), sums)
        if not wide:
            parts = [self.emit(f"extractelement {vector} {total}, i32 {lane}") for lane in range(LANES)]
            total = reduce(lambda a, b: self.emit(f"fadd double {a}, {b}"), parts)
        for first in reversed(range(singles)):
            total = added(total, first, on_lanes=False)
        return total

    def count_below(self, table: Table, x: Value, wide: bool) -> str:
        number = self.operand(x, wide)
        if not wide and table.size <= _LONGEST_SCANNED_TABLE:
            return self._count_by_scan(table, number)
        whole = type_of(wide, "i64")
        count, remaining = literal(0, wide, "i64"), table.size + 1
        while remaining > 1:
            half = remaining // 2
            probe = self.emit(f"add {whole} {count}, {literal(half - 1, wide, 'i64')}")
            below = self.emit(f"fcmp olt {type_of(wide)} {self._entry(table, probe, wide)}, {number}")
            # Arithmetic, since a select could become a branch that is mispredicted half the time.
            taken = self.emit(f"zext {type_of(wide, 'i1')} {below} to {whole}")
            stride = self.emit(f"mul {whole} {taken}, {literal(half, wide, 'i64')}")
            count, remaining = self.emit(f"add {whole} {count}, {stride}"), remaining - half
        return count

    def _count_by_scan(self, table: Table, number: str) -> str:
        size, row = table.size, f"<{table.size} x double>"
        entries = self.emit(f"load {row}, ptr {table.pointer}, align 8")
        first = self.emit(f"insertelement {row} poison, double {number}, i32 0")
        copies = self.emit(f"shufflevector {row} {first}, {row} poison, <{size} x i32> zeroinitializer")
        mask = self.emit(f"bitcast <{size} x i1> {self.emit(f'fcmp olt {row} {entries}, {copies}')} to i{size}")
        return self.call("i64", "llvm.ctpop.i64", ("i64", self.emit(f"zext i{size} {mask} to i64")))

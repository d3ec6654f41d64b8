"""The one loop of fixed shape behind the normal equations."""

from functools import cache

from .expression import LANES
from .instructions import Writer, type_of
from .machine import MachineCode, has_wide_registers


def gram_address() -> int:
    """The address of run(rows, count, stride, lanes, matrix), which adds each row row' to the matrix.

    `rows` holds `stride` wide values for each group of lanes in turn. The lower triangle is written, and
    parts of the rest.
    """
    # The sums of one tile must fit in the registers, and without AVX-512 a wide value takes two of the 16.
    return _compiled(LANES if has_wide_registers() else LANES // 2).address


@cache
def _compiled(height: int) -> MachineCode:
    """Works through the matrix in tiles of `height` rows and one group of lanes."""
    writer, vector = Writer(), type_of(wide=True)
    start: list[str] = []
    phis: list[str] = []
    body: list[str] = []
    end: list[str] = []
    for lane in range(height):
        writer.lines = start
        row = writer.emit(f"mul i64 {writer.emit(f'add i64 %top, {lane}')}, %groups")
        target = writer.offset("%matrix", writer.emit(f"add i64 {row}, %j"), wide=True)
        before = writer.load(target, wide=True)
        writer.lines = body
        factor = writer.splat(writer.load(writer.offset("%left", lane)))
        product = writer.emit(f"fmul contract {vector} {factor}, %right")
        total = writer.emit(f"fadd contract {vector} %sum{lane}, {product}")
        phis.append(f"%sum{lane} = phi {vector} [{before}, %tile], [{total}, %row]")
        writer.lines = end
        writer.store(total, target, wide=True)
    lines = [
        "define void @run(ptr %rows, i64 %count, i64 %stride, i64 %lanes, ptr %matrix) #0 {",
        "entry:", f"%padded = add i64 %lanes, {LANES - 1}", f"%groups = udiv i64 %padded, {LANES}", "br label %tile",
        "tile:",
        "%top = phi i64 [0, %entry], [%top.next, %tile.end]",
        "%j = phi i64 [0, %entry], [%j.next, %tile.end]",
        f"%i = udiv i64 %top, {LANES}", f"%top.lane = urem i64 %top, {LANES}",
        "%i.first = mul i64 %i, %stride", f"%lefts = getelementptr {vector}, ptr %rows, i64 %i.first, i64 %top.lane",
        "%j.first = mul i64 %j, %stride", f"%rights = getelementptr {vector}, ptr %rows, i64 %j.first",
        *start, "br label %row",
        "row:",
        "%k = phi i64 [0, %tile], [%k.next, %row]", *phis,
        f"%left = getelementptr {vector}, ptr %lefts, i64 %k",
        f"%right.at = getelementptr {vector}, ptr %rights, i64 %k",
        f"%right = load {vector}, ptr %right.at, align 8",
        *body,
        "%k.next = add i64 %k, 1", "%more.rows = icmp ult i64 %k.next, %count",
        "br i1 %more.rows, label %row, label %tile.end",
        "tile.end:", *end,
        "%diagonal = icmp eq i64 %i, %j", f"%down = select i1 %diagonal, i64 {height}, i64 0",
        "%top.next = add i64 %top, %down",
        "%across = add i64 %j, 1", "%j.next = select i1 %diagonal, i64 0, i64 %across",
        "%more.tiles = icmp ult i64 %top.next, %lanes",
        "br i1 %more.tiles, label %tile, label %done",
        "done:", "ret void", "}",
    ]  # fmt: skip
    return MachineCode("\n".join(lines))

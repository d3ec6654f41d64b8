"""The one loop of fixed shape behind the normal equations."""

from functools import cache

from .expression import LANES
from .instructions import Writer, type_of
from .machine import MachineCode


def gram_address() -> int:
    """The address of run(rows, count, stride, groups, matrix), which adds each row row' to the matrix.

    `rows` holds `stride` wide values for each group of lanes in turn. Only the blocks on and below the
    diagonal are written.
    """
    return _compiled().address


@cache
def _compiled() -> MachineCode:
    writer, vector = Writer(), type_of(wide=True)
    start: list[str] = []
    phis: list[str] = []
    body: list[str] = []
    end: list[str] = []
    for lane in range(LANES):
        writer.lines = start
        row = writer.emit(f"mul i64 {writer.emit(f'add i64 %top, {lane}')}, %groups")
        target = writer.offset("%matrix", writer.emit(f"add i64 {row}, %j"), wide=True)
        before = writer.load(target, wide=True)
        writer.lines = body
        factor = writer.splat(writer.load(writer.offset("%left", lane)))
        total = writer.emit(
            f"fadd contract {vector} %sum{lane}, {writer.emit(f'fmul contract {vector} {factor}, %right')}"
        )
        phis.append(f"%sum{lane} = phi {vector} [{before}, %block], [{total}, %row]")
        writer.lines = end
        writer.store(total, target, wide=True)
    lines = [
        "define void @run(ptr %rows, i64 %count, i64 %stride, i64 %groups, ptr %matrix) #0 {",
        "entry:", "br label %block",
        "block:",
        "%i = phi i64 [0, %entry], [%i.next, %block.end]",
        "%j = phi i64 [0, %entry], [%j.next, %block.end]",
        f"%top = mul i64 %i, {LANES}",
        "%i.first = mul i64 %i, %stride", f"%lefts = getelementptr {vector}, ptr %rows, i64 %i.first",
        "%j.first = mul i64 %j, %stride", f"%rights = getelementptr {vector}, ptr %rows, i64 %j.first",
        *start, "br label %row",
        "row:",
        "%k = phi i64 [0, %block], [%k.next, %row]", *phis,
        f"%left = getelementptr {vector}, ptr %lefts, i64 %k",
        f"%right.at = getelementptr {vector}, ptr %rights, i64 %k",
        f"%right = load {vector}, ptr %right.at, align 8",
        *body,
        "%k.next = add i64 %k, 1", "%more.rows = icmp ult i64 %k.next, %count",
        "br i1 %more.rows, label %row, label %block.end",
        "block.end:", *end,
        "%diagonal = icmp eq i64 %i, %j", "%down = zext i1 %diagonal to i64", "%i.next = add i64 %i, %down",
        "%across = add i64 %j, 1", "%j.next = select i1 %diagonal, i64 0, i64 %across",
        "%more.blocks = icmp ult i64 %i.next, %groups",
        "br i1 %more.blocks, label %block, label %done",
        "done:", "ret void", "}",
    ]  # fmt: skip
    return MachineCode("\n".join(lines))

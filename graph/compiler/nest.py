"""The loops over runs, chunks and samples, into which a program's lines are set."""

import platform
from collections.abc import Iterator, Mapping, Sequence

from .instructions import Writer

FRAME_HEAD = ("samples", "runs", "all_parameters", "all_states", "all_totals", "scratch")
"""A loop takes one array of 64-bit words: these, the address of each input and output, and then `FRAME_TAIL`."""
FRAME_TAIL = ("begin", "limit")
"""The sample to begin at, and one to stop before."""

_LONGEST_BLOCK = 400
_FLUSH_DENORMALS = 0x8040


class Nest(Writer):
    """A writer with the other places that a line can go, besides once for each run and once for each sample."""

    def __init__(self) -> None:
        super().__init__()
        self.chunk_start: list[str] = []
        self.phis: list[str] = []
        self.chunk_end: list[str] = []
        self.run_end: list[str] = []

    def at(self, lines: list[str]) -> "Nest":
        self.lines = lines
        return self

    def _float_mode(self) -> tuple[list[str], list[str]]:
        """Lines that flush denormals, which decaying states would crawl through, and lines that undo it."""
        enter: list[str] = []
        leave: list[str] = []
        if platform.machine().lower() in ("x86_64", "amd64"):
            writer = self.at(enter)
            before, during = writer.emit("alloca i32"), writer.emit("alloca i32")
            writer.call("void", "llvm.x86.sse.stmxcsr", ("ptr", before))
            mode = writer.emit(f"or i32 {writer.emit(f'load i32, ptr {before}')}, {_FLUSH_DENORMALS}")
            enter.append(f"store i32 {mode}, ptr {during}")
            writer.call("void", "llvm.x86.sse.ldmxcsr", ("ptr", during))
            self.at(leave).call("void", "llvm.x86.sse.ldmxcsr", ("ptr", before))
        return enter, leave

    def text(self, columns: int, sizes: Mapping[str, int], chunk: int) -> str:
        """The whole function. `sizes` are those of one run's parameters, states and totals."""
        enter, leave = self._float_mode()
        for word, name in (*enumerate(FRAME_HEAD), *enumerate(FRAME_TAIL, len(FRAME_HEAD) + columns)):
            kind = "ptr" if name in FRAME_HEAD[2:] else "i64"
            enter.append(f"%{name} = load {kind}, ptr {self.at(enter).offset('%frame', word)}")
        enter += ["%never = icmp slt i64 %samples, 0", "%end = call i64 @llvm.umin.i64(i64 %samples, i64 %limit)"]
        lines = [
            *sorted(self.declarations),
            "declare i64 @llvm.umin.i64(i64, i64)",
            "define void @run(ptr %frame) #0 {",
            "entry:", *enter, "br label %run.start",
            "run.start:",
            "%run = phi i64 [0, %entry], [%run.next, %run.end]",
            *(f"%{name} = getelementptr [{size} x double], ptr %all_{name}, i64 %run"
              for name, size in sizes.items()),
            *_in_blocks(self.setup, "setup"), "br label %run.ready",
            "run.ready:", "br label %chunk",
            "chunk:",
            "%first = phi i64 [%begin, %run.ready], [%k.next, %chunk.end]",
            *self.chunk_start,
            "%left = sub i64 %end, %first",
            f"%length = call i64 @llvm.umin.i64(i64 %left, i64 {chunk})",
            "%last = add i64 %first, %length", "br label %sample",
            "sample:",
            "%k = phi i64 [%first, %chunk], [%k.next, %sample.end]", *self.phis,
            "%within = sub i64 %k, %first",
            *_in_blocks(self.body, "body"), "br label %sample.end",
            "sample.end:",
            "%k.next = add i64 %k, 1",
            "%more.samples = icmp ult i64 %k.next, %last",
            "br i1 %more.samples, label %sample, label %chunk.end",
            "chunk.end:", *self.chunk_end,
            "%more.chunks = icmp ult i64 %k.next, %end",
            "br i1 %more.chunks, label %chunk, label %run.end",
            "run.end:", *self.run_end,
            "%run.next = add i64 %run, 1",
            "%more.runs = icmp ult i64 %run.next, %runs",
            "br i1 %more.runs, label %run.start, label %done",
            "done:", *leave, "ret void", "}",
        ]  # fmt: skip
        return "\n".join(lines)


def _in_blocks(lines: Sequence[str], name: str) -> Iterator[str]:
    """The lines, broken up by exits that are never taken. LLVM's time grows with the square of a block's length."""
    for first in range(0, len(lines), _LONGEST_BLOCK):
        if first:
            yield from (f"br i1 %never, label %done, label %{name}{first}", f"{name}{first}:")
        yield from lines[first : first + _LONGEST_BLOCK]

"""Trace one time step, differentiate it on SIMD lanes, and lower it to a loop over time."""

from .derivatives import derivatives, is_affine
from .expression import LANES, Expr, held, ordered, rewritten, substituted, symbols, with_slope
from .kernel import Array, Frame, Kernel, compile_program
from .program import Program, merge_repeats

__all__ = [
    "LANES",
    "Array",
    "Expr",
    "Frame",
    "Kernel",
    "Program",
    "compile_program",
    "derivatives",
    "held",
    "is_affine",
    "merge_repeats",
    "ordered",
    "rewritten",
    "substituted",
    "symbols",
    "with_slope",
]

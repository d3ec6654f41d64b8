"""Compiled programs, and the arrays that they run on."""

import ctypes
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...blocks.errors import BlockidError
from .elementary import expanded
from .expression import LANES
from .loop import FRAME_HEAD, Loop, Step, width
from .machine import MachineCode
from .program import Program, merge_repeats
from .tangents import differentiate

Array = NDArray[np.float64]

_KERNELS_KEPT = 128
_LONGEST_LOOP = 1_500_000
_kernels: OrderedDict[Hashable, "Kernel"] = OrderedDict()
_lock = threading.Lock()


def compile_program(program: Program) -> "Kernel":
    """The kernel of a program. Parameter values are arguments, so one structure compiles once."""
    program, key = program.merged()
    with _lock:
        if key not in _kernels:
            _kernels[key] = Kernel(program)
            if len(_kernels) > _KERNELS_KEPT:
                _kernels.popitem(last=False)
        _kernels.move_to_end(key)
        return _kernels[key]


class Kernel:
    """A compiled loop over time, which releases the GIL. Get one from `compile_program`.

    A run's state holds the program's states in order, and then their tangents.
    """

    def __init__(self, program: Program) -> None:
        tangents = differentiate(program)
        groups = len(tangents.groups)
        states = [*program.states, *tangents.states]
        lists = [
            [*program.updates, *tangents.updates],
            program.outputs,
            program.totals,
            *zip(*tangents.groups, strict=True),
        ]
        merged = iter(merge_repeats(expanded(chain(*lists)))[0])
        updates, outputs, totals, *derivatives = ([next(merged) for _ in values] for values in lists)
        remaining = iter(derivatives)
        jacobians, gradients = (
            [(entry, True) for _ in values for entry in next(remaining)]
            for values in (program.jacobians, program.gradients)
        )
        self.parameter_size = program.parameter_count * width(program.spread)
        step = Step(
            self.parameter_size,
            states,
            updates,
            [*((value, program.spread) for value in outputs), *jacobians],
            [*((value, program.spread) for value in totals), *gradients],
            [list(zip(*(next(remaining) for _ in rows), strict=True)) for rows in program.grams],
        )
        loop = Loop(step)
        if loop.text.count("\n") > _LONGEST_LOOP:
            raise BlockidError("The graph is too large to compile. Use fewer blocks or fewer free parameters.")
        self._code = MachineCode(loop.text)
        self.function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._code.address)
        self.address = self._code.address
        self.lanes, self.padded_lanes, self.spread = len(program.lanes), groups * LANES, program.spread
        self.output_count, self.jacobian_count = len(outputs), len(program.jacobians)
        self.total_count, self.gradient_count, self.gram_count = (
            len(totals),
            len(program.gradients),
            len(program.grams),
        )
        self.state_size, self.total_size, self.scratch_size = (
            loop.state_size,
            loop.total_size,
            loop.scratch_size,
        )
        self.input_count, self.wide_inputs = loop.input_count, loop.wide_inputs
        self._seeds = [loop.state_offsets[state.index] + lane for state, lane in tangents.seeds]
        self.lower_triangle = np.tri(self.lanes, dtype=bool)

    def initial_states(self, values: Array) -> Array:
        """Full states, a row for each run, from the values of the program's own."""
        states = np.zeros((len(values), self.state_size))
        states[:, : values.shape[1]] = values
        states[:, self._seeds] = 1.0
        return states

    def run(self, parameters: Array, states: Array, inputs: Sequence[Array], samples: int) -> "Frame":
        """Advance `states` in place. Runs have a row each, and share the narrow inputs."""
        frame = Frame(self, parameters, states, inputs, samples)
        frame.advance()
        return frame


class Frame:
    """A kernel tied to its arrays. `advance` can be called again and again after changing them in place.

    Compiled code can do the same: it calls `kernel.address`, a C function void(int64 *), on `words`.
    """

    def __init__(self, kernel: Kernel, parameters: Array, states: Array, inputs: Sequence[Array], samples: int) -> None:
        runs = len(parameters)
        inputs = inputs[: kernel.input_count]
        sizes = [samples * (runs * LANES if i in kernel.wide_inputs else 1) for i in range(kernel.input_count)]
        sizes += [runs * kernel.parameter_size, runs * kernel.state_size]
        for array, size in zip((*inputs, parameters, states), sizes, strict=True):
            if array.size < size or array.dtype != np.float64 or not array.flags.c_contiguous:
                raise TypeError("A kernel needs contiguous float64 arrays of the sizes it was compiled for.")
        self.kernel, self.parameters, self.states, self.inputs = kernel, parameters, states, inputs
        self.outputs = np.empty((kernel.output_count, runs * width(kernel.spread), samples))
        """Indexed by output, run and sample."""
        self._jacobians = np.empty((kernel.jacobian_count, kernel.padded_lanes // LANES, runs, LANES, samples))
        self._sums = np.zeros((runs, kernel.total_size))
        self._scratch = np.empty(kernel.scratch_size + LANES)
        line = 8 * LANES
        words = [
            samples,
            runs,
            *map(_address, (parameters, states, self._sums)),
            -(-_address(self._scratch) // line) * line,
        ]
        assert len(words) == len(FRAME_HEAD)
        words += [
            *map(_address, inputs),
            *_row_addresses(self.outputs, 1),
            *_row_addresses(self._jacobians, 2),
        ]
        self.words = np.array(words, dtype=np.int64)
        self._argument = _address(self.words) if samples and runs else None

    def advance(self) -> None:
        if self._argument is not None:
            self.kernel.function(self._argument)

    @property
    def jacobians(self) -> Array:
        """Indexed by value, run, lane and sample. With one run, this is a view of what the kernel writes."""
        count, groups, runs, _, samples = self._jacobians.shape
        by_run = self._jacobians.swapaxes(1, 2).reshape(count, runs, groups * LANES, samples)
        return by_run[:, :, : self.kernel.lanes]

    @property
    def totals(self) -> Array:
        """Indexed by run and total, which in a spread kernel has a column for each lane."""
        return self._sums[:, : self.kernel.total_count * width(self.kernel.spread)]

    @property
    def gradients(self) -> Array:
        """Indexed by run, value and lane."""
        kernel = self.kernel
        flat = self._sums[:, kernel.total_count :][:, : kernel.gradient_count * kernel.padded_lanes]
        return flat.reshape(len(flat), kernel.gradient_count, kernel.padded_lanes)[:, :, : kernel.lanes]

    @property
    def grams(self) -> Array:
        """Indexed by run, matrix, lane and lane."""
        kernel, size = self.kernel, self.kernel.padded_lanes
        flat = self._sums[:, kernel.total_size - kernel.gram_count * size**2 :]
        lower = flat.reshape(len(flat), kernel.gram_count, size, size)[..., : kernel.lanes, : kernel.lanes]
        return np.where(kernel.lower_triangle, lower, lower.swapaxes(2, 3))


def _address(array: NDArray[np.generic]) -> int:
    return int(array.__array_interface__["data"][0])


def _row_addresses(array: Array, axes: int) -> list[int]:
    """The address of each entry along the first axes."""
    count = array.shape[0] * (array.shape[1] if axes == 2 else 1)
    start = _address(array) if count else 0
    return [start + row * array.strides[axes - 1] for row in range(count)]

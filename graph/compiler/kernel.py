"""Compiled programs, and the arrays that they run on."""

import ctypes
import struct
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...blocks.errors import BlockidError
from .dots import SHORTEST_DOT, with_dots
from .elementary import expanded
from .expression import LANES
from .loop import CHUNK, Loop, Step, width
from .machine import MachineCode
from .program import Program, merge_repeats
from .tangents import Tangents, differentiate

Array = NDArray[np.float64]

_KERNELS_KEPT = 128
_LONGEST_LOOP = 1_500_000
_WORK_BETWEEN_RETURNS = 200_000_000
"""In instructions: about 30 ms."""
_EVERY_SAMPLE = (0, 2**62)
_CACHE_LINE = 64
_FLOAT = np.dtype(np.float64)
_word_at = ctypes.c_ssize_t.from_address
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


def _lowered(program: Program, tangents: Tangents) -> Step:
    """The program and its tangents together, in operations that the machine has."""
    states = [*program.states, *tangents.states]
    lists = [
        [*program.updates, *tangents.updates],
        program.outputs,
        program.totals,
        *zip(*tangents.groups, strict=True),
    ]
    roots = merge_repeats(expanded(chain(*lists)))[0]
    merged = iter(with_dots(roots) if len(program.states) >= SHORTEST_DOT else roots)
    updates, outputs, totals, *derivatives = ([next(merged) for _ in values] for values in lists)
    remaining = iter(derivatives)
    jacobians, gradients = (
        [(entry, True) for _ in values for entry in next(remaining)]
        for values in (program.jacobians, program.gradients)
    )
    return Step(
        program.parameter_count * width(program.spread),
        len(program.lanes),
        states,
        updates,
        [*((value, program.spread) for value in outputs), *jacobians],
        [*((value, program.spread) for value in totals), *gradients],
        [list(zip(*(next(remaining) for _ in rows), strict=True)) for rows in program.grams],
    )


class Kernel:
    """A compiled loop over time, which releases the GIL. Get one from `compile_program`.

    A run's state holds the program's states in order, and then their tangents.
    """

    def __init__(self, program: Program) -> None:
        tangents = differentiate(program)
        step = _lowered(program, tangents)
        loop = Loop(step)
        if loop.text.count("\n") > _LONGEST_LOOP:
            raise BlockidError("The graph is too large to compile. Use fewer blocks or fewer free parameters.")
        self._code = MachineCode(loop.text)
        self.function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._code.address)
        self.address = self._code.address
        self.lanes, self.padded_lanes, self.spread = len(program.lanes), len(tangents.groups) * LANES, program.spread
        self.output_count, self.jacobian_count = len(program.outputs), len(program.jacobians)
        self.total_count, self.gradient_count = len(program.totals), len(program.gradients)
        self.gram_count, self.parameter_size = len(program.grams), step.parameter_size
        self.state_size, self.total_size, self.scratch_size = loop.state_size, loop.total_size, loop.scratch_size
        self.input_count, self.wide_inputs = loop.input_count, loop.wide_inputs
        seeds = [loop.state_offsets[state.index] + lane for state, lane in tangents.seeds]
        self._rest = np.zeros((1, self.state_size))
        self._rest[:, seeds] = 1.0
        self.work = loop.work
        self.pack = struct.Struct(f"{loop.frame_size}q").pack

    def initial_states(self, values: Array) -> Array:
        """Full states, a row for each run, from the values of the program's own."""
        states = self._rest.repeat(len(values), 0)
        states[:, : values.shape[1]] = values
        return states

    def run(self, parameters: Array, states: Array, inputs: Sequence[Array], samples: int) -> "Frame":
        """Advance `states` in place. Runs have a row each, and share the narrow inputs."""
        frame = Frame(self, parameters, states, inputs, samples)
        frame.advance()
        return frame

    @cached_property
    def gram_places(self) -> NDArray[np.intp]:
        """Where among a run's sums each entry of each Gram matrix is. Only lower triangles are kept."""
        size, lanes = self.padded_lanes, np.arange(self.lanes)
        starts = self.total_size - size**2 * np.arange(self.gram_count, 0, -1)
        return np.asarray(
            starts[:, None, None] + size * np.maximum.outer(lanes, lanes) + np.minimum.outer(lanes, lanes)
        )


class Frame:
    """A kernel tied to its arrays. `advance` can be called again and again after changing them in place.

    Compiled code can do the same: it calls `kernel.address`, a C function void(int64 *), on `words`.
    """

    def __init__(self, kernel: Kernel, parameters: Array, states: Array, inputs: Sequence[Array], samples: int) -> None:
        runs = len(parameters)
        self.kernel, self.parameters, self.states = kernel, parameters, states
        self.inputs = inputs = inputs[: kernel.input_count]
        if len(inputs) < kernel.input_count:
            raise TypeError(f"The kernel reads {kernel.input_count} inputs.")
        self.outputs = np.empty((kernel.output_count, runs * width(kernel.spread), samples))
        """Indexed by output, run and sample."""
        self._sums = np.zeros((runs, kernel.total_size))
        self._scratch = np.empty(kernel.scratch_size + LANES)
        self.words = words = [
            samples,
            runs,
            _checked_address(parameters, runs * kernel.parameter_size),
            _checked_address(states, runs * kernel.state_size),
            _address(self._sums),
            -(-_address(self._scratch) // _CACHE_LINE) * _CACHE_LINE,
        ]
        for number, column in enumerate(inputs):
            words.append(_checked_address(column, samples * runs * LANES if number in kernel.wide_inputs else samples))
        if kernel.output_count:
            words += _row_addresses(self.outputs)
        if kernel.jacobian_count:
            self._jacobians = np.empty((kernel.jacobian_count * kernel.padded_lanes // LANES, runs, LANES, samples))
            words += _row_addresses(self._jacobians)
        words += _EVERY_SAMPLE

    def advance(self) -> None:
        """A long run returns to Python many times a second, so that Ctrl-C is heard."""
        kernel, (samples, runs, *_) = self.kernel, self.words
        if runs:
            stride = (1 + _WORK_BETWEEN_RETURNS // (kernel.work * runs * CHUNK)) * CHUNK
            for first in range(0, samples, stride):
                kernel.function(kernel.pack(*self.words[:-2], first, first + stride))

    def repeater(self) -> Callable[[], None]:
        """`advance` at the cost of one foreign call, for a frame of a few samples. It keeps the GIL."""
        return partial(ctypes.PYFUNCTYPE(None, ctypes.c_char_p)(self.kernel.address), self.kernel.pack(*self.words))

    @property
    def jacobians(self) -> Array:
        """Indexed by value, run, lane and sample. With one run, this is a view of what the kernel writes."""
        kernel, (samples, runs, *_) = self.kernel, self.words
        count, size = kernel.jacobian_count, kernel.padded_lanes
        if not count:
            return np.empty((0, runs, kernel.lanes, samples))
        by_run = self._jacobians.reshape(count, size // LANES, runs, LANES, samples).swapaxes(1, 2)
        return by_run.reshape(count, runs, size, samples)[:, :, : kernel.lanes]

    @property
    def totals(self) -> Array:
        """Indexed by run and total, which in a spread kernel has a column for each lane."""
        return self._sums[:, : self.kernel.total_count * width(self.kernel.spread)]

    @property
    def gradients(self) -> Array:
        """Indexed by run, value and lane."""
        kernel = self.kernel
        flat = self._sums[:, kernel.total_count : kernel.total_count + kernel.gradient_count * kernel.padded_lanes]
        return flat.reshape(len(flat), kernel.gradient_count, kernel.padded_lanes)[:, :, : kernel.lanes]

    @property
    def grams(self) -> Array:
        """Indexed by run, matrix, lane and lane."""
        return self._sums.take(self.kernel.gram_places, axis=1)


def _address(array: Array) -> int:
    """What PyArray_DATA reads: the field after the object's header. `array.ctypes` takes ten times as long."""
    return _word_at(id(array) + object.__basicsize__).value


def _checked_address(array: Array, size: int) -> int:
    if not (
        isinstance(array, np.ndarray) and array.size >= size and array.dtype == _FLOAT and array.flags.c_contiguous
    ):
        raise TypeError("A kernel needs contiguous float64 arrays of the sizes it was compiled for.")
    return _address(array)


def _row_addresses(array: Array) -> list[int]:
    start, stride = _address(array), array.strides[0]
    return [start + row * stride for row in range(len(array))]

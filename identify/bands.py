"""A block's curve or frequency response, with the band that the parameters' covariance gives it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..blocks import PID, ARMANoise, Integrator, TransferFunction
from ..blocks.continuous import ContinuousSystem
from ..blocks.errors import BlockidError, blaming, listing, suggestion
from ..blocks.parameters import Value
from ..graph import SignalGraph
from ..graph.compiler import Array, Program, compile_program, derivatives, is_affine, symbols
from ..graph.record import as_signal
from ..graph.wiring import outputs_of, signal_names, update_of

Complex = NDArray[np.complex128]
POINTS = 400
_MOST_STATES = 200
_FLAT = 0.05


def parameter_vector(graph: SignalGraph, values: Mapping[str, float]) -> Array:
    """Each slot's value from these, or else the graph's own, or else 0."""
    known = zip(graph.layout.names, graph.layout.values, strict=True)
    return np.nan_to_num([values.get(name, value) for name, value in known])


def normal_reach(level: float) -> float:
    """How many standard deviations either side hold this share of a normal distribution."""
    if not (isinstance(level, float) and 0 < level < 1):
        raise BlockidError(f"level is {level!r}, but must lie between 0 and 1, as in 0.95.")
    return NormalDist().inv_cdf((1 + level) / 2)


@dataclass(frozen=True, eq=False)
class Band:
    """y against x. At each x, the truth lies between `lower` and `upper` with the probability `level`."""

    x: Array
    y: Array
    std: Array
    """NaN where y depends on a parameter that is unidentifiable."""
    level: float

    def __post_init__(self) -> None:
        normal_reach(self.level)

    @property
    def lower(self) -> Array:
        return self.y - normal_reach(self.level) * self.std

    @property
    def upper(self) -> Array:
        return self.y + normal_reach(self.level) * self.std


@dataclass(frozen=True, eq=False)
class FrequencyResponse:
    frequency: Array
    """In hertz, or in cycles a sample where there is no sample time."""
    response: Complex
    magnitude: Band
    """As a plain ratio."""
    phase: Band
    """In degrees, without jumps of a whole turn."""


@dataclass(frozen=True)
class UncertainBlock:
    """The block that makes a signal, with `values` for its unknowns. The covariance is of `estimated`."""

    graph: SignalGraph
    signal: str
    dt: float | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    estimated: Sequence[str] = ()
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def key(self) -> str:
        producers = self.graph.wiring.producers
        if self.signal not in producers:
            raise BlockidError(f"The model has no signal {self.signal!r}. {suggestion(self.signal, producers)}")
        return producers[self.signal]

    @property
    def _block(self) -> Any:
        """With symbols for its parameters."""
        return self.graph.equations(self.dt).blocks[self.key]

    def _traced(self) -> tuple[list[Any], list[Any], Value, list[Value]]:
        """The symbols of the state and the inputs, the signal, and the next state."""
        block, span = self._block, self.graph.equations(self.dt).spans[self.key]
        size = span.stop - span.start
        state, inputs = symbols("input", size), symbols("input", len(block.inputs), first=size)
        with blaming(self.key):
            output = outputs_of(block, state, inputs)[signal_names(self.key, block).index(self.signal)]
            return state, inputs, output, list(update_of(block, state, inputs))

    @property
    def kind(self) -> Literal["static", "linear"] | None:
        """Whether the block has a curve, or else a frequency response, or neither."""
        block = self._block
        if isinstance(block, TransferFunction | ARMANoise | ContinuousSystem | PID | Integrator):
            return "linear"
        if not block.inputs:
            return None
        state, inputs, output, updates = self._traced()
        if not state:
            return "static" if len(inputs) == 1 else None
        linear = len(state) <= _MOST_STATES and is_affine([output, *updates], [*state, *inputs])
        return "linear" if linear else None

    def _evaluated(self, values: Sequence[Value], at: Array) -> tuple[Array, Array]:
        """The values with every input at `at`, by value and point; their slopes have an axis between."""
        layout, parameters = self.graph.layout, self.graph.equations(self.dt).parameters
        lanes = [[parameters[layout.slots[self.estimated[index]]]] for index in self._own]
        lanes = lanes or [symbols("param", 1)]  # A known block has no slopes, but a kernel needs a lane.
        kernel = compile_program(Program(len(parameters), [], [], values, lanes=lanes, jacobians=values))
        numbers, columns = parameter_vector(self.graph, self.values)[None], [at] * kernel.input_count
        frame = kernel.run(numbers, kernel.initial_states(np.zeros((1, 0))), columns, len(at))
        return frame.outputs[:, 0], frame.jacobians[:, 0, : len(self._own)]

    @property
    def _own(self) -> list[int]:
        """Where this block's parameters stand in `estimated`."""
        slots = self.graph.layout.slots
        own = {slots[f"{self.key}.{name}"] for name in self.graph[self.key].parameters()}
        return [index for index, name in enumerate(self.estimated) if slots.get(name) in own]

    def _band(self, x: Array, y: Array, slopes: Array, level: float) -> Band:
        """The delta method: var y = g' P g, for the slopes g and the covariance P."""
        covariance = self.covariance[np.ix_(self._own, self._own)]
        variance = (slopes * (np.nan_to_num(covariance) @ slopes)).sum(axis=0)
        unknown = slopes[np.isnan(np.diag(covariance))].any(axis=0)
        return Band(x, y, np.where(unknown, math.nan, np.sqrt(np.maximum(variance, 0.0))), level)

    def check(self, kind: str) -> None:
        if self.kind != kind:
            wanted = "static with one input" if kind == "static" else "linear with memory"
            other = {"static": "curve", "linear": "frequency_response"}.get(self.kind or "")
            advice = f"Try {other}({self.signal!r})." if other else "Try bi.linearize on the graph."
            raise BlockidError(f"Block {self.key!r} is not {wanted}. {advice}")

    def curve(self, at: Any, level: float = 0.95) -> Band:
        self.check("static")
        x = as_signal(np.atleast_1d(at), "at")
        values, slopes = self._evaluated([self._traced()[2]], x)
        return self._band(x, values[0], slopes[0], level)

    @np.errstate(all="ignore")  # At a pole or a zero, the response is infinite or has no phase.
    def frequency_response(self, frequencies: Any, level: float = 0.95, input: str | None = None) -> FrequencyResponse:
        self.check("linear")
        dt, block = self.graph.sample_time(self.dt) or 1.0, self._block
        hertz = as_signal(np.atleast_1d(frequencies), "frequencies")
        s, lag = np.asarray(2j * np.pi * hertz, dtype=np.complex128), 0.0
        if isinstance(block, ContinuousSystem):
            b, a = block.polynomials()
            response, slopes = self._rational(b[::-1] or [0.0], a[::-1], s)
            lags, lag_slopes = self._evaluated([block.dead_time], np.zeros(1))
            lag, slopes = float(lags[0, 0]), slopes - lag_slopes[0] * s * response
        elif isinstance(block, TransferFunction | ARMANoise):
            b, a = block.polynomials()
            size = block.std if isinstance(block, ARMANoise) else 1.0
            # A long delay turns the phase too fast for unwrapping to follow, so it is added afterwards.
            delay = next((k for k, x in enumerate(self.graph[self.key].polynomials()[0]) if x != 0), 0)
            response, slopes = self._rational([size * x for x in b[delay:]], a, np.exp(-s * dt))
            lag = delay * dt
        else:
            response, slopes = self._state_space(np.exp(s * dt), input)
        phase = np.unwrap(np.nan_to_num(np.angle(response))) - lag * s.imag
        relative = slopes / response
        return FrequencyResponse(
            hertz,
            response * np.exp(-s * lag),
            self._band(hertz, np.abs(response), relative.real * np.abs(response), level),
            self._band(hertz, np.degrees(phase), np.degrees(relative.imag), level),
        )

    def telling_frequencies(self, lowest: float, input: str | None) -> Array:
        """Up to half the sampling rate, from `lowest` cycles a sample or from where the response starts to move."""
        rate = 1 / (self.graph.sample_time(self.dt) or 1.0)
        wide = self.frequency_response(rate * np.geomspace(lowest, 0.01, 30), input=input)
        flat = np.abs(wide.response - wide.response[0]) < _FLAT * np.abs(wide.response[0])
        return np.geomspace(wide.frequency[max(np.cumprod(flat).sum() - 1, 0)], rate / 2, POINTS)

    def _rational(self, b: Sequence[Value], a: Sequence[Value], x: Complex) -> tuple[Complex, Complex]:
        """b(x) / a(x), in ascending powers, and its slopes."""
        values, slopes = self._evaluated([*b, *a], np.zeros(1))
        (top, top_slopes), (bottom, bottom_slopes) = (
            [np.polynomial.polynomial.polyval(x, part[..., 0][span]) for part in (values, slopes)]
            for span in (slice(len(b)), slice(len(b), None))
        )
        return top / bottom, (top_slopes - top / bottom * bottom_slopes) / bottom

    def _state_space(self, z: Complex, input: str | None) -> tuple[Complex, Complex]:
        """H = C (zI - A)^-1 B + D, whose slopes are [C (zI - A)^-1, 1] d[A, B; C, D] [(zI - A)^-1 B; 1]."""
        state, inputs, output, updates = self._traced()
        wires, size = self._block.inputs, len(state)
        if input not in wires and (input is not None or len(wires) > 1):
            raise BlockidError(f"Block {self.key!r} reads {listing(wires)}. Pick one with input=...")
        driven = inputs[wires.index(input or wires[0])]
        columns = [derivatives([*updates, output], symbol) for symbol in (*state, driven)]
        values, slopes = self._evaluated(list(chain(*zip(*columns, strict=True))), np.zeros(1))
        system, moves = values.reshape(size + 1, size + 1), slopes.reshape(size + 1, size + 1, len(self._own))
        shifted = z[:, None, None] * np.eye(size) - system[:size, :size]
        at_pole = np.linalg.slogdet(shifted).sign == 0
        shifted[at_pole] = np.eye(size)
        resolvent = np.linalg.inv(shifted)
        resolvent[at_pole] = math.nan
        left, right = (
            np.column_stack([part, np.ones(len(z))])
            for part in (system[size, :size] @ resolvent, resolvent @ system[:size, size])
        )
        return right @ system[size], np.einsum("fi,ijp,fj->pf", left, moves, right, optimize=True)

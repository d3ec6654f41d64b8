"""Running a graph: at once, step by step, or many times side by side."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from ..blocks.errors import BlockidError, listing, suggestion
from ..blocks.parameters import Free, whole_number
from .compiler import LANES, Array, Expr, Frame, Kernel, Program, compile_program
from .equations import Equations
from .files import Document, Storable, restore, stored
from .record import Record, as_signal, select

if TYPE_CHECKING:
    from .signal_graph import SignalGraph

MOST_SAMPLES = 2_000_000_000


def simulator(
    graph: "SignalGraph", taps: tuple[str, ...], noisy: Sequence[str], dt: float | None, spread: bool = False
) -> Kernel:
    """The kernel that reads the inputs, then the draws of the `noisy` blocks, and records the taps.

    Its one total is finite only if the inputs and the taps were.
    """

    def build() -> Kernel:
        equations = graph.equations(dt, spread)
        fed = {
            key: Expr("input", (), i, spread and key in noisy)
            for i, key in enumerate([*graph.inputs, *noisy])
        }
        signals, updates = equations.step(equations.states, dict.fromkeys(noise_blocks(graph), 0.0) | fed)
        outputs = [signals[name] for name in taps]
        watched = sum([*(fed[key] for key in graph.inputs), *outputs])
        count = len(equations.parameters)
        return compile_program(Program(count, equations.states, updates, outputs, [watched], spread=spread))

    return graph.derived(("simulator", taps, tuple(noisy), dt, spread), build)


def noise_blocks(graph: "SignalGraph") -> list[str]:
    return graph.derived(
        "noise", lambda: [key for key, block in graph.wiring.blocks.items() if block.source == "noise"]
    )


def checked_signals(graph: "SignalGraph", names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        return graph.signals
    chosen = tuple(dict.fromkeys([names] if isinstance(names, str) else names))
    for name in chosen:
        if name not in graph.wiring.producers:
            raise BlockidError(f"The graph has no signal {name!r} to tap. {suggestion(name, graph.signals)}")
    return chosen


def _known_values(graph: "SignalGraph", noise: bool, given: Sequence[int] = ()) -> Array:
    """The parameter vector. Without noise, the noise blocks' own parameters need not be known."""
    layout = graph.layout
    if not layout.free.any():
        return layout.values
    silent = () if noise else tuple(f"{key}." for key in noise_blocks(graph))
    names = [
        name
        for name in layout.unknown_names()
        if not name.startswith(silent) and layout.slots[name] not in given
    ]
    if names:
        raise BlockidError(
            f"Cannot simulate with {listing(names)} unknown. Fit the graph, or use with_params."
        )
    return np.where(layout.free, 0.0, layout.values)


def _input_record(graph: "SignalGraph", inputs: Any, samples: int | None) -> Record:
    """The inputs, cut to `samples`. A single number stands for a constant signal."""
    if samples is not None:
        whole_number(samples, "samples", most=MOST_SAMPLES)
    if type(inputs) is dict:
        steady = {name: inputs[name] for name in graph.inputs if isinstance(inputs.get(name), Real)}
        if steady and (samples is not None or len(steady) < len(graph.inputs)):
            others = {name: name for name in graph.inputs if name not in steady}
            length = select(inputs, others).samples if samples is None else samples
            inputs = inputs | {name: np.full(length, float(value)) for name, value in steady.items()}
    if not graph.inputs:
        if samples is None:
            raise BlockidError("The graph has no inputs to take its length from. Give samples=...")
        return Record({}, getattr(inputs, "dt", None))
    record = select({} if inputs is None else inputs, {name: name for name in graph.inputs})
    if samples is not None and samples > record.samples:
        raise BlockidError(f"samples is {samples}, but the inputs have only {record.samples}.")
    return record if samples is None else record[:samples]


def state_vector(equations: Equations, initial: Mapping[str, Any] | None) -> Array:
    """Rest, except for the blocks named. Entries left off the end of a block's state are 0."""
    state = np.zeros(len(equations.states))
    if initial is not None and not isinstance(initial, Mapping):
        raise BlockidError('initial maps a block to its state, as in {"y": [10.0]}.')
    for key, values in (initial or {}).items():
        if key not in equations.spans:
            raise BlockidError(
                f"initial names {key!r}, which is no block. {suggestion(key, equations.spans)}"
            )
        entries, own = as_signal(np.atleast_1d(values), key), state[equations.spans[key]]
        if len(entries) > len(own) or not np.isfinite(entries).all():
            raise BlockidError(
                f"Block {key!r} has {len(own)} state(s). Give at most that many finite numbers."
            )
        own[: len(entries)] = entries
    return state


def _generator(seed: int | None, key: str) -> np.random.Generator:
    """Each noise block has its own stream, so that changing the rest of the graph leaves its draws alone."""
    try:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(key.encode())))
    except (TypeError, ValueError):
        raise BlockidError(f"seed is {seed!r:.40}, but must be a whole number from 0 up, or None.") from None


class Stepper(Storable, kind="stepper"):
    """A simulation in progress. Any split into samples and chunks gives the same numbers as one run."""

    def __init__(
        self,
        graph: "SignalGraph",
        *,
        seed: int | None = None,
        noise: bool = True,
        taps: Sequence[str] | None = None,
        initial: Mapping[str, Any] | None = None,
    ) -> None:
        self.graph, self.taps, self.samples = graph, checked_signals(graph, taps), 0
        self._parameters = _known_values(graph, noise)[None]
        self._generators = {key: _generator(seed, key) for key in noise_blocks(graph)} if noise else {}
        self._dt, self._initial = graph.dt, initial
        self._states: Array | None = None
        self._single: tuple[Frame, Array, Array] | None = None

    def _started(self) -> Array:
        """The state, which may have to wait for a record to say what the sample time is."""
        if self._states is None:
            self._states = state_vector(self.graph.equations(self._dt), self._initial)[None]
        return self._states

    @property
    def state(self) -> dict[str, list[float]]:
        """The state of each block that has one, in the form that `initial` takes."""
        states, spans = self._started()[0], self.graph.equations(self._dt).spans
        return {key: states[span].tolist() for key, span in spans.items() if span.stop > span.start}

    def step(self, inputs: Any = None) -> Any:
        """Advance by one sample (a mapping of input to number, giving a dict) or by a chunk (giving a Record)."""
        try:
            values = [inputs[name] for name in self.graph.inputs]
        except (LookupError, TypeError, ValueError):
            return self.run(inputs)
        if not all(isinstance(value, float | int | np.number) for value in values):
            return self.run(inputs)
        if not math.isfinite(sum(values)):
            return self.run(inputs, samples=1)
        frame, feed, outputs = self._single or self._prepare_single()
        feed[:] = values + [generator.standard_normal() for generator in self._generators.values()]
        frame.advance()
        signals = outputs.tolist()
        if not math.isfinite(sum(signals)):
            report_divergence(dict(zip(self.taps, outputs[:, None], strict=True)), self.graph, self.samples)
        self.samples += 1
        return dict(zip(self.taps, signals, strict=True))

    def _prepare_single(self) -> tuple[Frame, Array, Array]:
        feed = np.zeros(len(self.graph.inputs) + len(self._generators))
        kernel = simulator(self.graph, self.taps, list(self._generators), self._dt)
        frame = Frame(kernel, self._parameters, self._started(), list(feed[:, None]), 1)
        self._single = frame, feed, frame.outputs.reshape(-1)
        return self._single

    def run(self, inputs: Any = None, samples: int | None = None) -> Record:
        """Advance by a chunk."""
        record = _input_record(self.graph, inputs, samples)
        if self._states is None:
            self._dt = self.graph.sample_time(record.dt)
        else:
            self.graph.sample_time(record.dt)
        samples = record.samples if samples is None else samples
        columns = [
            *record.values(),
            *(generator.standard_normal(samples) for generator in self._generators.values()),
        ]
        states, noisy = self._started(), list(self._generators)
        before = states.copy()
        frame = simulator(self.graph, self.taps, noisy, self._dt).run(
            self._parameters, states, columns, samples
        )
        if not math.isfinite(frame.totals[0, 0]) or not np.isfinite(states).all():
            states[:] = before
            everything = simulator(self.graph, self.graph.signals, noisy, self._dt)
            signals = everything.run(self._parameters, before, columns, samples).outputs[:, 0]
            report_divergence(dict(zip(self.graph.signals, signals, strict=True)), self.graph, self.samples)
            states[:] = before
        self.samples += samples
        return Record(dict(zip(self.taps, frame.outputs[:, 0], strict=True)), self._dt)

    def to_document(self) -> Document:
        return {
            "graph": stored(self.graph),
            "taps": list(self.taps),
            "dt": self._dt,
            "samples": self.samples,
            "state": self.state,
            "generators": {key: generator.bit_generator.state for key, generator in self._generators.items()},
        }

    @classmethod
    def from_document(cls, document: Document, custom: Mapping[str, Any]) -> Self:
        generators = document["generators"]
        graph = restore(document["graph"], custom)
        stepper = cls(graph, noise=bool(generators), taps=document["taps"], initial=document["state"])
        stepper._dt, stepper.samples = graph.sample_time(document["dt"]), int(document["samples"])
        stepper._started()
        for key, generator in stepper._generators.items():
            generator.bit_generator.state = generators[key]
        return stepper

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_single": None}


def report_divergence(signals: Mapping[str, Array], graph: "SignalGraph", elapsed: int = 0) -> None:
    """Raise an error that names the first signal to stop being finite, if one does."""
    faults = {
        name: np.flatnonzero(~np.isfinite(signals[name]))[:1]
        for name in graph.wiring.order
        if name in signals
    }
    if found := [(int(where[0]), name) for name, where in faults.items() if len(where)]:
        sample, name = min(found, key=lambda fault: (fault[0], fault[1] not in graph.inputs))
        _refuse(name, signals[name][sample], elapsed + sample, name in graph.inputs)


def _refuse(name: str, value: float, sample: int, is_input: bool) -> NoReturn:
    if is_input:
        raise BlockidError(
            f"Input {name!r} is {value} at sample {sample}. Fill the gap, or split the record there."
        )
    raise BlockidError(
        f"The simulation diverged: signal {name!r} is {value} at sample {sample}. Check that the block and any "
        "loop round it are stable, and that its input stays where its equations are defined."
    )


def simulate_many(
    graph: "SignalGraph",
    inputs: Any,
    params: Mapping[str, Sequence[float]],
    seeds: Sequence[int] | None,
    noise: bool,
    taps: Sequence[str] | None,
    initial: Mapping[str, Any] | None,
    samples: int | None,
) -> dict[str, Array]:
    """Runs that differ in parameters or seed, one on each SIMD lane."""
    swept = {name: as_signal(values, name) for name, values in params.items()}
    counts = {len(values) for values in (*swept.values(), *([] if seeds is None else [seeds]))}
    if len(counts) != 1 or 0 in counts:
        raise BlockidError(
            "Give seeds, or lists of values in params, with one entry for each run in all of them."
        )
    runs, padded = min(counts), -(-min(counts) // LANES) * LANES
    record, names = _input_record(graph, inputs, samples), checked_signals(graph, taps)
    samples, dt = record.samples if samples is None else samples, graph.sample_time(record.dt)
    opened = _opened(graph, swept)
    values = np.tile(_known_values(opened, noise, [opened.layout.slots[name] for name in swept]), (padded, 1))
    for name, column in swept.items():
        values[:, opened.layout.slots[name]] = np.resize(column, padded)
    values = np.ascontiguousarray(values.reshape(padded // LANES, LANES, -1).swapaxes(1, 2))
    states = np.tile(state_vector(opened.equations(dt), initial).repeat(LANES), (len(values), 1))
    noisy = noise_blocks(graph) if noise else []
    draws = np.zeros((len(noisy), padded, samples))
    for rows, key in zip(draws, noisy, strict=True):
        for row, seed in zip(rows, [None] * runs if seeds is None else seeds, strict=False):
            _generator(seed, key).standard_normal(out=row)
    frame = simulator(opened, names, noisy, dt, spread=True).run(
        values, states, [*record.values(), *draws], samples
    )
    healthy = np.isfinite(frame.totals) & np.isfinite(states).reshape(len(values), -1, LANES).all(axis=1)
    for run in np.flatnonzero(~healthy.reshape(-1)[:runs])[:1]:
        single = graph.with_params({name: column[run] for name, column in swept.items()})
        try:
            single.simulate(
                inputs,
                seed=None if seeds is None else seeds[run],
                noise=noise,
                initial=initial,
                samples=samples,
            )
        except BlockidError as error:
            raise BlockidError(f"Run {run}: {error}") from None
    return dict(zip(names, frame.outputs[:, :runs], strict=True))


def _opened(graph: "SignalGraph", swept: Mapping[str, Array]) -> "SignalGraph":
    """The graph with the swept parameters unknown within their range, so that none of them is compiled in."""
    if not swept:
        return graph
    for extreme in (np.min, np.max):
        graph.with_params({name: extreme(values) for name, values in swept.items()})
    ranges = {
        name: Free(min=values.min(), max=np.nextafter(values.max(), np.inf)) for name, values in swept.items()
    }
    return graph.with_params(
        {name: ranges[name] for name in swept if not isinstance(graph.params[name], Free)}
    )

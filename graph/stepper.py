"""A simulation that goes on, one sample or one chunk at a time."""

import math
import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..blocks.errors import BlockidError
from ..blocks.parameters import whole_number
from .compiler import Array, Frame, Kernel
from .equations import agreed_step
from .feeds import input_record, noise_generator
from .files import Document, Storable, restore, stored
from .record import Record, as_step
from .simulation import (
    checked_signals,
    diverged,
    known_values,
    noise_blocks,
    report_divergence,
    simulator,
    state_vector,
)

if TYPE_CHECKING:
    from .signal_graph import SignalGraph

_FEW_STATES = 64


class _SingleSample:
    """A frame of one sample, reached through memory views, which cost far less a call than numpy does."""

    def __init__(self, kernel: Kernel, parameters: Array, states: Array, sources: int) -> None:
        feed = np.zeros(sources)
        self.frame = Frame(kernel, parameters, states, list(feed[:, None]), 1)
        self.feed = partial(struct.Struct(f"{sources}d").pack_into, feed.data, 0)
        self.advance = self.frame.repeater()
        self.outputs: Any = self.frame.outputs.reshape(-1).data
        self._few_states: Any = states[0].data if states.size <= _FEW_STATES else None

    def is_finite(self) -> bool:
        if self._few_states is None:
            return math.isfinite(sum(self.outputs)) and bool(np.isfinite(self.frame.states).all())
        return math.isfinite(sum(self.outputs) + sum(self._few_states))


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
        self._parameters = known_values(graph, noise)[None]
        self._generators = {key: noise_generator(seed, key) for key in noise_blocks(graph)} if noise else {}
        self._dt, self._initial = graph.dt, initial
        self._states: Array | None = None
        self._single: _SingleSample | None = None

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
        """Advance by one sample (a number for each input, giving a dict) or a chunk (giving a Record)."""
        try:
            values = [inputs[name] for name in self.graph.inputs]
        except (LookupError, TypeError, ValueError):
            return self.run(inputs)
        for value in values:
            if type(value) is not float and not isinstance(value, float | int | np.number):
                return self.run(inputs)
        if not math.isfinite(sum(values)):
            return self.run(inputs, samples=1)
        single = self._single or self._prepare_single()
        for generator in self._generators.values():
            values.append(generator.standard_normal())
        single.feed(*values)
        single.advance()
        if not single.is_finite():
            report_divergence(dict(zip(self.taps, single.frame.outputs[:, 0], strict=True)), self.graph, self.samples)
            self._report_state()
        self.samples += 1
        return dict(zip(self.taps, single.outputs.tolist()))  # noqa: B905 (the keyword would add a tenth to a step)

    def _report_state(self) -> None:
        """A limit or a quantizer can hide a divergence from the taps."""
        for key, entries in self.state.items():
            for entry in entries:
                if not math.isfinite(entry):
                    raise diverged(f"the state of block {key!r}", entry, self.samples)

    def _prepare_single(self) -> "_SingleSample":
        kernel = simulator(self.graph, self.taps, list(self._generators), self._dt)
        sources = len(self.graph.inputs) + len(self._generators)
        self._single = _SingleSample(kernel, self._parameters, self._started(), sources)
        return self._single

    def run(self, inputs: Any = None, samples: int | None = None) -> Record:
        """Advance by a chunk."""
        record = input_record(self.graph, inputs, samples)
        if self._states is None:
            self._dt = self.graph.sample_time(record.dt)
        else:
            self._dt = agreed_step(self._dt, record.dt, "the record")
        samples = record.samples if samples is None else samples
        states = self._started()
        before = states.copy(), [generator.bit_generator.state for generator in self._generators.values()]
        draws = (generator.standard_normal(samples) for generator in self._generators.values())
        columns = [*record.values(), *draws]
        kernel = simulator(self.graph, self.taps, list(self._generators), self._dt)
        frame = kernel.run(self._parameters, states, columns, samples)
        if not math.isfinite(frame.totals[0, 0]) or not np.isfinite(states).all():
            try:
                self._find_divergence(before[0].copy(), columns, samples)
            except BlockidError:
                self._rewind(*before)
                raise
        self.samples += samples
        return Record(dict(zip(self.taps, frame.outputs[:, 0], strict=True)), self._dt)

    def _find_divergence(self, states: Array, columns: Sequence[Array], samples: int) -> None:
        """Run a chunk again with every signal recorded, since the first to fail need not be a tap."""
        names = self.graph.signals
        kernel = simulator(self.graph, names, list(self._generators), self._dt)
        signals = kernel.run(self._parameters, states, columns, samples).outputs[:, 0]
        report_divergence(dict(zip(names, signals, strict=True)), self.graph, self.samples)

    def _rewind(self, states: Array, streams: Sequence[Any]) -> None:
        """A chunk that is refused leaves no trace, so that it can be mended and given again."""
        self._started()[:] = states
        for generator, stream in zip(self._generators.values(), streams, strict=True):
            generator.bit_generator.state = stream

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
        stepper._dt = graph.sample_time(None if document["dt"] is None else as_step(document["dt"]))
        stepper.samples = whole_number(document["samples"], "samples", most=2**63)
        stepper._started()
        for key, generator in stepper._generators.items():
            generator.bit_generator.state = generators[key]
        return stepper

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_single": None}

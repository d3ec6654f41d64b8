"""What a simulation is fed: the user's inputs, and a stream of draws for each noise block."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..blocks.errors import BlockidError
from ..blocks.parameters import whole_number
from .record import Record
from .selection import select

if TYPE_CHECKING:
    from .signal_graph import SignalGraph

MOST_SAMPLES = 2_000_000_000


def input_record(graph: "SignalGraph", inputs: Any, samples: int | None) -> Record:
    """The inputs, cut to `samples`. A single number stands for a constant signal."""
    if samples is not None:
        whole_number(samples, "samples", most=MOST_SAMPLES)
    if type(inputs) is dict:
        columns = {name: inputs.get(name) for name in graph.inputs}
        if samples is None and set(map(type, columns.values())) == {np.ndarray}:
            return Record(columns)
        steady = {name: inputs[name] for name in graph.inputs if isinstance(inputs.get(name), Real)}
        if steady:
            others = {name: name for name in graph.inputs if name not in steady}
            if samples is None and not others:
                raise BlockidError("Every input is a single number. Give arrays, or the length as samples=...")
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


def noise_generator(seed: int | None, key: str) -> np.random.Generator:
    """Each noise block has its own stream, so that changing the rest of the graph leaves its draws alone."""
    try:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(key.encode(errors="replace"))))
    except (TypeError, ValueError):
        raise BlockidError(f"seed is {seed!r:.40}, but must be a whole number from 0 up, or None.") from None


def experiment_seeds(seed: int | None, count: int) -> list[int | None]:
    """Seeds for independent noise. The first is the one given, and no other repeats a run with `seed + 1`."""
    return [seed, *noise_generator(seed, "[experiments]").integers(2**63, size=count - 1).tolist()]

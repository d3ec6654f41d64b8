"""The simulated experiment of a study at one noise level: its records, its true values and its bound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...blocks import Free
from ...blocks.errors import BlockidError, listing
from ...graph import Record, SignalGraph
from ...graph.compiler import Array
from ...graph.feeds import input_record, noise_generator
from ...graph.simulation import noise_blocks
from ..experiments import prepare
from ..gauge import normalise, traded_offsets
from ..planning import cramer_rao
from ..problem import Problem, Values
from ..taps import Taps

_BOUND_SAMPLES, _BOUND_INPUTS, _BOUND_RUNS = 100_000, 10, 10
"""The Fisher information is a mean over this many samples, from at most so many inputs and noises for each."""
_GLIMPSE = 100
"""Scales follow from the structure, so a few samples are enough to build the problem that settles them."""


class LeastErrors(NamedTuple):
    """The Cramér-Rao bound on the RMS relative error, and on each parameter's standard deviation."""

    relative: float
    stderr: dict[str, float]


@dataclass(frozen=True)
class Design:
    plant: SignalGraph
    model: SignalGraph
    taps: list[str]
    inputs: Record | Callable[..., Any] | None
    """The same for every seed, a function of the length and the seed, or None for white noise."""
    lengths: list[int]
    """In ascending order."""

    def at_noise(self, key: str, std: float) -> "Design":
        """The same with another level for this noise block. A model that knows the level is told."""
        level = {f"{key}.std": std}
        known = not isinstance(self.model.params.get(f"{key}.std", Free()), Free)
        model = self.model.with_params(level) if known else self.model
        return replace(self, plant=self.plant.with_params(level), model=model)

    def excitation(self, seed: int) -> Record:
        """The inputs of the longest record."""
        names, samples = self.plant.inputs, self.lengths[-1]
        given: Any = self.inputs
        if given is None:
            given = {name: noise_generator(seed, name).standard_normal(samples) for name in names}
        elif callable(given):
            given = given(samples, seed=seed)
        return as_inputs(self.plant, given, samples)

    def record(self, seed: int) -> Record:
        """The longest record. The shorter ones are its beginnings."""
        return self.plant.simulate(self.excitation(seed), seed=seed, taps=self.taps, samples=self.lengths[-1])

    def bound(self, samples: int, seeds: Sequence[int]) -> LeastErrors:
        records = -(-_BOUND_SAMPLES // samples)
        inputs = [self.excitation(seed)[:samples] for seed in seeds[: min(records, _BOUND_INPUTS)]]
        runs = min(-(-records // len(inputs)), _BOUND_RUNS)
        pooled = cramer_rao(self.plant, self.model, self.taps, inputs, samples=samples, runs=runs)
        # Several experiments together hold that many times the information of an average one.
        factor = len(inputs) ** 0.5
        return LeastErrors(factor * pooled.relative, {name: factor * x for name, x in pooled.stderr.items()})


def as_inputs(plant: SignalGraph, given: Any, samples: int | None) -> Record:
    """A plant with one input takes a bare array too."""
    bare = isinstance(given, np.ndarray | list | tuple) and len(plant.inputs) == 1
    return input_record(plant, {plant.inputs[0]: given} if bare else given, samples)


class Truth:
    """The plant's values for the model's unknowns, and the scale on which estimates are compared with them."""

    def __init__(self, design: Design, record: Record) -> None:
        self._problem = Problem(*prepare(Taps(design.model, design.taps), record[:_GLIMPSE]))
        unknowns = [name for name, value in design.model.params.items() if isinstance(value, Free)]
        if missing := [name for name in unknowns if name not in design.plant.params]:
            raise BlockidError(
                f"The plant has no true value for the model's {listing(missing)}. Make the model with plant.free(...)."
            )
        if traded := traded_offsets(self._problem.taps).names:
            raise BlockidError(
                f"Other unknowns can cancel {listing(traded)}, so their errors would mean nothing. Give it its value."
            )
        given = self._complete(dict(design.plant.params))
        values, pins = normalise(self._problem, given, dict.fromkeys(given, 0.0))
        self._pinned = dict.fromkeys(pins.names, 0.0)
        slots, seen = design.model.layout.slots, self._problem.graph.params
        once = {slots[name]: name for name in reversed(unknowns) if name in seen and name not in self._pinned}
        self.values = {name: values[name] for name in unknowns if name in once.values()}
        """Without the pinned parameters. Tied ones stand once."""

    def _complete(self, values: Values) -> Values:
        return self._problem.values(self._problem.vector(values))

    def rescaled(self, estimate: Values) -> Values:
        """A noisy fit may settle a traded gain by another coefficient than the truth does."""
        if not self._pinned:
            return estimate
        return normalise(self._problem, self._complete(estimate), self._pinned)[0]

    @cached_property
    def _scored(self) -> list[str]:
        levels = {f"{key}.std" for key in noise_blocks(self._problem.graph)}
        return [name for name in self.values if name not in levels] or list(self.values)

    def error(self, estimate: Values) -> float:
        """|estimate - truth| / |truth|, noise levels aside. The estimate is on the truth's scale."""
        true: Array = np.array([self.values[name] for name in self._scored])
        distance = np.hypot.reduce([0.0, *([estimate[name] for name in self._scored] - true)])
        return float(distance / (np.linalg.norm(true) or 1.0))

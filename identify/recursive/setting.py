"""What the parts of a recursive identifier are traced against: a graph's predictor, and one vector of numbers."""

from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...blocks import Block, Free
from ...blocks.block import State
from ...blocks.parameters import Value
from ...graph import SignalGraph
from ...graph.compiler import LANES, Expr, held, rewritten, symbols, with_slope
from ...graph.simulation import noise_blocks
from ..criterion import Criterion
from ..predictor import Inversion, invert
from ..start.stages import smoothed_jumps
from ..taps import Taps, block_of
from .columns import Columns

_FIRST_WIDTH, _NARROWING = 0.1, 10.0
"""After k samples, a jump's slope is spread over 0.1 / sqrt(1 + k / 10) of the size of its input."""


def in_whole_groups(count: int) -> int:
    """The count, rounded up to a multiple of the lanes."""
    return -(-count // LANES) * LANES


class Setting:
    """A model with some unknowns `held`. The vector holds the graph's parameters, and then the `register`s.

    Whatever is put in `changes` is written to the vector once a sample, after the gain rule has moved theta.
    """

    def __init__(self, taps: Taps, dt: float | None, held: Collection[str], forgetting: float, careful: bool) -> None:
        self.careful = careful
        """Whether the warm-up has ruled out the short cuts: key terms, and stepping over gaps."""
        self.taps, self.dt, self.held, self.forgetting = taps, dt, frozenset(held), forgetting
        graph, self.layout, self.columns = taps.graph, taps.graph.layout, Columns(taps)
        self.jumps = [key for key in smoothed_jumps(graph, taps.sensors) if graph[key].width == 0.0]
        kinds: dict[str, Any] = {key: type(graph[key]) for key in self.jumps}
        sloped = {key: _smoothed(graph[key], _sloped(kind)) for key, kind in kinds.items()}
        self.graph = SignalGraph.of_parts({**graph.blocks, **sloped}, graph.dt) if sloped else graph
        self.parameters = self.graph.equations(dt).parameters
        self.initial: list[float] = []
        """The first value of each register."""
        self.changes: dict[Expr, Value] = {}
        fixed = {self.layout.slots[name] for name in held}
        free = [int(slot) for slot in np.flatnonzero(self.layout.free) if slot not in fixed]
        self.placed = [slot for slot in free if self.layout.roles[slot].placed]
        noises = [f"{key}.std" for key in noise_blocks(graph)]
        self.sizes = [slot for slot in free if self.layout.names[slot] in noises]
        """The unknown noise levels."""
        self.unknowns = [slot for slot in free if slot not in (*self.placed, *self.sizes)]
        self.weights = [self.register(1.0) for _ in taps.sensors]
        """For each sensor, 1 over the size of its errors."""
        self.age, self.memory = self.register(0.0), self.register(0.0)
        """The samples so far, and those that forgetting has left of them."""
        self.changes |= {self.age: self.age + 1, self.memory: forgetting * self.memory + 1}
        self.input_sizes = {key: self.register(1.0) for key in self.jumps}
        narrowing = _FIRST_WIDTH / np.sqrt(1 + self.memory / _NARROWING)
        for key, size in self.input_sizes.items():
            self.changes[self.parameters[self.layout.slots[f"{key}.width"]]] = size * narrowing

    def register(self, initial: float) -> Expr:
        """A new entry of the vector, with its first value."""
        self.initial.append(initial)
        return Expr("param", index=len(self.parameters) + len(self.initial) - 1)

    def coefficients(self, count: int) -> list[Expr]:
        """Registers for theta, followed by the zeros that let the loop read it in whole vectors."""
        return [self.register(0.0) for _ in range(in_whole_groups(count))][:count]

    @cached_property
    def criterion(self) -> Criterion:
        """Any sample may turn out to be a gap, so the predictor always allows for them.

        It steps over them, unless it is `careful` and the noise has a memory. That takes the Kalman filter.
        """
        return Criterion(self.graph, self.taps.sensors, self.dt, True, "normal", self.held, not self.careful)

    def levels(self) -> Mapping[int, tuple[int, float]]:
        """For each sensor whose errors give a noise level directly, its slot and what the errors are times it."""
        criterion = self.criterion
        gains = criterion.noise_gains.tolist() if criterion.profiled else []
        return dict(enumerate(zip(criterion.profiled_slots, gains, strict=True)))

    def is_of_noise(self, slot: int) -> bool:
        """Whether a parameter belongs to a noise block."""
        return block_of(self.layout.names[slot]) in noise_blocks(self.graph)

    def doubted(self) -> tuple[list[Expr], list[Value], list[Value]]:
        """How far each prediction would move if the jumps were smooth, with the states and updates that takes.

        Where a jump is slightly out of place, the prediction is wrong by about that much. Without this
        allowance, those few samples would be gross outliers and pull every other parameter with them.
        """
        exact, sensors = self.criterion.prediction, self.taps.sensors
        smooth = None
        if self.jumps and isinstance(exact, Inversion):
            given = self.taps.graph.blocks
            blocks = {**given, **{key: _smoothed(given[key], type(given[key])) for key in self.jumps}}
            graph = SignalGraph.of_parts(blocks, self.graph.dt)
            smooth = invert(graph, sensors, self.dt, gaps=True, unit_noise=self.criterion.profiled)
        if smooth is None:
            return [], [], [0.0] * len(sensors)
        shifts = symbols("state", len(exact.states), first=len(exact.states))

        def shifted(node: Expr, _: object) -> Value | None:
            if node.op == "state":
                return exact.states[node.index] + shifts[node.index]
            return self.parameters[node.index] if node.op == "param" else None

        moved = rewritten([*smooth.updates, *(x.mean for x in smooth.observations)], shifted)
        unmoved = [*exact.updates, *(x.mean for x in exact.observations)]
        differences = [held(a - b) for a, b in zip(moved, unmoved, strict=True)]
        return shifts, differences[: len(shifts)], differences[len(shifts) :]


def _smoothed(block: Block, kind: type[Block]) -> Block:
    """The block as one of this kind, whose `width` is a parameter and not compiled in."""
    fields: dict[str, Any] = block.__dict__ | {"width": Free()}
    return kind.model_construct(**fields)


@cache
def _sloped(kind: type[Block]) -> type[Block]:
    """A kind of block whose jump stays exact, but has the derivatives of the jump smoothed over its `width`."""

    def both(block: Block) -> list[Any]:
        return [kind.model_construct().model_copy(update=block.__dict__ | x) for x in ({"width": 0.0}, {})]

    class Sloped(kind):  # type: ignore[misc, valid-type]
        def input_count(self) -> int:
            return len(self.inputs)

        def output(self, state: State, *inputs: Value) -> Value:
            exact, smooth = (block.output(state, *inputs) for block in both(self))
            return list(map(with_slope, exact, smooth)) if self.ports() else with_slope(exact, smooth)

        def update(self, state: State, *inputs: Value) -> State:
            return list(map(with_slope, *(block.update(state, *inputs) for block in both(self))))

    return Sloped

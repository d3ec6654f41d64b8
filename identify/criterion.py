"""The compiled likelihood of a graph's sensors: the choice of predictor, and the kernels built on it."""

from collections.abc import Collection, Sequence
from functools import cached_property

import networkx as nx
import numpy as np

from ..blocks import ARMANoise, Free
from ..blocks.errors import BlockidError
from ..blocks.limits import Band
from ..blocks.parameters import Value, all_known
from ..graph import SignalGraph
from ..graph.compiler import Array, Expr, Kernel, Program, compile_program
from .kalman import TooManyStatesError, kalman_filter
from .likelihood import Loss, term
from .predictor import Inversion, Prediction, invert
from .taps import Sensor, block_of

MOST_LANES = 1000
STATES = "[initial states]"
"""Among the names of held unknowns, this stands for all initial states."""


def choose_predictor(
    graph: SignalGraph, sensors: Sequence[Sensor], dt: float | None, gaps: bool, rough: bool
) -> Prediction:
    """The simplest predictor that is right. A `rough` one may skip gaps in coloured noise, for a first search."""
    inversion = invert(graph, sensors, dt, gaps)
    if inversion and (inversion.exact or (rough and inversion.complete)):
        return inversion
    try:
        return kalman_filter(graph, sensors, dt, gaps)
    except TooManyStatesError:
        # Only the gaps make these states uncertain, and skipping them costs accuracy for a few samples each.
        if inversion and inversion.complete:
            return inversion
        raise


class Criterion:
    """What depends on the structure alone, and so serves any data.

    Where each sensor has a free noise level of its own, the levels are `profiled`: the kernel sums plain squared
    errors for each sensor, and the levels follow from those. Otherwise it sums the likelihood itself.
    """

    def __init__(
        self,
        graph: SignalGraph,
        sensors: Sequence[Sensor],
        dt: float | None,
        gaps: bool,
        loss: Loss,
        held: Collection[str],
        rough: bool,
    ) -> None:
        self.graph, self.gaps, self.loss, self._equations = graph, gaps, loss, graph.equations(dt)
        self.prediction = choose_predictor(graph, sensors, dt, gaps, rough)
        self.profiled_slots: list[int] = []
        self.noise_gains: Array = np.zeros(0)
        if loss == "normal" and self._has_own_levels(held):
            unit = invert(graph, sensors, dt, gaps, unit_noise=True)
            if unit and all(x.cell is None and isinstance(x.spread, float) for x in unit.observations):
                self.prediction = unit
                self.profiled_slots = [graph.layout.slots[f"{key}.std"] for key in unit.noises]
                self.noise_gains = np.array([observation.spread for observation in unit.observations])
        self.profiled = bool(self.profiled_slots)
        self._lay_out_lanes(held, dt)
        self._recorders: dict[tuple[str, ...], Kernel] = {}

    def _has_own_levels(self, held: Collection[str]) -> bool:
        if not isinstance(self.prediction, Inversion):
            return False
        levels = [f"{key}.std" for key in self.prediction.noises]
        given = [None if name in held else self.graph.params.get(name) for name in levels]
        return all(isinstance(x, Free) and x.bounds == (-np.inf, np.inf) and x.name is None for x in given)

    def _lay_out_lanes(self, held: Collection[str], dt: float | None) -> None:
        """Lanes go block by block along the signal flow, so that most groups of them reach only part of the graph."""
        layout, equations, wiring = self.graph.layout, self._equations, self.graph.wiring
        fixed = {*self.profiled_slots, *(layout.slots[name] for name in held if name in layout.slots)}
        by_block: dict[str, list[int]] = {}
        for slot in map(int, np.flatnonzero(layout.free)):
            if slot not in fixed and not layout.roles[slot].placed:
                by_block.setdefault(block_of(layout.names[slot]), []).append(slot)
        self.lanes: list[list[Expr]] = []
        self.initial_names: list[str] = []
        limits: list[list[float]] = []
        slots: list[int] = []
        owners: dict[int, int] = {}
        for key in flow_order(self.graph):
            self.lanes += [[equations.parameters[slot]] for slot in by_block.get(key, [])]
            slots += by_block.get(key, [])
            first = equations.spans[key].start
            state_limits = wiring.blocks[key].state_limits(dt or 1.0)
            for group in () if STATES in held else wiring.blocks[key].initial_unknowns(dt or 1.0):
                ends = zip(state_limits[group[0]], (-np.inf, np.inf), strict=True)
                limits.append([end if isinstance(end, float) else endless for end, endless in ends])
                self.lanes.append([equations.states[first + index] for index in group])
                slots.append(len(layout.names) + len(self.initial_names))
                owners |= dict.fromkeys((first + index for index in group), len(self.initial_names))
                self.initial_names.append(f"{key}.state {group[0]}")
        if len(slots) > MOST_LANES:
            raise BlockidError(
                f"The model has {len(slots)} unknowns, initial states included, and the limit is {MOST_LANES}. "
                "Lower its orders, or fit it in parts."
            )
        self.initial_bounds = np.reshape(limits, (-1, 2)).T
        """A state that stepped past its block's limit would have no derivative to bring it back."""
        self.lane_slots = np.array(slots, dtype=int)
        self.initial_entries = np.array(list(owners), dtype=int)
        self.initial_owners = np.array(list(owners.values()), dtype=int)

    @cached_property
    def noise_numerators(self) -> list[list[int]]:
        """The slots of each moving average that is free."""
        slots = self.graph.layout.slots
        return [
            [slots[f"{key}.ma[{index}]"] for index in range(len(block.ma))]
            for key, block in self.graph.wiring.blocks.items()
            if isinstance(block, ARMANoise) and not all_known(block.ma)
            if all(isinstance(entry, Free) or entry == 0 for entry in block.ma[1:])
        ]

    @cached_property
    def limit_pairs(self) -> list[tuple[int, int, float]]:
        """For each block with two limits: the slots of a free one and of the other, and on which side it belongs."""
        slots, pairs = self.graph.layout.slots, []
        for key, block in self.graph.wiring.blocks.items():
            if isinstance(block, Band) and None not in (block.lower, block.upper):
                lower, upper = slots[f"{key}.lower"], slots[f"{key}.upper"]
                if isinstance(block.lower, Free) or isinstance(block.upper, Free):
                    pairs.append((lower, upper, -1.0) if isinstance(block.lower, Free) else (upper, lower, 1.0))
        return pairs

    def program(self, **results: Sequence[Value]) -> Program:
        """The predictor's step with these outputs, totals or derivatives."""
        step = self.prediction
        return Program(len(self.graph.layout.names), step.states, step.updates, **results)  # type: ignore[arg-type]

    @cached_property
    def kernel(self) -> Kernel:
        observations = self.prediction.observations
        if self.profiled:
            errors = [term(x).residual * x.spread for x in observations]
            costs, rows = [error * error / 2 for error in errors], [[error] for error in errors]
            totals = [total for cost, x in zip(costs, observations, strict=True) for total in (cost, x.present)]
        else:
            terms = [term(observation, self.loss) for observation in observations]
            totals = costs = [sum(x.cost for x in terms)]
            rows = [[row for x in terms for row in x.rows if isinstance(row, Expr)] or [0.0]]
        return compile_program(self.program(totals=totals, lanes=self.lanes, gradients=costs, grams=rows))

    @cached_property
    def sensitivity_kernel(self) -> Kernel:
        """Records each sensor's residual, and its derivatives."""
        residuals = [term(observation, self.loss).residual for observation in self.prediction.observations]
        return compile_program(self.program(outputs=residuals, lanes=self.lanes, jacobians=residuals))

    def recorder(self, signals: tuple[str, ...]) -> Kernel:
        """The kernel that records these signals, and then each sensor's residual."""
        if signals not in self._recorders:
            residuals = [term(observation, self.loss).residual for observation in self.prediction.observations]
            outputs = [*(self.prediction.signals[name] for name in signals), *residuals]
            self._recorders[signals] = compile_program(self.program(outputs=outputs))
        return self._recorders[signals]


def flow_order(graph: SignalGraph) -> list[str]:
    """The blocks from the sources on, each after those that feed it, apart from the wires that close a loop."""

    def build() -> list[str]:
        wiring, start = graph.wiring, object()
        network = nx.DiGraph(wiring.network)
        # Starting from the inputs makes the walk enter each loop where the signal does.
        roots = sorted(wiring.order, key=lambda name: (name not in graph.inputs, network.in_degree(name) > 0, name))
        network.add_edges_from((start, name) for name in roots)
        signals = list(nx.dfs_postorder_nodes(network, start))[-2::-1]
        return list(dict.fromkeys(wiring.producers[name] for name in signals))

    return graph.derived("flow order", build)

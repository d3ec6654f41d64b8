"""The traced time step that the filter works on, and where in it the noise gets to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, count

from ...blocks.parameters import Value
from ...graph import SignalGraph
from ...graph.compiler import Expr, merge_repeats, ordered, substituted, symbols
from ...graph.simulation import noise_blocks
from ..predictor import Readings
from ..taps import Sensor


class NoisyStep:
    """One step of the graph in terms of its states, inputs and noise draws. Blocks see readings as measured."""

    def __init__(self, graph: SignalGraph, sensors: Sequence[Sensor], dt: float | None, gaps: bool) -> None:
        equations, keys = graph.equations(dt), noise_blocks(graph)
        self.states, self.spans = equations.states, equations.spans
        self.readings = Readings(graph, equations, sensors, gaps)
        self.draws = dict(zip(keys, symbols("input", len(keys), first=self.readings.column_count), strict=True))
        by_signal = {sensor.reading: sensor for sensor in sensors}
        computed: dict[str, Value] = {}

        def measured(name: str, value: Value) -> Value:
            computed[name] = value
            return self.readings.measured_or(by_signal[name], value) if name in by_signal else value

        signals, updates = equations.step(self.states, self.readings.inputs | self.draws, measured)
        analogs = [(computed if s.kind == "exact" else signals)[s.analog] for s in sensors]
        merged = iter(merge_repeats(chain(analogs, signals.values(), updates))[0])
        self.analogs = {sensor: next(merged) for sensor in sensors}
        """What each sensor measures."""
        self.signals = {name: next(merged) for name in signals}
        # The block that made a signal remembers the reading too, which keeps that state certain.
        known = {x: self.signals[s.reading] for s, x in self.analogs.items() if s.kind == "exact" and not gaps}
        self.updates = substituted(merged, known)
        self._readers: dict[Expr, list[Expr]] = defaultdict(list)
        for node in ordered(self.roots()):
            for operand in node.operands:
                self._readers[operand].append(node)
        self._holders: dict[Expr, list[Expr]] = defaultdict(list)
        for state, update in zip(self.states, self.updates, strict=True):
            self._holders[update].append(state)
        self.arrivals = {key: self._arrivals(draw) for key, draw in self.draws.items()}
        """For each noise block, the values that it reaches, and after how many samples."""
        steadied = [key for key in sensors[0].steadies if key in self.spans]
        self._doubted = {x for key in steadied for state in self.states[self.spans[key]] for x in self._arrivals(state)}

    def roots(self) -> list[Value]:
        return [*self.analogs.values(), *self.updates, *self.signals.values()]

    def _arrivals(self, draw: Expr) -> dict[Expr, int]:
        reached: dict[Expr, int] = {}
        pending = [draw]
        for delay in count():
            held = []
            while pending:
                if (node := pending.pop()) not in reached:
                    reached[node] = delay
                    pending += self._readers[node]
                    held += self._holders[node]
            if not (pending := held):
                break
        return reached

    def delays(self, value: Value) -> list[int]:
        """How long each noise that reaches a value takes to get there."""
        return [reached[value] for reached in self.arrivals.values() if value in reached]

    def uncertain_states(self) -> list[Collection[Expr]]:
        """The states that noise or an unstable block reaches. Those that hold one signal at one age share an error."""
        histories: dict[Expr, tuple[Value, int]] = {}
        groups: dict[tuple[Value, int], list[Expr]] = defaultdict(list)
        for state, update in zip(self.states, self.updates, strict=True):
            if self.delays(state) or state in self._doubted:
                signal, age = histories.get(update, (update, 0))
                histories[state] = signal, age + 1
                groups[histories[state]].append(state)
        return list(groups.values())

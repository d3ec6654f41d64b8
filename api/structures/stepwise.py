"""The best orders of one kind of structure.

Compiling a model takes as long as a hundred passes over the data. So one generous model is compiled, and each
candidate is that model with some coefficients held at 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..blocks.errors import BlockidError
from ..graph import Record
from ..graph.compiler import Array
from ..graph.selection import readings_in
from ..identify.descent import Descent
from ..identify.experiments import prepare
from ..identify.likelihood import Loss
from ..identify.problem import Problem, Values
from ..identify.progress import Progress
from ..identify.ranking import lowest_cost
from ..identify.start import cold_start
from ..identify.taps import Taps
from .carry import Sketch, nearby_starts, polynomials, with_delay_in_front
from .rig import Rig
from .structure import Limits, Structure

_STEPS, _TOLERANCE = 25, 0.1
_TRIES = 6
"""How many of the most promising neighbours must fail before a structure counts as the best."""
_HOPELESS = 25.0
"""A predicted rise in BIC that is not worth checking."""
_UNRESOLVED = 1e-5
"""A step that would leave less than this share of the squares may well lead to an exact fit."""
_MOST_ENVELOPES = 6
_RUNNERS_UP = 3


@dataclass(frozen=True)
class Bench:
    """What all candidates share."""

    rig: Rig
    records: list[Record]
    limits: Limits
    loss: Loss
    skip: int
    """Samples that answer inputs from before the record, and are not scored."""
    frequencies: Array
    """Where the signals have their power, in radians a sample."""

    def problem(self, structure: Structure, starts: Values | None = None) -> Problem:
        taps = Taps(self.rig.graph(structure, starts), self.rig.taps)
        return Problem(*prepare(taps, self.records), self.loss)


def explore(bench: Bench, structure: Structure, starts: Values, effort: float, seed: int) -> list[Sketch]:
    """Fit a structure, then change its orders step by step. Returns the best found, and its nearest rivals."""
    with Progress("", shown=False) as quiet:
        values = cold_start(bench.problem(structure, starts), effort, seed, quiet)[1]
    sketches: list[Sketch] = []
    for _ in range(_MOST_ENVELOPES):
        envelope = _Envelope(bench, structure.envelope(bench.limits))
        found = envelope.walk(structure, values)
        if not found:
            break
        sketches += found
        structure, values = found[0].structure, found[0].values
        if not envelope.confines:
            break
    if not sketches:
        raise BlockidError("The model diverges on this data.")
    return sketches


class _Envelope:
    def __init__(self, bench: Bench, structure: Structure) -> None:
        self.bench, self.structure = bench, structure
        problem = bench.problem(structure)
        self.problem = problem.on(problem.experiments, bench.skip)
        column = [*bench.rig.taps.values()][-1]
        readings = readings_in((x[bench.skip :] for x in bench.records), column)
        self.count, self.floor = len(readings), lowest_cost([readings])
        self.confines = False
        """Whether the best structure has come up against an edge."""

    def walk(self, structure: Structure, values: Values) -> list[Sketch]:
        descent = self._descent(structure, [self._at_rest(values)])
        # The envelope's states mean other things than those that came with the values, so they are found first.
        active, descent.active = descent.active, self.problem.is_state
        descent.run(2, _TOLERANCE).active = active
        tried = {structure: descent.run(2 * _STEPS, _TOLERANCE)}
        if not math.isfinite(descent.cost[0]):
            return []
        start = structure
        while (better := self._improvement(structure, tried)) is not None:
            structure = better
        self.confines = structure != start and self._touches_edge(structure)
        ranked = sorted(tried, key=lambda x: self._bic(x, tried[x]))[: 1 + _RUNNERS_UP]
        wires = [self.problem.graph[key].inputs[0] for key in self.bench.rig.curves(structure)[:1]]
        signal = self.problem.traces(tried[structure].thetas, wires)[0, 0] if wires else np.zeros(1)
        return [self._sketch(x, tried[x], signal) for x in ranked if math.isfinite(tried[x].cost[0])]

    def _touches_edge(self, structure: Structure) -> bool:
        return any(
            x.is_within(self.bench.limits) and not self.structure.holds(x) and x.size == structure.size + 1
            for x in structure.neighbours()
        )

    def _improvement(self, current: Structure, tried: dict[Structure, Descent]) -> Structure | None:
        """The first neighbour with a lower BIC, trying them in the order that one Newton step predicts."""
        bench, values = self.bench, self.problem.values(tried[current].best)
        bar = self._bic(current, tried[current])
        options = {
            x: self._descent(x, self._starts(current, values, x))
            for x in current.neighbours()
            if x.is_within(bench.limits) and self.structure.holds(x)
            if x not in tried or x.size < current.size
        }
        predicted = {x: self._reachable_bic(x, descent) for x, descent in options.items()}
        for option in sorted(options, key=predicted.__getitem__)[:_TRIES]:
            if predicted[option] > bar + _HOPELESS:
                break
            descent = options[option].run(4, _TOLERANCE).keep(1)
            if self._reachable_bic(option, descent) < bar + 2:
                descent.run(_STEPS, _TOLERANCE)
            if option not in tried or self._bic(option, descent) < self._bic(option, tried[option]):
                tried[option] = descent
            if self._bic(option, descent) < bar - _TOLERANCE:
                return option
        return None

    def _starts(self, current: Structure, values: Values, option: Structure) -> list[Values]:
        starts = list(nearby_starts(self.bench.rig, current, values, option, self.bench.frequencies))
        # Initial states that hardly matter grow huge and cancel one another, until a coefficient is taken away.
        return starts if option.size > current.size else [*starts, self._at_rest(starts[0])]

    def _at_rest(self, values: Values) -> Values:
        return {name: x for name, x in values.items() if name in self.problem.graph.params}

    def _descent(self, structure: Structure, starts: list[Values]) -> Descent:
        problem, absent = self.problem, self._absent(structure)
        zeros = dict.fromkeys(absent, 0.0)
        thetas = np.nan_to_num([problem.vector(values | zeros) for values in starts])
        return Descent(problem, thetas, ~problem.mask(absent), damping=1e-5)

    def _absent(self, structure: Structure) -> list[str]:
        """The envelope's unknowns that this structure does not have."""
        rig, whole = self.bench.rig, self.structure
        fields = [(f"{key}.coefficients", whole.powers, structure.powers) for key in rig.curves(whole)]
        for key, wide, own in zip(rig.filters(whole), whole.filters, structure.filters, strict=True):
            fields.append((f"{key}.b", range(wide.delay, wide.end), range(own.delay, own.end)))
            fields.append((f"{key}.a", range(wide.na + 1), range(own.na + 1)))
        fields.append((f"{rig.key('v')}.ar", range(whole.ar + 1), range(structure.ar + 1)))
        fields.append((f"{rig.key('v')}.ma", range(whole.ma + 1), range(structure.ma + 1)))
        return [f"{field}[{index}]" for field, wide, own in fields for index in wide if index not in own]

    def _reachable_bic(self, structure: Structure, descent: Descent) -> float:
        """The cost is n/2 ln(sum of squares), and the Newton step predicts the fall in that sum."""
        rows = np.flatnonzero(np.isfinite(descent.cost))
        if not len(rows):
            return math.inf
        with np.errstate(all="ignore"):
            share = 2 * descent.newton_steps(rows, np.full(len(rows), 1e-8))[1] / self.count
        costs = descent.cost[rows] + self.count / 2 * np.log(np.fmax(1 - share, _UNRESOLVED))
        cost = self.floor if (1 - share < _UNRESOLVED).any() else max(float(costs.min()), self.floor)
        return 2 * cost + self._penalty(structure, descent)

    def _bic(self, structure: Structure, descent: Descent) -> float:
        return 2 * max(float(descent.cost[0]), self.floor) + self._penalty(structure, descent)

    def _penalty(self, structure: Structure, descent: Descent) -> float:
        """ln n for each parameter, and for each pole's initial state the logarithm of its transient's energy.

        Otherwise a pole on or outside the unit circle, hidden by a zero, would fit a drift or a tone for nothing.
        """
        # Linear feedback makes a pole that no denominator shows. It is charged as a lasting one.
        hidden = structure.kind == "feedback" and not structure.lacks_linear_term
        values, penalty = self.problem.values(descent.best), (structure.size + hidden) * math.log(self.count)
        for key, orders in zip(self.bench.rig.filters(structure), structure.filters, strict=True):
            radii = np.abs(np.roots(polynomials(values, key, orders)[1]))
            # A loop may hold an unstable block in check.
            growth = 0.0 if structure.kind == "feedback" else 2 * self.count * np.log(np.fmax(radii, 1.0))
            penalty += float(np.sum(growth - np.log(np.fmax(1 - radii**2, 1 / self.count))))
        return penalty

    def _sketch(self, structure: Structure, descent: Descent, curve_input: Array) -> Sketch:
        found, absent = self.problem.values(self.problem.with_noise_levels(descent.best)), self._absent(structure)
        values = {name: found[name] for name in self.problem.graph.params if name not in absent}
        bic = self._bic(structure, descent)
        return Sketch(*with_delay_in_front(self.bench.rig, structure, values), bic, curve_input)

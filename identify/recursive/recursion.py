"""A scheme with numbers in it: the arrays that the compiled loop works on."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...graph.compiler import LANES, Array, Expr
from .log import Log
from .plan import COLOUR, FILTER, PLAN, RHO_ENERGY, Call, address, compiled_loop
from .scheme import Scheme
from .setting import in_whole_groups

_BLOCK = 120
"""Samples to a call for a fixed regressor. A power of two would put every lane in the same cache set."""


class Recursion:
    """One run of a scheme, from these values of the parameters."""

    def __init__(self, scheme: Scheme, values: Mapping[str, float]) -> None:
        self.scheme, setting, regression = scheme, scheme.setting, scheme.regression
        self.memory = round(1 / (1 - setting.forgetting), 6) if setting.forgetting < 1 else math.inf
        layout, self._size = setting.graph.layout, len(regression.theta)
        self._padded = in_whole_groups(self._size)
        given = np.where(layout.free, [values.get(name, math.nan) for name in layout.names], layout.values)
        self.vector, self.state = np.concatenate([given, setting.initial]), np.zeros(scheme.step.state_size)
        self.theta = self.vector[regression.theta[0].index :][: self._size]
        self.theta[:] = [math.prod(given[slot] for slot in product) for product in regression.products]

        self.arrays, self._scratch = self._lasting_arrays(), self._scratch_arrays()
        self.covariance = self.arrays["covariance"].reshape(-1, self._padded)[: self._size, : self._size]
        self.ceiling = self.metric = self.arrays["ceiling"][: self._size]
        """One array: the largest variances for least squares, or what scales phi for a gradient rule."""
        self.curvature = self._scratch["curvature"]

        self._plans = np.zeros(1, dtype=PLAN)
        self.plan = self._plans[0]
        self._fill_plan()
        self.weigh(np.ones(len(setting.weights)))
        self._tie_kernels()
        scheme.rule.start(self)
        self.come_of_age(0)

    def _lasting_arrays(self) -> dict[str, Any]:
        """All that a snapshot must hold, besides the plan's counters and the observer's state."""
        rows, padded, length = len(self.scheme.rows), self._padded, self.scheme.rule.window
        colour = np.zeros((rows, len(COLOUR)))
        colour[:, [RHO_ENERGY, FILTER]] = 1.0
        return {
            "vector": self.vector,
            "state": self.state,
            "covariance": _aligned(0 if length else padded * padded),
            "ceiling": np.zeros(padded),
            "power": np.ones(rows),
            "weight": np.zeros(rows),
            "level_units": np.ones(rows),
            "past": np.zeros((length + 1) * rows * (padded + LANES) if length else 0),
            "colour": colour,
        }

    def _scratch_arrays(self) -> dict[str, Any]:
        """What the loop only reads, or needs only within a sample."""
        rows, regression, padded = self.scheme.rows, self.scheme.regression, self._padded
        height = self.scheme.first_slope + (len(rows) + len(regression.carried)) * padded
        level_slots: dict[int | None, int] = {sensor: slot for sensor, (slot, _) in regression.levels.items()}
        return {
            "table": np.zeros((height, _BLOCK if regression.fixed else 1)),
            "spare_state": self.state.copy(),
            "work": _aligned(2 * padded),
            "verdicts": np.zeros(len(rows)),
            "curvature": np.array([float(row.curved) for row in rows]),
            "carried": np.array([state.index for state in regression.carried], dtype=np.int64),
            "before": np.zeros(padded),
            "level_slots": np.array([level_slots.get(row.sensor, -1) for row in rows], dtype=np.int64),
        }

    def _fill_plan(self) -> None:
        scheme, regression = self.scheme, self.scheme.regression
        self._set(size=self._size, padded=self._padded, state_size=len(self.state), length=scheme.rule.window)
        self._set(rows=len(scheme.rows), fields=len(scheme.rows[0].fields), first_slope=scheme.first_slope)
        self._set(block=self._scratch["table"].shape[1], carried_count=len(regression.carried))
        self._set(fixed=regression.fixed, fragile=not regression.redundant, forgetting=scheme.setting.forgetting)
        self._point_to(theta=self.theta, **self.arrays, **self._scratch)

    def _point_to(self, **arrays: Any) -> None:
        self._set(**{name: address(array) for name, array in arrays.items()})

    def _set(self, **entries: float) -> None:
        for name, value in entries.items():
            self.plan[name] = value

    def _tie_kernels(self) -> None:
        scheme, table, nothing = self.scheme, list(self._scratch["table"]), np.zeros(0)
        size, padded = self._size, self._padded
        # Derivatives come in groups of lanes, with one address for each group.
        entries = range(0, size, LANES if scheme.step.lanes else 1)
        firsts = range(scheme.first_slope, len(table), padded)
        outputs = table[: scheme.first_slope] + [table[first + entry] for first in firsts for entry in entries]
        self._calls = {"step": Call(scheme.step, self.vector, self.state, (), outputs, scheme.step.input_count)}
        if scheme.projection:
            targets = [self.vector[symbol.index :] for symbol in scheme.setting.changes]
            self._calls["project"] = Call(scheme.projection, self.vector, nothing, table, targets)
        if scheme.judge:
            verdicts = list(self._scratch["verdicts"][:, None])
            self._calls["judge"] = Call(scheme.judge, self.vector, nothing, table, verdicts)
        self._point_to(**{name: call.words for name, call in self._calls.items()})
        self._loop, self._argument = compiled_loop(), address(self._plans)

    @cached_property
    def observer_state(self) -> Array:
        kernel = self.scheme.observer
        state = np.zeros(kernel.state_size)
        self._calls["observer"] = Call(kernel, self.vector, state, moving=kernel.input_count + kernel.output_count)
        self._point_to(observer=self._calls["observer"].words)
        return state

    def assign(self, registers: Sequence[Expr], values: Any) -> None:
        self.vector[[register.index for register in registers]] = values

    @property
    def weights(self) -> Array:
        return self.vector[[register.index for register in self.scheme.setting.weights]]

    def weigh(self, weights: Array) -> None:
        """Set what each sensor's errors are multiplied by."""
        scheme = self.scheme
        self.assign(scheme.setting.weights, weights)
        for number, row in enumerate(scheme.rows):
            if row.sensor is not None and row.sensor in scheme.regression.levels:
                self.arrays["level_units"][number] = 1 / (weights[row.sensor] * scheme.regression.levels[row.sensor][1])

    def begin_record(self, at_rest: bool, state: Array | None = None) -> None:
        """Forget the signals' past. Unless it was rest, the rows that would need it are left out where they can be."""
        self.state[:] = 0.0
        self.state[[] if at_rest else list(self.scheme.regression.unrecorded)] = math.nan
        if state is not None:
            self.state[: len(state)] = state

    def write_to(self, log: Log, watched: Any) -> None:
        """Log the samples, and these entries of the vector. The plan holds only addresses, so both are kept here."""
        self._log, self.watched, self._sources = log, watched, np.zeros(len(log.recent), dtype=np.int64)
        self._point_to(recent=log.recent, history=log.history, clock=log.clock, watched=watched, sources=self._sources)
        self._set(columns=log.recent.shape[0], capacity=log.recent.shape[1])
        self._set(history_rows=log.history.shape[0], watched_count=log.history.shape[1])

    def aim(self, columns: Sequence[Array], signals: Sequence[Array] | None = None, logging: bool = True) -> None:
        """Point the loop at some samples, and at where to put their signals. The caller keeps those arrays alive."""
        places = [address(column) for column in columns]
        self._calls["step"].bases[:] = places[: self.scheme.step.input_count]
        if logging:
            self._sources[:] = places
        if signals is not None:
            _ = self.observer_state  # The first use ties the observer to the plan.
            self._calls["observer"].bases[:] = [*places[: self.scheme.observer.input_count], *map(address, signals)]
        self._set(count=len(columns[0]), observing=signals is not None, logging=logging)

    def run(self) -> None:
        self._loop(self._argument)

    def replay(self, columns: Sequence[Array]) -> Array:
        """The table at each of these samples. The state advances, and the estimate stays."""
        scheme, samples = self.scheme, len(columns[0])
        frame = scheme.step.run(self.vector[None], self.state[None], columns, samples)
        return np.concatenate([frame.outputs[:, 0], frame.jacobians.reshape(-1, samples)])

    def observe(self, columns: Sequence[Array], state: Array | None) -> None:
        """Bring the auxiliary model through these samples, from this state of the taps' graph or from rest."""
        own, setting = self.observer_state, self.scheme.setting
        if state is not None:
            spans = setting.taps.complete.equations(setting.dt).spans
            for key, span in setting.graph.equations(setting.dt).spans.items():
                own[spans[key]] = state[span]
        self.scheme.observer.run(self.vector[None], own[None], columns, len(columns[0]))

    def come_of_age(self, samples: int) -> None:
        """Count this many samples as seen, and set what follows from that and from theta."""
        setting, remembered = self.scheme.setting, min(samples, self.memory)
        self.assign([setting.age, setting.memory], [samples - 1, (remembered - 1) / setting.forgetting])
        if self.scheme.projection:
            self._calls["project"]()
        self.plan["age"], self.arrays["weight"][:] = samples, samples * min(samples / 2, self.memory)

    def tune(self, table: Array) -> None:
        """Take the scales from the table of a `replay`."""
        scheme, rows, samples = self.scheme, len(self.scheme.rows), table.shape[1]
        fields, scores = np.split(table[: scheme.first_slope], [rows * len(scheme.rows[0].fields)])
        self.assign(scheme.informations, scores[1::2].sum(axis=1) * min(1.0, self.memory / samples))
        slopes = table[scheme.first_slope :].reshape(-1, len(self.theta), samples)[:rows]
        scheme.rule.tune(self, fields.reshape(rows, -1, samples), slopes)

    def sizes(self) -> Array:
        """For each entry of theta, the largest size among those of its field, such as a curve's values."""
        names = (self.scheme.setting.layout.names[key[-1]] for key in self.scheme.regression.products)
        fields = np.array([name.removesuffix("]").rstrip("0123456789") for name in names])
        return np.array([np.abs(self.theta[fields == field]).max() or 1.0 for field in fields])

    def judged(self, fields: Array) -> Array:
        """The innovation of each row and sample."""
        assert self.scheme.judge
        samples = fields.shape[-1]
        frame = self.scheme.judge.run(self.vector[None], np.zeros((1, 0)), list(fields.reshape(-1, samples)), samples)
        return frame.outputs[:, 0]


def _aligned(size: int) -> Array:
    """Zeros that begin on a cache line."""
    block = np.zeros(size + LANES)
    return block[-address(block) % (8 * LANES) // 8 :][:size]

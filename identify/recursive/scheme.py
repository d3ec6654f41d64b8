"""The parts of an identifier, traced on one model and compiled into the kernels that the loop calls."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...blocks.maths import clip
from ...blocks.parameters import Value
from ...graph.compiler import Expr, Kernel, Program, compile_program, derivatives, rewritten, substituted, symbols
from ..criterion import choose_predictor
from ..likelihood import term
from .gains import GainRule
from .projection import project
from .regressors import Regression, finite
from .setting import Setting

_LEAST_INFORMATION, _LARGEST_LOG_STEP = 10.0, 0.05


class Scheme:
    """What a recursion needs that does not depend on the data.

    At each sample `step` writes a table: each row's fields, the scores of the noise levels, each row's phi, and
    the sensitivity of each state that is carried along.
    """

    def __init__(self, setting: Setting, regression: Regression, rule: GainRule, reflection: float | None) -> None:
        self.setting, self.regression, self.rule = setting, regression, rule
        self.rows = rule.rows(setting, regression)
        self.positive = np.array([setting.layout.roles[key[-1]].positive for key in regression.products], dtype=bool)
        outputs = [value for row in self.rows for value in row.fields]
        self.informations: list[Expr] = []
        for slot in setting.sizes:
            if (slot,) not in regression.products and not regression.levels:
                outputs += self._follow_size(slot, len(outputs))
        self.first_slope = len(outputs)
        project(setting, regression, reflection)
        self.size = len(setting.parameters) + len(setting.initial)
        weighted = zip(regression.slopes, setting.weights, strict=False)
        outputs += [entry * weight for phi, weight in weighted for entry in phi]
        differentiated = [] if regression.slopes else [*(row.value for row in self.rows), *regression.carried]
        self.step = compile_program(
            Program(self.size, regression.states, regression.updates, outputs, (), regression.lanes, differentiated)
        )
        self.projection = self._static([] if regression.fixed else list(setting.changes.values()))
        self.judge = self._static(rule.verdicts(setting, regression))

    def _static(self, outputs: Sequence[Value]) -> Kernel | None:
        return compile_program(Program(self.size, [], [], outputs)) if outputs else None

    def _follow_size(self, slot: int, first: int) -> list[Value]:
        """A noise level that is not in theta takes scalar Newton steps along its logarithm."""
        setting, size = self.setting, self.setting.parameters[slot]
        shares = [term(observation) for observation in self.regression.observations]
        slope, *rows = derivatives([sum(x.cost for x in shares), *(row for x in shares for row in x.rows)], size)
        score, added = symbols("input", 2, first=first)
        information = setting.register(0.0)
        total = information * (setting.forgetting * (1 - 1 / (setting.age + 2))) + added
        moved = size * np.exp(clip(-score / (total + _LEAST_INFORMATION), -_LARGEST_LOG_STEP, _LARGEST_LOG_STEP))
        bounds = max(float(setting.layout.lower[slot]), 1e-300), float(setting.layout.upper[slot])
        setting.changes |= {information: total, size: clip(moved, *bounds)}
        self.informations.append(information)
        return [finite(slope * size), finite(sum(row * row for row in rows) * size * size)]

    @cached_property
    def signals(self) -> list[str]:
        taps = self.setting.taps
        return [name for name in taps.model.signals if name in taps.complete.signals or name in taps.driving]

    @cached_property
    def observer(self) -> Kernel:
        """The auxiliary model: it rebuilds every signal that follows from the taps, with the latest estimate."""
        setting, taps = self.setting, self.setting.taps
        graph = taps.complete
        prediction = choose_predictor(graph, taps.sensors, setting.dt, gaps=True, rough=True)
        fed = {tap: Expr("input", index=column) for tap, column in setting.columns.signals.items()}
        values = self._observer_parameters()

        def ours(node: Expr, _: object) -> Value | None:
            """The complete graph numbers its inputs and parameters otherwise than the recursion does."""
            if node.op == "input" and node.index < len(graph.inputs):
                return fed[taps.feeds[graph.inputs[node.index]]]
            if node.op == "input":
                return Expr("input", index=node.index - len(graph.inputs) + len(setting.columns.inputs))
            return values[node.index] if node.op == "param" else None

        computed = [name for name in self.signals if name not in taps.driving]
        traced = rewritten([*(prediction.signals[name] for name in computed), *prediction.updates], ours)
        signals = dict(zip(computed, traced, strict=False)) | {tap: fed[tap] for tap in taps.driving}
        updates = [x if getattr(x, "op", "") == "state" else finite(x) for x in traced[len(computed) :]]
        return compile_program(Program(self.size, prediction.states, updates, [signals[x] for x in self.signals]))

    def _observer_parameters(self) -> list[Value]:
        """Those of the complete graph, as entries of the vector or as known numbers."""
        setting, regression = self.setting, self.regression
        layout, slots = setting.taps.complete.layout, setting.layout.slots
        values: list[Value] = [
            setting.parameters[slots[name]] if name in slots else 0.0 if math.isnan(value) else value
            for name, value in zip(layout.names, layout.values.tolist(), strict=True)
        ]
        # The loop publishes these noise levels only now and then, and the signals do not depend on them.
        own: dict[Expr, Value] = {setting.parameters[slot]: 1.0 for slot, _ in regression.levels.values()}
        if regression.redundant and all(len(key) == 1 for key in regression.products):
            own |= {setting.parameters[key[0]]: x for key, x in zip(regression.products, regression.theta, strict=True)}
        return substituted(values, own)

"""A model with numbers in it, run against a record: as a predictor, freely, or some steps ahead."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Array, Kernel, Program, compile_program, symbols
from ...graph.simulation import noise_blocks
from ..bands import parameter_vector
from ..criterion import choose_predictor
from ..experiments import Experiment
from ..likelihood import Observation, Term, term
from ..predictor import Prediction
from ..taps import Taps, upstream_part

_CHUNK = 4096
"""Starting points that advance together, few enough to stay in the cache."""


class Forecaster:
    """The kernels that run the part of `taps.complete` behind the sensors and some `signals`."""

    def __init__(
        self,
        taps: Taps,
        values: Mapping[str, float],
        dt: float | None,
        gaps: bool,
        signals: Sequence[str] = (),
    ) -> None:
        self.taps = taps
        self.graph = graph = upstream_part(taps.complete, [*signals, *(x.reading for x in taps.sensors)])
        self.equations, self.noises = graph.equations(dt), noise_blocks(graph)
        self._dt, self._gaps = dt, gaps
        self.size = len(self.equations.states)
        self.inputs = taps.inputs_of(graph)
        self.parameters = parameter_vector(graph, values)[None]

    @cached_property
    def prediction(self) -> Prediction:
        """Traced at first use, since a free run from rest needs none."""
        return choose_predictor(self.graph, self.taps.sensors, self._dt, self._gaps, rough=False)

    def _predictor(self, outputs: Sequence[Value]) -> Kernel:
        step = self.prediction
        return compile_program(Program(self.parameters.size, step.states, step.updates, outputs))

    def _predict(self, kernel: Kernel, starts: Array, experiment: Experiment) -> tuple[Array, Array]:
        """The outputs by output, run and sample, and the predictor's final states."""
        states = np.zeros((len(starts), kernel.state_size))
        states[:, : starts.shape[1]] = starts
        columns = experiment.columns(self.inputs, self.taps.sensors)
        parameters = self.parameters.repeat(len(starts), axis=0)
        return kernel.run(parameters, states, columns, experiment.samples).outputs, states

    @cached_property
    def _misfit(self) -> Kernel:
        terms = [(x, term(x)) for x in self.prediction.observations]
        return self._predictor(
            [own.residual if x.cell is None else np.sqrt(2 * np.maximum(_deviance(x, own), 0.0)) for x, own in terms]
        )

    def misfits(self, starts: Array, experiment: Experiment) -> Array:
        """A row for each initial state, whose squares add up to -2 log-likelihood, but for a constant."""
        return self._predict(self._misfit, starts, experiment)[0].swapaxes(0, 1).reshape(len(starts), -1)

    def residuals(self, start: Array, experiment: Experiment) -> Array:
        """A row for each sensor, in standard deviations of the prediction, and 0 at gaps."""
        kernel = self._predictor([term(x).residual for x in self.prediction.observations])
        return self._predict(kernel, start[None], experiment)[0][:, 0]

    def spreads(self, start: Array, experiment: Experiment) -> Array:
        """A row for each sensor: the standard deviation of the prediction one step ahead."""
        kernel = self._predictor([x.spread for x in self.prediction.observations])
        return self._predict(kernel, start[None], experiment)[0][:, 0]

    def _free_step(self, state: Sequence[Value], signals: Sequence[str]) -> tuple[list[Value], list[Value]]:
        """One step that sees no reading. It reads the inputs, then the noise blocks' draws."""
        keys = [*self.graph.inputs, *self.noises]
        now, updates = self.equations.step(state, dict(zip(keys, symbols("input", len(keys)), strict=True)))
        return [now[name] for name in signals], updates

    def run(self, start: Array, sources: Sequence[Array], samples: int, signals: Sequence[str] | None) -> Array:
        """A free run, with a row for each signal, or with None for each state."""
        states = self.equations.states
        outputs, updates = self._free_step(states, signals or ())
        program = Program(self.parameters.size, states, updates, states if signals is None else outputs)
        return compile_program(program).run(self.parameters, start[None].copy(), sources, samples).outputs[:, 0]

    def free_run(self, start: Array, experiment: Experiment, draws: Array, signals: Sequence[str], skip: int) -> Array:
        """The signals with the readings taken in up to `skip`, and no further."""
        sources = [*(experiment.signals[tap] for tap in self.inputs), *draws]
        if not skip:
            return self.run(start, sources, experiment.samples, signals)
        reached = self._predict(self._misfit, start[None], experiment[:skip])[1][0, : self.size]
        rest = self.run(reached, [x[skip:] for x in sources], experiment.samples - skip, signals)
        return np.hstack([self.ahead(start, experiment[:skip], draws, signals, 1), rest])

    def ahead(self, start: Array, experiment: Experiment, draws: Array, signals: Sequence[str], horizon: int) -> Array:
        """The signals at each sample, from the readings up to `horizon` samples before it.

        The free step is compiled with the state as its input, so one pass advances many starting points.
        """
        sources = [*(experiment.signals[tap] for tap in self.inputs), *draws]
        state = symbols("input", self.size, first=len(sources))
        outputs, updates = self._free_step(state, signals)
        advance, read = (compile_program(Program(self.parameters.size, [], [], x)) for x in (updates, outputs))
        recorder, carried = self._predictor(self.equations.states), start[None]
        lead, stateless = min(horizon - 1, experiment.samples), np.zeros((1, 0))
        pieces = [self.run(start, sources, lead, signals)]
        for first in range(0, experiment.samples - lead, _CHUNK):
            count = min(_CHUNK, experiment.samples - lead - first)
            values, carried = self._predict(recorder, carried, experiment[first : first + count])
            for step, kernel in enumerate([advance] * lead + [read]):
                columns = [*(x[first + step :] for x in sources), *values[:, 0]]
                values = kernel.run(self.parameters, stateless, columns, count).outputs
            pieces.append(values[:, 0])
        return np.hstack(pieces)


def _deviance(observation: Observation, own: Term) -> Value:
    """-ln Pr of a cell. A saturating sensor's reading between its limits is exact, and has z^2 / 2."""
    assert observation.cell is not None
    return np.where(observation.cell[0] == observation.cell[1], own.residual**2 / 2, own.cost)

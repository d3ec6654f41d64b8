"""The cost of a model on data, with its gradient and Gauss-Newton Hessian, for many estimates at once."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import SignalGraph
from ..graph.compiler import Array, Frame, Kernel
from .criterion import Criterion
from .experiments import Experiment, has_gaps
from .likelihood import HALF_LOG_TWO_PI, Loss
from .stability import pulled_in
from .taps import Taps
from .threads import map_rows

Mask = NDArray[np.bool_]
Values = dict[str, float]
"""An estimate by name, which carries over between problems."""

RESOLUTION = 1e-13
"""Relative to a signal, the smallest error that rounding leaves meaningful."""


@dataclass
class Evaluation:
    """A row for each estimate. The cost is the negative log-likelihood, and infinite where a run diverged."""

    cost: Array
    gradient: Array
    hessian: Array

    def __getitem__(self, rows: Any) -> "Evaluation":
        return Evaluation(self.cost[rows], self.gradient[rows], self.hessian[rows])

    def __setitem__(self, rows: Any, other: "Evaluation") -> None:
        self.cost[rows], self.gradient[rows], self.hessian[rows] = other.cost, other.gradient, other.hessian


class Problem:
    """A graph, its sensors and data.

    An estimate is a vector `theta`: every parameter slot of the graph, then each experiment's initial state.
    The `variables` are the entries of it that have derivatives. Unknowns that are `held` have none.
    """

    def __init__(
        self,
        taps: Taps,
        experiments: Sequence[Experiment],
        dt: float | None,
        loss: Loss = "normal",
        graph: SignalGraph | None = None,
        held: Collection[str] = (),
        rough: bool = False,
    ) -> None:
        self.taps, self.dt, self.loss, self.held, self.rough = taps, dt, loss, frozenset(held), rough
        self.graph = graph = graph or taps.graph
        self.sensors, self.skip = taps.sensors, 0
        """`skip` samples at the start of each experiment are run but not scored."""
        gaps = has_gaps(taps, experiments)
        settings = (taps.sensors, dt, gaps, loss, self.held, rough)
        self.criterion = graph.derived(("criterion", *settings), lambda: Criterion(graph, *settings))
        self.inside = self.criterion.noise_numerators
        """The slots of each polynomial whose roots must stay within the unit circle."""
        self._use(experiments)

    def _use(self, experiments: Sequence[Experiment]) -> None:
        self._last: tuple[bytes, tuple[Array, ...]] = (b"", ())
        self.experiments, layout, criterion = list(experiments), self.graph.layout, self.criterion
        self.inputs = self.taps.inputs_of(self.graph)
        self._columns = [experiment.columns(self.inputs, self.sensors) for experiment in experiments]
        self.samples = sum(experiment.samples for experiment in experiments)
        self.slots, unknowns = len(layout.names), len(criterion.initial_names)
        states = [f"{name}@{number}" for number in range(len(experiments)) for name in criterion.initial_names]
        self.names = [*layout.names, *states]
        lanes = criterion.lane_slots
        by_experiment = [np.where(lanes < self.slots, lanes, lanes + n * unknowns) for n in range(len(experiments))]
        self.variables = np.concatenate([lanes, *(row[lanes >= self.slots] for row in by_experiment[1:])])
        position = np.zeros(len(self.names), dtype=int)
        position[self.variables] = np.arange(len(self.variables))
        self.positions = [position[row] for row in by_experiment]
        """For each experiment, which variable each lane of the kernel is."""
        self.is_state: Mask = self.variables >= self.slots
        self._bounds = np.hstack([[layout.lower, layout.upper], *[criterion.initial_bounds] * len(experiments)])
        self.lower, self.upper = self._bounds[:, self.variables]
        self.bounded = bool(np.isfinite([self.lower, self.upper]).any())
        self.positive = np.array([i < self.slots and layout.roles[i].positive for i in self.variables], dtype=bool)

    def on(self, experiments: Sequence[Experiment], skip: int = 0) -> "Problem":
        """The same model on other data."""
        other = copy.copy(self)
        for name in ("readings", "_floors"):
            other.__dict__.pop(name, None)
        other._use(experiments)
        other.skip = skip
        return other

    def keeping_stable(self, keys: Collection[str]) -> "Problem":
        """The same problem, where the poles of these transfer functions cannot leave the unit circle."""
        other, slots = copy.copy(self), self.graph.layout.slots
        other.inside = [*self.inside, *([slots[f"{x}.a[{i}]"] for i in range(len(self.graph[x].a))] for x in keys)]
        return other

    def changed(self, graph: SignalGraph, held: Collection[str] = (), rough: bool = False) -> "Problem":
        """A variant of the model on the same data."""
        return Problem(self.taps, self.experiments, self.dt, self.loss, graph, held, rough)

    def with_taps(self, taps: Taps, held: Collection[str] = ()) -> "Problem":
        """Another arrangement of the model and its sensors on the same data."""
        return Problem(taps, self.experiments, self.dt, self.loss, held=held)

    def vector(self, values: Mapping[str, float]) -> Array:
        """The estimate with these values for the unknowns. The others get their start, or NaN; states get 0."""
        layout = self.graph.layout
        theta = np.concatenate([layout.values, np.zeros(len(self.names) - self.slots)])
        for index in (*np.flatnonzero(layout.free), *range(self.slots, len(theta))):
            theta[index] = values.get(self.names[index], theta[index])
        return self.confined(theta)

    def confined(self, thetas: Array) -> Array:
        """These estimates within their bounds, with each lower limit below its upper one, and the `inside` roots in.

        A noise's zero outside makes the predictor unstable. An initial state can hide that, at a falsely low cost.
        """
        thetas = thetas.copy()
        for slots in self.inside:
            thetas[..., slots] = pulled_in(thetas[..., slots], 1.0)
        for free, other, side in self.criterion.limit_pairs:
            crossed = side * (thetas[..., other] - thetas[..., free]) >= 0
            thetas[..., free] = np.where(crossed, np.nextafter(thetas[..., other], side * math.inf), thetas[..., free])
        return np.minimum(np.maximum(thetas, self._bounds[0]), self._bounds[1])  # type: ignore[no-any-return]

    def values(self, theta: Array) -> Values:
        numbers = theta.tolist()
        tied = {name: numbers[slot] for name, slot in self.graph.layout.slots.items()}
        return dict(zip(self.names, numbers, strict=True)) | tied

    def mask(self, names: Collection[str]) -> Mask:
        """Which variables these parameters are."""
        slots = self.graph.layout.slots
        return np.isin(self.variables, [slots[name] for name in names if name in slots])

    @cached_property
    def readings(self) -> list[Array]:
        """Each sensor's readings over all experiments, without the gaps."""
        joined = (np.concatenate([x.signals[sensor.tap] for x in self.experiments]) for sensor in self.sensors)
        return [values[~np.isnan(values)] for values in joined] if self.criterion.gaps else list(joined)

    @cached_property
    def _floors(self) -> Array:
        return np.array([RESOLUTION**2 * (values @ values) / max(len(values), 1) + 1e-300 for values in self.readings])

    def initial_states(self, thetas: Array, experiment: int) -> Array:
        """The predictor's state at the start of an experiment, a row for each estimate."""
        criterion, count = self.criterion, len(self.criterion.initial_names)
        states = np.zeros((len(thetas), len(criterion.prediction.states)))
        states[:, criterion.initial_entries] = thetas[:, self.slots + experiment * count + criterion.initial_owners]
        return states

    def frames(self, kernel: Kernel, thetas: Array, experiment: int, cuts: Sequence[int]) -> Iterator[Frame]:
        """Run a kernel of this predictor through an experiment, in the pieces between the cuts."""
        parameters = np.ascontiguousarray(thetas[:, : self.slots])
        states = kernel.initial_states(self.initial_states(thetas, experiment))
        for start, stop in pairwise(cuts):
            yield kernel.run(parameters, states, [column[start:] for column in self._columns[experiment]], stop - start)

    def _scored_frames(self, thetas: Array, pieces: int = 1) -> Iterator[tuple[Frame, NDArray[np.intp]]]:
        for number, experiment in enumerate(self.experiments):
            first = min(self.skip, experiment.samples)
            count = max(1, round(pieces * experiment.samples / max(self.samples, 1)))
            cuts = [first + (experiment.samples - first) * piece // count for piece in range(count + 1)]
            frames = self.frames(self.criterion.kernel, thetas, number, [0, *cuts] if first else cuts)
            if first:
                next(frames)
            for frame in frames:
                yield frame, self.positions[number]

    def _sums(self, thetas: Array) -> tuple[Array, Array, Array]:
        if len(self.experiments) == 1:
            ((frame, _),) = self._scored_frames(thetas)
            return frame.totals, frame.gradients, frame.grams
        kernel, size = self.criterion.kernel, len(self.variables)
        totals = np.zeros((len(thetas), kernel.total_count))
        gradients = np.zeros((len(thetas), kernel.gradient_count, size))
        grams = np.zeros((len(thetas), kernel.gram_count, size, size))
        for frame, positions in self._scored_frames(thetas):
            totals += frame.totals
            gradients[:, :, positions] += frame.gradients
            grams[:, :, positions[:, None], positions] += frame.grams
        return totals, gradients, grams

    def _remembered_sums(self, thetas: Array) -> tuple[Array, ...]:
        """Each stage of a fit begins where the one before ended, so the last sums are kept."""
        key, (last, sums) = thetas.tobytes(), self._last
        if key != last:
            sums = map_rows(self._sums, thetas, self.samples * (1 + len(self.variables) // 8))
            self._last = key, sums
        return sums

    def _variances(self, totals: Array) -> Array:
        return 2 * totals[:, 0::2] / np.maximum(totals[:, 1::2], 1) + self._floors

    def evaluate(self, thetas: Array) -> Evaluation:
        with np.errstate(all="ignore"):
            totals, gradients, grams = self._remembered_sums(thetas)
            if self.criterion.profiled:
                # With each noise variance at its best value, the mean square, the cost is n/2 ln(variance).
                variances = self._variances(totals)
                cost = (totals[:, 1::2] * (np.log(variances) / 2 + HALF_LOG_TWO_PI + 0.5)).sum(axis=1)
                gradients, grams = gradients / variances[..., None], grams / variances[..., None, None]
            else:
                cost = totals[:, 0]
            gradient, hessian = gradients.sum(axis=1), grams.sum(axis=1)
            finite = np.isfinite(cost + gradient.sum(axis=1) + np.einsum("bii->b", hessian))
        return Evaluation(np.where(finite, cost, math.inf), gradient, hessian)

    def fall(self, promised: Array) -> Array:
        """What a fall that the quadratic model promises comes to, once the noise levels have followed it."""
        half = sum(map(len, self.readings)) / 2
        return -half * np.log(np.maximum(1 - promised / half, 1e-30)) if self.criterion.profiled else promised

    def with_noise_levels(self, theta: Array) -> Array:
        """The estimate with the `std` that a profiled cost leaves out."""
        theta = theta.copy()
        if self.criterion.profiled:
            with np.errstate(all="ignore"):
                levels = np.sqrt(self._variances(self._remembered_sums(theta[None])[0])[0])
            theta[self.criterion.profiled_slots] = levels / self.criterion.noise_gains
        return theta

    def piecewise_gradients(self, theta: Array, pieces: int) -> Array:
        """The gradient of consecutive stretches of the data, a row for each."""
        frames = list(self._scored_frames(theta[None], pieces))
        weights = np.ones(1)
        if self.criterion.profiled:
            weights = 1 / self._variances(np.sum([frame.totals for frame, _ in frames], axis=0))[0]
        rows = np.zeros((len(frames), len(self.variables)))
        for row, (frame, positions) in zip(rows, frames, strict=True):
            row[positions] = weights @ frame.gradients[0]
        return rows

    def traces(self, thetas: Array, signals: Sequence[str], experiment: int = 0) -> Array:
        """Estimated signals, and after them each sensor's residual, indexed by signal, estimate and sample."""
        kernel = self.criterion.recorder(tuple(signals))
        return next(self.frames(kernel, thetas, experiment, [0, self.experiments[experiment].samples])).outputs

    def joined_traces(self, theta: Array, signals: Sequence[str]) -> Array:
        """A row for each of these signals, over all experiments."""
        parts = [self.traces(theta[None], signals, number) for number in range(len(self.experiments))]
        return np.concatenate([part[: len(signals), 0] for part in parts], axis=1)

    def residuals(self, theta: Array) -> list[Array]:
        """For each experiment, a row for each sensor. They are 0 at gaps, and white if the model is right."""
        return [self.traces(theta[None], (), number)[:, 0, self.skip :] for number in range(len(self.experiments))]

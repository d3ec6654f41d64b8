"""The result of any identifier."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from ..blocks.errors import BlockidError, suggestion
from ..graph import Record, SignalGraph
from ..graph.compiler import Array
from ..graph.files import Document, Storable
from ..graph.record import MissingSignalError
from ..graph.selection import is_several
from .bands import POINTS, Band, FrequencyResponse, UncertainBlock, normal_reach
from .experiments import Experiment, prepare
from .fit_files import fit_document, fit_fields
from .problem import Problem, Values
from .report import report
from .signal_errors import signal_errors
from .taps import TapNames, Taps
from .validation import Residuals, Scores, compare, residual_tests


class StandardErrors(dict[str, float]):
    """Lists the estimated parameters. Any other parameter of the graph, being known or pinned, gives 0."""

    def __init__(self, errors: Mapping[str, float], parameters: Sequence[str]) -> None:
        super().__init__(errors)
        self._parameters = parameters

    def __missing__(self, name: str) -> float:
        if name not in self._parameters:
            raise MissingSignalError(f"The model has no parameter {name!r}. {suggestion(name, self._parameters)}")
        return 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Storable, kind="fit"):
    """A model with numbers in it, and how far to trust them. Print it for the report."""

    identifier: str
    taps: Taps
    dt: float | None
    values: Values
    """Every parameter of `taps.graph`, and the initial states."""
    estimated: Sequence[str]
    """The names of the rows of `covariance`. "y[noise].std" is the white noise that tap y was given."""
    covariance: Array
    pinned: Sequence[str]
    """Unknowns that were set by convention, because blocks can trade a gain or an offset."""
    faults: Sequence[str]
    """Why the fit did not work, if it did not."""
    notes: Sequence[str]
    likelihood: str
    log_likelihood: float
    samples: int
    """How many readings were scored."""
    unknowns: int
    """How many numbers were estimated, initial states and noise levels included."""
    history: Record
    """The estimates against time or iteration."""
    experiments: Sequence[Experiment] = field(default=())
    """The data, which a file does not keep."""
    listed: bool = False
    """Whether the data was a list, so that results by experiment are one too."""

    @property
    def converged(self) -> bool:
        return not self.faults

    @property
    def model(self) -> SignalGraph:
        """The graph with its unknowns, as it was attached."""
        return self.taps.model

    @cached_property
    def _estimates(self) -> Values:
        names = [name for name in self.model.layout.unknown_names() if math.isfinite(self.values.get(name, math.nan))]
        return {name: self.values[name] for name in names}

    @cached_property
    def graph(self) -> SignalGraph:
        """The model with numbers in it."""
        graph = self.model.with_params(self._estimates)
        return graph if graph.dt == self.dt else SignalGraph.of_parts(graph.blocks, self.dt)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        """Every parameter of `graph`."""
        return MappingProxyType({**self.model.params, **self._estimates})

    @cached_property
    def stderr(self) -> Mapping[str, float]:
        """The standard error of each estimated parameter; NaN where it is unidentifiable."""
        errors, slots = np.sqrt(np.diag(self.covariance)).tolist(), self.model.layout.slots
        by_slot = {slots[name]: error for name, error in zip(self.estimated, errors, strict=True) if name in slots}
        listed = {name: by_slot[slots[name]] for name in self.model.params if slots[name] in by_slot}
        return StandardErrors(listed, list(slots))

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """The confidence interval of each estimated parameter, cut to its bounds."""
        reach, layout = normal_reach(level), self.model.layout
        return {
            name: (
                max(self.values[name] - reach * error, float(layout.lower[layout.slots[name]])),
                min(self.values[name] + reach * error, float(layout.upper[layout.slots[name]])),
            )
            for name, error in self.stderr.items()
        }

    @property
    def noise_std(self) -> Mapping[str, float]:
        """The size of the white measurement noise at each tap that no noise block reaches."""
        return MappingProxyType({x.tap: self.values[f"{x.own_noise}.std"] for x in self.taps.sensors if x.own_noise})

    @property
    def aic(self) -> float:
        return 2 * self.unknowns - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.unknowns * math.log(max(self.samples, 1)) - 2 * self.log_likelihood

    @cached_property
    def initial(self) -> Any:
        """The state at the first sample, in the form that `simulate` takes; a list for several experiments."""
        count = 1 + max(
            (int(name.rpartition("@")[2]) for name in self.values if name not in self.taps.graph.params),
            default=0,
        )
        states = []
        for number in range(max(count, len(self.experiments))):
            state: dict[str, list[float]] = {}
            for key, block in self.taps.graph.wiring.blocks.items():
                entries = np.zeros(block.state_size(self.dt or 1.0))
                for group in block.initial_unknowns(self.dt or 1.0):
                    entries[list(group)] = self.values.get(f"{key}.state {group[0]}@{number}", 0.0)
                state |= {key: entries.tolist()} if entries.any() else {}
            states.append(state)
        return states if len(states) > 1 or self.listed else states[0]

    def problem(self, data: Any = None, complete: bool = False) -> tuple[Problem, Array]:
        """This model and estimate on the fitted data, or from rest on other data."""
        values: Mapping[str, float] = self.values
        if data is not None:
            taps, experiments, dt = prepare(self.taps, data)
            dt, values = (
                self.graph.sample_time(dt),
                {name: self.values[name] for name in self.taps.graph.params},
            )
        elif self.experiments:
            taps, experiments, dt = self.taps, list(self.experiments), self.dt
        else:
            raise BlockidError("This fit does not hold its data. Pass a record, as in fit.reconstruct(data).")
        problem = Problem(taps, experiments, dt, graph=taps.complete if complete else None)
        return problem, np.nan_to_num(problem.vector(values))

    @cached_property
    def signals(self) -> Any:
        """Every signal that follows from the taps, with the final parameters; a list for several experiments."""
        return self.reconstruct()

    def reconstruct(self, data: Any = None) -> Any:
        """The signals of other data, from rest."""
        problem, theta = self.problem(data, complete=True)
        names = self._signal_names(problem)
        records = [
            Record(
                dict(zip(names, problem.traces(theta[None], names, number)[:, 0], strict=False))
                | {tap: experiment.signals[tap] for tap in self.taps.driving},
                problem.dt,
            )
            for number, experiment in enumerate(problem.experiments)
        ]
        return records if len(records) > 1 or (self.listed if data is None else is_several(data)) else records[0]

    @cached_property
    def signal_std(self) -> Any:
        """The standard deviation of the error in each of `signals`, from unmeasured noise and from the estimates."""
        problem, theta = self.problem(complete=True)
        names = self._signal_names(problem)
        records = [
            Record(
                dict(zip(names, rows, strict=True)) | dict.fromkeys(self.taps.driving, 0 * rows[0]),
                problem.dt,
            )
            for rows in signal_errors(problem, theta, names, self.estimated, self.covariance)
        ]
        return records if len(records) > 1 or self.listed else records[0]

    def _signal_names(self, problem: Problem) -> list[str]:
        return [name for name in self.model.signals if name in problem.graph.signals]

    def compare(
        self, data: Any = None, skip: int = 0, horizon: int | None = None, taps: TapNames | None = None
    ) -> Scores:
        """Scores on other data, or on the fitted data: in free run, or predicting `horizon` samples ahead.

        The first `skip` samples give the initial state and are not scored. Without them it starts at rest.
        `taps` names other signals to score. Naming a controller's output closes the loop through it.
        """
        return compare(self, data, skip, horizon, taps)

    def residuals(self, data: Any = None, lags: int = 20, level: float = 0.99) -> Residuals:
        """Whether the residuals are white and unrelated to past inputs, on the fitted data or other."""
        return residual_tests(self, data, lags, level)

    def uncertain_block(self, name: str) -> UncertainBlock:
        return UncertainBlock(self.model, name, self.dt, self.values, self.estimated, self.covariance)

    def block_input(self, name: str, data: Any = None) -> Array:
        """The values that enter the static block that makes a signal, over all experiments."""
        block, signals = self.uncertain_block(name), self.signals if data is None else self.reconstruct(data)
        block.check("static")
        wire = self.graph[block.key].inputs[0]
        values: Array = np.concatenate([x[wire] for x in (signals if isinstance(signals, list) else [signals])])
        return values[np.isfinite(values)]

    def curve(self, name: str, at: Any = None, level: float = 0.95) -> Band:
        """A static block's output with its band, at these inputs or over those that the data reached."""
        if at is None:
            seen = self.block_input(name) if self.experiments else np.zeros(0)
            if not len(seen):
                raise BlockidError(f"This fit does not hold the input of {name!r}. Give its values as at=...")
            at = np.linspace(seen.min(), seen.max(), POINTS)
        return self.uncertain_block(name).curve(at, level)

    def frequency_response(
        self, name: str, frequencies: Any = None, level: float = 0.95, input: str | None = None
    ) -> FrequencyResponse:
        """A linear block's response with its bands, at frequencies in hertz. `input` picks one of several."""
        block = self.uncertain_block(name)
        if frequencies is None:
            frequencies = block.telling_frequencies(1 / max(self.samples, 1000), input)
        return block.frequency_response(frequencies, level, input)

    def report(self, path: str | PathLike[str], data: Any = None, skip: int = 0, horizon: int | None = None) -> None:
        """Write one self-contained HTML page. Its scores are those of `compare(data, skip, horizon)`."""
        from .page import write_page

        write_page(self, path, data, skip, horizon)

    def __repr__(self) -> str:
        return report(self)

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def to_document(self) -> Document:
        return fit_document(self)

    @classmethod
    def from_document(cls, document: Document, custom: Mapping[str, Any]) -> Self:
        fit = cls(**fit_fields(document, custom))
        report(fit)  # Whatever is wrong with the file comes out now, and not at first use.
        return fit

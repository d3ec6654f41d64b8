"""The Cramér-Rao bound: how well an experiment could identify a model, before anything is measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..blocks import Free, Quantizer
from ..blocks.errors import BlockidError, listing
from ..blocks.parameters import positive_number, whole_number
from ..graph import Record, SignalGraph
from ..graph.compiler import Array
from ..graph.selection import experiments_in
from ..graph.simulation import noise_blocks
from .experiments import prepare
from .gauge import Pins, normalise, traded_offsets
from .identifiability import open_combinations
from .problem import Problem, Values
from .start.stages import behind_jumps
from .tables import table
from .taps import Taps
from .uncertainty import inverted

_SIMULATED_SAMPLES, _MOST_RUNS = 500_000, 300


@dataclass(frozen=True, eq=False, repr=False)
class Bound:
    """The least covariance that an unbiased estimate can have. Print it for a table."""

    params: Mapping[str, float]
    """The true value of each row of `covariance`, on the scale that a fit would report."""
    covariance: Array
    """Infinite for a parameter that the experiment cannot identify."""
    relative: float
    """sqrt(sum of variances) / |params|, noise levels aside: a bound on the RMS relative error."""
    pinned: Sequence[str]
    notes: Sequence[str]

    @property
    def stderr(self) -> Mapping[str, float]:
        return dict(zip(self.params, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))

    def __repr__(self) -> str:
        rows = [
            [name, f"{x:.6g}", f"{error:.2g}", f"{100 * error / abs(x):.3g}%" if x and error < math.inf else "-"]
            for (name, x), error in zip(self.params.items(), self.stderr.values(), strict=True)
        ]
        lines = table([["parameter", "value", "least std. error", "relative"], *rows])
        size = f"{100 * self.relative:.3g}% RMS relative error" if self.relative < math.inf else "infinite"
        head = f"Cramér-Rao bound: {size}"
        return "\n".join([head, "", *(f"  {line}" for line in lines), *(f"- {x}" for x in self.notes)])


def cramer_rao(
    plant: SignalGraph,
    model: SignalGraph,
    taps: Sequence[str],
    inputs: Any = None,
    *,
    samples: int | None = None,
    noise_std: Mapping[str, float] | None = None,
    runs: int | None = None,
    seed: int = 0,
) -> Bound:
    """The bound on the unknowns of `model`, were `plant` run from rest on `inputs` and `taps` measured.

    The Fisher information is the mean Hessian of the likelihood at the truth, over `runs` simulations of the
    noise. A list of inputs is several experiments. `noise_std` is for taps that no noise block reaches.
    """
    plan = _Plan(plant, Taps(model, taps), inputs, samples, noise_std or {}, seed)
    problem = plan.problem
    enough = min(-(-_SIMULATED_SAMPLES // problem.samples), _MOST_RUNS)
    runs = enough if runs is None else whole_number(runs, "runs", 1)
    values, pins = _on_the_scale_of_a_fit(problem, plan.truth)
    theta = problem.vector(values)
    active = ~problem.is_state & ~problem.mask(pins.names)
    information = inverted(np.mean([plan.hessian(theta) for _ in range(runs)], axis=0), active)
    lost = information.unidentifiable
    covariance = np.where(lost[:, None] | lost, math.inf, information.inverse)[np.ix_(active, active)]
    params = {problem.names[slot]: float(theta[slot]) for slot in problem.variables[active]}
    counted = np.array([name not in plan.levels for name in params], dtype=bool)
    size = np.linalg.norm(np.array(list(params.values()))[counted])
    notes = [*pins.notes, *plan.offsets.notes, *open_combinations(problem, theta, active, information)]
    if jumping := [name for name in behind_jumps(problem) if name in params]:
        notes.append(f"A jump follows {listing(jumping)}. Derivatives miss it, so a fit may beat the bound.")
    relative = math.sqrt(np.diag(covariance)[counted].sum()) / size if size else math.inf
    return Bound(params, covariance, float(relative), [*pins.names, *plan.offsets.names], notes)


class _Plan:
    """An experiment that can be played out again and again."""

    def __init__(
        self,
        plant: SignalGraph,
        taps: Taps,
        inputs: Any,
        samples: int | None,
        noise_std: Mapping[str, float],
        seed: int,
    ) -> None:
        if not isinstance(plant, SignalGraph):
            raise BlockidError(f"The plant must be a SignalGraph, such as fit.graph, not a {type(plant).__name__}.")
        self.plant, self.taps, self.samples = plant, Taps(taps.model, list(taps.columns)), samples
        self.inputs = experiments_in(inputs)
        self.random = np.random.default_rng(whole_number(seed, "seed", most=2**63))
        self.added = _added_noise(taps, noise_std)
        taps, experiments, dt = prepare(self.taps, self._records())
        self.truth = _true_values(plant, taps.model) | {f"{x}[noise].std": s for x, s in self.added.items()}
        self.levels = [f"{key}.std" for key in noise_blocks(taps.graph)]
        # A noise level with a bound is not profiled out, so the Hessian holds its true value.
        untied = [name for name in self.levels if isinstance(x := taps.graph.params[name], Free) and not x.name]
        graph = taps.graph.with_params(dict.fromkeys(untied, Free(min=0)))
        self.offsets = traded_offsets(taps)
        self.problem = Problem(taps, experiments, dt, graph=graph, held=self.offsets.names)

    def _records(self) -> list[Record]:
        records = []
        for inputs in self.inputs:
            seed = int(self.random.integers(2**62))
            run = self.plant.simulate(inputs, seed=seed, taps=list(self.taps.columns), samples=self.samples)
            noisy = {x: run[x] + s * self.random.standard_normal(run.samples) for x, s in self.added.items()}
            records.append(Record({**run, **noisy}, run.dt))
        return records

    def hessian(self, theta: Array) -> Array:
        """Of the likelihood, on a new run of the experiments."""
        at = self.problem.on(prepare(self.taps, self._records())[1]).evaluate(theta[None])
        if not np.isfinite(at.cost[0]):
            raise BlockidError(
                "The likelihood is not finite at the plant's values. Check that each noise has a std "
                "above 0, and that the taps leave no unstable part of the model to run on its own."
            )
        hessian: Array = at.hessian[0]
        return hessian


def _added_noise(taps: Taps, noise_std: Mapping[str, float]) -> dict[str, float]:
    bare = [sensor for sensor in taps.sensors if sensor.own_noise]
    for sensor in bare:
        if sensor.kind != "exact":
            raise BlockidError(f"No noise reaches tap {sensor.tap!r}. Add an ARMANoise ahead of the sensor.")
    if not isinstance(noise_std, Mapping) or set(noise_std) != {sensor.tap for sensor in bare}:
        example = {sensor.tap: 0.1 for sensor in bare}
        raise BlockidError(f"Give the noise of just the taps that no noise block reaches: noise_std={example}.")
    return {tap: positive_number(std, f"noise_std[{tap!r}]") for tap, std in noise_std.items()}


def _true_values(plant: SignalGraph, model: SignalGraph) -> Values:
    unknown = set(model.layout.unknown_names())
    for name, given in model.params.items():
        if name not in plant.params or (name not in unknown and plant.params[name] != given):
            raise BlockidError(
                f"The model's {name} is {given!r}, but the plant's is {plant.params.get(name, 'missing')}. "
                "The bound needs a model that holds the plant: make it with plant.free(...)."
            )
    return dict(plant.params)


def _on_the_scale_of_a_fit(problem: Problem, truth: Values) -> tuple[Values, Pins]:
    """Gains that blocks trade are pinned. A size that a threshold at 0 hides is lost, and stays open."""
    values = problem.values(problem.vector(truth))
    zeros = {
        name: 0.0
        for sensor in problem.sensors
        if isinstance(problem.graph.wiring.blocks.get(sensor.tap), Quantizer)
        and problem.graph.params[name := f"{sensor.tap}.thresholds[0]"] == 0
    }
    # With no error in them, the first coefficient that is not 0 is clearly so.
    values, pins = normalise(problem, values | dict.fromkeys(zeros, 1.0), dict.fromkeys(values, 0.0))
    return values | zeros, pins

"""From the arguments of a study to its runs, and from those to rows of tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError, listing, suggestion
from ...blocks.parameters import positive_number, whole_number
from ...graph import SignalGraph
from ...graph.feeds import MOST_SAMPLES
from ...graph.simulation import checked_signals, noise_blocks
from ..estimator import Identifier
from ..fit import Fit
from ..parallel import Failure, attempt, run_all, silenced, worker_count
from ..problem import Values
from ..progress import Progress
from ..recursive import RecursiveIdentifier
from .design import Design, Truth, as_inputs
from .results import Rows, Study

_USUAL_SAMPLES = 1000
_MOST_FITS = 1_000_000
_HISTORY_POINTS = 40


@dataclass
class Outcome:
    """What is kept of one fit."""

    error: float = math.nan
    converged: bool = False
    failure: str | None = None
    estimates: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """Each parameter's truth, estimate and standard error."""
    history: dict[int, float] = field(default_factory=dict)
    """The error after so many samples."""


def study(
    plant: SignalGraph,
    model: SignalGraph,
    taps: Sequence[str],
    identifiers: Identifier | Sequence[Identifier] | Mapping[str, Identifier],
    *,
    inputs: Any = None,
    samples: int | Iterable[int] | None = None,
    noise: Iterable[float] | Mapping[str, Iterable[float]] | None = None,
    seeds: int | Iterable[int] = 20,
    jobs: int | None = None,
    progress: bool = True,
) -> Study:
    """Simulate `plant` for each seed and noise level, and fit `model` with each identifier at each record length.

    `inputs` is a record, or a function called as `inputs(samples, seed=seed)`; by default, white noise of unit
    variance. `noise` lists values for the `std` of the plant's noise block; with several, write {"v": [...]}.
    All identifiers get the same records. A fit that raises an error is recorded, and the others go on.
    """
    design, methods = _design(plant, model, taps, inputs, samples), _named(identifiers)
    designs = _by_noise_level(design, noise)
    seeds = seeds if isinstance(seeds, Iterable) else range(whole_number(seeds, "seeds", 1, _MOST_FITS))
    chosen = _whole_numbers(seeds, "seeds", 0, 2**63)
    whole_number(len(methods) * len(designs) * len(chosen) * len(design.lengths), "the number of fits", 1, _MOST_FITS)
    for method in methods.values():
        method.attach(model, design.taps)  # An identifier that does not suit the model says so now, and once.
    Truth(design, design.record(chosen[0]))

    cases, sizes = list(product(methods, designs, chosen)), list(product(designs, design.lengths))
    tasks: list[Any] = [partial(_outcomes, designs[level], methods[name], seed) for name, level, seed in cases]
    tasks += [partial(designs[level].bound, length, chosen) for level, length in sizes]
    with Progress("Study", len(tasks), progress) as bar:
        results = list(run_all(tasks, worker_count(jobs, len(tasks)), bar))
    bounds = dict(zip(sizes, results[len(cases) :], strict=True))
    notes = dict.fromkeys(f"There is no bound. {x.reason}" for x in bounds.values() if isinstance(x, Failure))
    return Study(*_rows(dict(zip(cases, results, strict=False)), bounds, design.lengths), list(notes))


def _outcomes(design: Design, identifier: Identifier, seed: int) -> list[Outcome | Failure]:
    """One identifier on one seed's record, at each length."""
    record, estimator = design.record(seed), identifier.attach(design.model, design.taps)
    truth = Truth(design, record)

    def outcome(samples: int) -> Outcome:
        followed = isinstance(identifier, RecursiveIdentifier) and samples == record.samples
        return _judged(estimator.fit(record[:samples]), truth, followed)

    return [attempt(partial(outcome, samples)) for samples in design.lengths]


def _judged(fit: Fit, truth: Truth, followed: bool) -> Outcome:
    values = truth.rescaled(fit.values)
    if not math.isfinite(error := truth.error(values)):
        raise BlockidError(" ".join(["The estimate is not finite.", *fit.faults]))
    # A standard error holds only on the scale that the fit chose.
    same_scale = all(math.isclose(values[name], fit.values[name], rel_tol=1e-4) for name in truth.values)
    errors: Mapping[str, float] = fit.stderr if same_scale else {}
    estimates = {name: (true, values[name], errors.get(name, math.nan)) for name, true in truth.values.items()}
    return Outcome(error, fit.converged, None, estimates, _history(fit, truth) if followed else {})


def _history(fit: Fit, truth: Truth) -> dict[int, float]:
    """At times that are evenly spaced on a logarithmic axis."""
    path = fit.history
    rows = np.unique(np.geomspace(1, path.samples, _HISTORY_POINTS).round().astype(int)) - 1

    def estimate(row: int) -> Values:
        return truth.rescaled(fit.values | {name: float(values[row]) for name, values in path.items()})

    return {round(path.time[row] / (fit.dt or 1.0)): truth.error(estimate(row)) for row in rows}


def _rows(
    results: Mapping[tuple[str, float, int], Any], bounds: Mapping[tuple[float, int], Any], lengths: Sequence[int]
) -> tuple[Rows, Rows, Rows]:
    """For the tables of runs, of estimates and of histories."""
    runs: Rows = []
    estimates: Rows = []
    history: Rows = []
    for (name, level, seed), result in results.items():
        outcomes = [result] * len(lengths) if isinstance(result, Failure) else result
        for samples, x in zip(lengths, outcomes, strict=True):
            x = Outcome(failure=x.reason) if isinstance(x, Failure) else x
            bound = bounds[level, samples]
            relative, least = (math.nan, dict[str, float]()) if isinstance(bound, Failure) else bound
            runs.append((name, level, samples, seed, x.error, relative, x.converged, x.failure))
            for parameter, figures in x.estimates.items():
                estimates.append((name, level, samples, seed, parameter, *figures, least.get(parameter, math.nan)))
            history += [(name, level, time, seed, error) for time, error in x.history.items()]
    return runs, estimates, history


def _design(plant: SignalGraph, model: SignalGraph, taps: Sequence[str], inputs: Any, samples: Any) -> Design:
    if not isinstance(plant, SignalGraph) or not isinstance(model, SignalGraph):
        raise BlockidError("A study takes two graphs: the plant with its true values, then the model to fit.")
    if isinstance(taps, str) or not isinstance(taps, Iterable):
        raise BlockidError('taps lists the measured signals, inputs included, as in taps=["u", "y"].')
    fixed = inputs is not None and not callable(inputs)
    if samples is None:
        samples = as_inputs(plant, inputs, None).samples if fixed else _USUAL_SAMPLES
    lengths = sorted(_whole_numbers(samples, "samples", 1, MOST_SAMPLES))
    inputs = as_inputs(plant, inputs, lengths[-1]) if fixed else inputs
    return Design(plant, model, list(checked_signals(plant, taps)), inputs, lengths)


def _listed(given: Any, what: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Identifier) else [given]
    if not values:
        raise BlockidError(f"{what} is empty. Give at least one.")
    return values


def _whole_numbers(given: Any, what: str, least: int, most: int) -> list[int]:
    return list(dict.fromkeys(whole_number(x, what, least, most) for x in _listed(given, what)))


def _named(identifiers: Any) -> dict[str, Identifier]:
    if not isinstance(identifiers, Mapping):
        identifiers = {repr(x).removesuffix("()"): x for x in _listed(identifiers, "identifiers")}
    return {str(name): silenced(x) for name, x in _listed(identifiers.items(), "identifiers")}


def _by_noise_level(design: Design, noise: Any) -> dict[float, Design]:
    """Where the plant has no one noise level, NaN stands for it."""
    keys = noise_blocks(design.plant)
    if noise is None:
        return {design.plant.params.get(f"{keys[0]}.std", math.nan) if len(keys) == 1 else math.nan: design}
    if not keys:
        raise BlockidError("The plant has no noise block whose level could vary. Add an ARMANoise to it.")
    named = dict(noise) if isinstance(noise, Mapping) else dict.fromkeys(keys, noise)
    if len(named) != 1:
        raise BlockidError(f"Name one of the noise blocks {listing(keys)}, as in noise={{{keys[0]!r}: [0.1, 0.5]}}.")
    ((key, levels),) = named.items()
    if key not in keys:
        raise BlockidError(f"The plant has no noise block {key!r}. {suggestion(key, keys)}")
    sizes = [positive_number(level, "noise") for level in _listed(levels, "noise")]
    return {std: design.at_noise(key, std) for std in sizes}

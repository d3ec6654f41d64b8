"""The runs of a study: each identifier on each record, judged against the truth."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ...blocks.errors import BlockidError
from ...blocks.parameters import whole_number
from ...graph import SignalGraph
from ..estimator import Identifier
from ..fit import Fit
from ..parallel import Failure, attempt, run_all, worker_count
from ..problem import Values
from ..progress import Progress
from ..recursive import RecursiveIdentifier
from .arguments import MOST_FITS, checked_design, checked_seeds, designs_by_noise_level, named_identifiers
from .design import Design, Truth
from .results import Outcome, Study

_HISTORY_POINTS = 40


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
    design, methods = checked_design(plant, model, taps, inputs, samples), named_identifiers(identifiers)
    designs, chosen = designs_by_noise_level(design, noise), checked_seeds(seeds)
    whole_number(len(methods) * len(designs) * len(chosen) * len(design.lengths), "the number of fits", 1, MOST_FITS)
    # An identifier that does not suit the model, or a model that does not hold the plant, is refused now, and once.
    for method in methods.values():
        method.attach(model, design.taps)
    Truth(design, design.record(chosen[0]))

    cases, sizes = list(product(methods, designs, chosen)), list(product(designs, design.lengths))
    tasks: list[Any] = [partial(_outcomes, designs[level], methods[name], seed) for name, level, seed in cases]
    tasks += [partial(designs[level].bound, length, chosen) for level, length in sizes]
    with Progress("Study", len(tasks), progress) as bar:
        results = list(run_all(tasks, worker_count(jobs, len(tasks)), bar))
    bounds = dict(zip(sizes, results[len(cases) :], strict=True))
    outcomes = {}
    for (name, level, seed), result in zip(cases, results, strict=False):
        by_length = [result] * len(design.lengths) if isinstance(result, Failure) else result
        for length, x in zip(design.lengths, by_length, strict=True):
            outcomes[name, level, length, seed] = Outcome(failure=x.reason) if isinstance(x, Failure) else x
    return Study(outcomes, bounds)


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

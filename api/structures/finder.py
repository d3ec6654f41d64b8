"""From input and output data to a ranked table of fitted graphs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..blocks.errors import BlockidError, suggestion
from ..blocks.parameters import whole_number
from ..graph import Record
from ..graph.compiler import Array
from ..identify.delay import input_output_records, onsets
from ..identify.experiments import tapped_records
from ..identify.parallel import Failure, run_all, silenced, worker_count
from ..identify.pem import PEM
from ..identify.progress import Progress
from ..identify.ranking import Candidate, Ranking, fitted, split
from ..identify.taps import Taps
from .carry import Sketch
from .plans import Plan, conversions, finer_curves, first_plans
from .rig import Rig
from .stepwise import Bench, explore
from .structure import KINDS, Limits, Structure

_COSTLIEST_FIRST = ("sandwich", "feedback", "wiener", "hammerstein", "linear")
_MOST_ROUNDS = 4
_DECISIVE = 20.0
"""A fall in BIC that makes another round worth its time."""
_FINALISTS = 4
_MOST_WORKERS = 8
_MOST_INPUTS = 12
_MOST_EXPERIMENTS = 8


def search(
    data: Any,
    input: str | Sequence[str] = "u",
    output: str = "y",
    *,
    structures: str | Sequence[str] = KINDS,
    validation: Any = None,
    max_order: int = 6,
    max_delay: int | None = None,
    max_degree: int = 5,
    max_noise_order: int = 2,
    max_samples: int = 6000,
    identifier: PEM | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> Ranking:
    """Find the structure, orders and delays that explain a column from one or more others.

    The search runs on at most `max_samples`. Its best models, and the best of each structure, are then fitted
    to all the data and ranked by BIC, or by free-run error on `validation`: other data, or the share at the
    end of each record to hold out. `identifier` sets the loss, effort and seed.
    """
    kinds, method = _checked_kinds(structures), _checked_method(identifier)
    inputs, records = input_output_records(data, input, output)
    whole_number(len(inputs), "the number of inputs", 1, _MOST_INPUTS)
    training, trials = split(records, validation, [*inputs, output])
    input_output_records(training, inputs, output)
    delays = [delay or 0 for delay in onsets(training, inputs, output, max_delay)]
    limits = Limits(
        whole_number(max_order, "max_order", 1, 30),
        max(x.samples for x in training) // 2 if max_delay is None else max_delay,
        whole_number(max_degree, "max_degree", 2, 15),
        whole_number(max_noise_order, "max_noise_order", 0, 10),
    )
    rig = Rig.of(training, [*inputs, output])
    part = _liveliest(training, whole_number(max_samples, "max_samples", 100, 2**62) + max(delays))
    skip = min(max(delays), min(x.samples for x in part) // 2)
    bench = Bench(rig, part, limits, method.loss, skip, _frequencies(part))
    plans = first_plans(kinds, delays, limits)
    tapped_records(Taps(rig.graph(plans[0].structure), rig.taps), training)  # Refuses clocks that disagree.
    workers = worker_count(jobs, _MOST_WORKERS)
    with Progress("Search", shown=progress) as bar:
        sketches, failures = _explored(bench, plans, kinds, method, workers, bar)
        finalists = _finalists(sketches)
        polish = method.model_copy(update={"effort": 0.0})
        entries = {str(x.structure): (polish, rig.graph(x.structure, x.values)) for x in finalists}
        rows = fitted(entries, rig.taps, training, trials, workers, bar)
    rows = [replace(row, details=x.structure.details()) for row, x in zip(rows, finalists, strict=True)]
    return Ranking([*rows, *(x for x in failures if x.name not in entries)], held_out=validation is not None)


def _checked_kinds(structures: Any) -> list[str]:
    given = list(structures) if isinstance(structures, list | tuple | set) else [structures]
    for name in given or [""]:
        if str(name).lower() not in KINDS:
            raise BlockidError(f"There is no structure {name!r:.60}. {suggestion(name, KINDS)}")
    return [kind for kind in _COSTLIEST_FIRST if kind in map(str.lower, given)]


def _checked_method(identifier: Any) -> Any:
    if not isinstance(identifier, PEM | None):
        raise BlockidError("The search fits by maximum likelihood. Give a PEM(...), or use rank for other identifiers.")
    return silenced(identifier or PEM())


def _explored(
    bench: Bench, plans: list[Plan], kinds: Sequence[str], method: PEM, workers: int, progress: Progress
) -> tuple[list[Sketch], list[Candidate]]:
    """Rounds of independent explorations, each building on the best model so far. Returns the best first."""
    found: dict[Structure, Sketch] = {}
    failures, before = {}, None
    for number in range(_MOST_ROUNDS):
        tasks = [
            partial(explore, bench, x.structure, x.starts, x.effort * method.effort, method.seed + number)
            for x in plans
        ]
        for plan, result in zip(plans, run_all(tasks, workers, progress), strict=True):
            if isinstance(result, Failure) or not result:
                reason = result.reason if isinstance(result, Failure) else "The model diverges on this data."
                name = str(plan.structure)
                failures[name] = Candidate(name, failure=reason, details=plan.structure.details())
                continue
            for sketch in result:
                found[sketch.structure] = min(found.get(sketch.structure, sketch), sketch, key=lambda x: x.bic)
        leader = min(found.values(), key=lambda x: x.bic, default=None)
        if leader is None or (before and leader.bic > before.bic - _DECISIVE):
            break
        only_finer = before and leader.structure.knots and leader.structure.kind == before.structure.kind
        plans = [*(() if only_finer else conversions(bench, leader, kinds)), *finer_curves(bench, leader)]
        before = leader
    return sorted(found.values(), key=lambda x: x.bic), list(failures.values())


def _finalists(sketches: Sequence[Sketch]) -> list[Sketch]:
    best_of_kind = {x.structure.kind: x for x in reversed(sketches)}
    return [x for place, x in enumerate(sketches) if place < _FINALISTS or best_of_kind[x.structure.kind] is x]


def _liveliest(records: Sequence[Record], most: int) -> list[Record]:
    """About `most` samples, shared among the longest experiments, from where every signal moves."""
    chosen = sorted(records, key=lambda x: -x.samples)
    enough = np.searchsorted(np.cumsum([x.samples for x in chosen]), most // 4) + 1
    chosen = chosen[: max(_MOST_EXPERIMENTS, int(enough))]
    share = min(most / sum(x.samples for x in chosen), 1.0)
    return [_liveliest_stretch(x, math.ceil(share * x.samples)) for x in chosen]


def _liveliest_stretch(record: Record, length: int) -> Record:
    if length >= record.samples:
        return record
    firsts = np.linspace(0, record.samples - length, 2 * record.samples // length).astype(int)
    spreads = np.array([[_spread(x[first : first + length]) for x in record.values()] for first in firsts])
    liveliness = (spreads / (spreads.max(axis=0) + 1e-300)).sum(axis=1)
    first = firsts[np.argmax(liveliness >= 0.9 * liveliness.max())]
    return record[first : first + length]


def _spread(values: Array) -> float:
    values = values[~np.isnan(values)]
    return float(values.std()) if len(values) else 0.0


def _frequencies(records: Sequence[Record], count: int = 48) -> Array:
    """Frequencies as dense as each signal's power, and a few everywhere."""
    record, shares = max(records, key=lambda x: x.samples), (np.arange(count) + 0.5) / count
    grid = 2 * np.pi * np.fft.rfftfreq(record.samples)[1:]
    chosen = [np.pi * shares[::4]]
    for values in record.values():
        present = values[~np.isnan(values)]
        centred = np.nan_to_num(values - (present.mean() if len(present) else 0.0))
        power = np.cumsum(np.abs(np.fft.rfft(centred)[1:]) ** 2)
        chosen.append(np.interp(shares * power[-1], power, grid))
    return np.concatenate(chosen)

"""From input and output data to a ranked table of fitted graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..blocks.errors import BlockidError, suggestion
from ..blocks.parameters import whole_number
from ..graph.record import Record
from ..graph.selection import readings_in
from ..identify.delay import input_output_records, onsets
from ..identify.experiments import tapped_records
from ..identify.parallel import silenced, worker_count
from ..identify.pem import PEM
from ..identify.progress import Progress
from ..identify.ranking import Ranking, Trials, fitted, split
from ..identify.step_test import calm_samples
from ..identify.taps import Taps
from .excerpt import after_steady_state, busy_frequencies, liveliest
from .plans import first_plans
from .rig import Rig
from .rounds import Rounds
from .stepwise import Bench
from .structure import KINDS, Limits

_COSTLIEST_FIRST = ("sandwich", "feedback", "wiener", "hammerstein", "linear")
"""The order in which workers take them, so that none is left with a long task at the end."""
_MOST_WORKERS = 8
_MOST_INPUTS = 12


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
    input_output_records(training, inputs, output)  # What is left to fit must pass the same checks.
    delays = [delay or 0 for delay in onsets(training, inputs, output, max_delay)]
    readings = len(readings_in(training, output))
    limits = Limits(
        whole_number(max_order, "max_order", 1, 30),
        max(x.samples for x in training) // 2 if max_delay is None else max_delay,
        whole_number(max_degree, "max_degree", 2, 15),
        whole_number(max_noise_order, "max_noise_order", 0, 10),
    ).supported_by(readings)
    rig = Rig.of(training, [*inputs, output])
    explored = training
    if all(calms := [calm_samples([x[name] for name in inputs], [x[output]]) for x in training]):
        # One step shows no curve, and a free initial state or a noise model would imitate its response.
        kinds, limits = ["linear"] if "linear" in kinds else kinds, replace(limits, noise=0)
        explored = [after_steady_state(x, calm) for x, calm in zip(training, calms, strict=True)]
    part = liveliest(explored, whole_number(max_samples, "max_samples", 100, 2**62) + max(delays))
    skip = min(max(delays), min(x.samples for x in part) // 2)
    bench = Bench(rig, part, limits, method.loss, skip, busy_frequencies(part))
    plans = first_plans(kinds, delays, limits)
    tapped_records(Taps(rig.graph(plans[0].structure), rig.taps), training)  # Refuses clocks that disagree.
    workers = worker_count(jobs, _MOST_WORKERS)
    with Progress("Search", shown=progress) as bar:
        rounds = Rounds(bench, kinds, method, workers, bar)
        rounds.explore(plans)
        return _ranked(rounds, training, trials, validation is not None, identifier or PEM())


def _ranked(rounds: Rounds, training: list[Record], trials: Trials, held_out: bool, asked: PEM) -> Ranking:
    """The finalists, fitted to all the data from their sketches."""
    rig, polish = rounds.bench.rig, rounds.method.model_copy(update={"effort": 0.0})
    finalists = {str(x.structure): x for x in rounds.finalists() + (rounds.simulators() if held_out else [])}
    entries = {name: (polish, rig.graph(x.structure, x.values)) for name, x in finalists.items()}
    rows = fitted(entries, rig.taps, training, trials, rounds.workers, rounds.progress)
    rows = [replace(row, details=finalists[row.name].structure.details()) for row in rows]
    # The settings of the last descent are the search's own business.
    rows = [replace(row, fit=row.fit and replace(row.fit, identifier=repr(asked))) for row in rows]
    return Ranking([*rows, *rounds.failures()], held_out)


def _checked_kinds(structures: Any) -> list[str]:
    given = list(structures) if isinstance(structures, list | tuple | set) else [structures]
    for name in given or [""]:
        if str(name).lower() not in KINDS:
            raise BlockidError(f"There is no structure {name!r:.60}. {suggestion(name, KINDS)}")
    return [kind for kind in _COSTLIEST_FIRST if kind in map(str.lower, given)]


def _checked_method(identifier: Any) -> PEM:
    if not isinstance(identifier, PEM | None):
        raise BlockidError("The search fits by maximum likelihood. Give a PEM(...), or use rank for other identifiers.")
    return silenced(identifier or PEM())

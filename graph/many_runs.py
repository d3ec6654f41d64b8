"""Many simulations: of separate experiments in turn, or of one experiment side by side."""

from collections.abc import Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from ..blocks.errors import BlockidError
from ..blocks.parameters import Free, whole_number
from .compiler import LANES, Array
from .feeds import MOST_SAMPLES, experiment_seeds, input_record, noise_generator
from .record import Record, as_signal
from .selection import experiments_in, is_several
from .simulation import checked_signals, known_values, noise_blocks, report_divergence, simulator, state_vector

if TYPE_CHECKING:
    from .signal_graph import SignalGraph


def simulate_each(
    graph: "SignalGraph",
    inputs: Any,
    seed: int | None,
    noise: bool,
    taps: Sequence[str] | None,
    initial: Any,
    samples: int | None,
) -> list[Record]:
    """A run for each experiment, with noise of its own. `initial` serves them all, or lists a state for each."""
    experiments, records = experiments_in(inputs), []
    starts = initial if is_several(initial) else [initial] * len(experiments)
    if len(starts) != len(experiments):
        raise BlockidError(f"initial lists {len(starts)} state(s) for {len(experiments)} experiment(s). Give one each.")
    for number, own_seed in enumerate(experiment_seeds(seed, len(experiments))):
        try:
            stepper = graph.stepper(seed=own_seed, noise=noise, taps=taps, initial=starts[number])
            records.append(stepper.run(experiments[number], samples))
        except BlockidError as error:
            raise BlockidError(f"Experiment {number}: {error}") from None
    return records


def simulate_many(
    graph: "SignalGraph",
    inputs: Any,
    params: Mapping[str, Sequence[float]],
    seeds: Sequence[int] | None,
    noise: bool,
    taps: Sequence[str] | None,
    initial: Mapping[str, Any] | None,
    samples: int | None,
) -> dict[str, Array]:
    """Runs that differ in parameters or seed, one on each SIMD lane."""
    swept = {name: as_signal(values, name) for name, values in params.items()}
    runs = _run_count(swept, seeds)
    record, names = input_record(graph, inputs, samples), checked_signals(graph, taps)
    samples, dt = record.samples if samples is None else samples, graph.sample_time(record.dt)
    whole_number(runs * samples, "runs times samples", most=MOST_SAMPLES)
    opened, groups = _opened(graph, swept), -(-runs // LANES)
    states = np.tile(state_vector(opened.equations(dt), initial).repeat(LANES), (groups, 1))
    noisy = noise_blocks(graph) if noise else []
    streams = [None] * runs if seeds is None else list(seeds)
    columns = [*record.values(), *(_draws(key, streams, groups * LANES, samples) for key in noisy)]
    kernel = simulator(opened, names, noisy, dt, spread=True)
    frame = kernel.run(_lane_parameters(opened, swept, noise, groups), states, columns, samples)
    healthy = np.isfinite(frame.totals) & np.isfinite(states).reshape(groups, -1, LANES).all(axis=1)
    for run in np.flatnonzero(~healthy.reshape(-1)[:runs]):
        single = graph.with_params({name: column[run] for name, column in swept.items()})
        try:
            # A single run records every signal, and so can name the first that failed.
            single.simulate(record, seed=streams[run], noise=noise, initial=initial, samples=samples)
            report_divergence(dict(zip(names, frame.outputs[:, run], strict=True)), graph)
        except BlockidError as error:
            raise BlockidError(f"Run {run}: {error}") from None
    return dict(zip(names, frame.outputs[:, :runs], strict=True))


def _run_count(swept: Mapping[str, Array], seeds: Any) -> int:
    counts = {len(values) for values in swept.values()}
    if seeds is not None:
        counts.add(len(seeds) if isinstance(seeds, Sized) else 0)
    if len(counts) != 1 or 0 in counts:
        raise BlockidError("Give a list of seeds, or lists of values in params, each with one entry for each run.")
    return counts.pop()


def _draws(key: str, seeds: Sequence[int | None], rows: int, samples: int) -> Array:
    draws = np.zeros((rows, samples))
    for row, seed in zip(draws, seeds, strict=False):
        noise_generator(seed, key).standard_normal(out=row)
    return draws


def _lane_parameters(graph: "SignalGraph", swept: Mapping[str, Array], noise: bool, groups: int) -> Array:
    """Indexed by group, slot and lane. Spare lanes repeat the first runs."""
    slots = [graph.layout.slots[name] for name in swept]
    values = np.tile(known_values(graph, noise, slots), (groups * LANES, 1))
    for slot, column in zip(slots, swept.values(), strict=True):
        values[:, slot] = np.resize(column, groups * LANES)
    return np.ascontiguousarray(values.reshape(groups, LANES, -1).swapaxes(1, 2))


def _opened(graph: "SignalGraph", swept: Mapping[str, Array]) -> "SignalGraph":
    """The graph with the swept parameters unknown within their range, so that none of them is compiled in."""
    if not swept:
        return graph
    for extreme in (np.min, np.max):  # Each block checks the values that it is given.
        graph.with_params({name: extreme(values) for name, values in swept.items()})
    slots = graph.layout.slots
    ranges = {
        slots[name]: Free(min=values.min(), max=np.nextafter(values.max(), np.inf), name=f"[{name}]")
        for name, values in swept.items()
    }
    return graph.with_params({name: ranges[slot] for name, slot in slots.items() if slot in ranges})

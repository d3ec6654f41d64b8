"""How a recursion begins: from a first guess, from the scales of a stretch of data, or from a batch fit of it."""

import math
from collections.abc import Sequence

import numpy as np

from ...blocks import TransferFunction
from ...blocks.errors import BlockidError
from ...graph.compiler import Array, compile_program
from ..descent import Descent
from ..experiments import Experiment, experiment_of
from ..gauge import Pins, normalise, traded_offsets
from ..problem import Problem, Values
from ..solver import Solution, Solver
from ..taps import Taps, block_of
from ..uncertainty import chance_gain
from .recursion import Recursion

_SMALL = 0.1
_STATE_HEAD, _STATE_STEPS = 1000, 8


def first_guess(taps: Taps, dt: float | None, linear: bool) -> tuple[Values, Pins]:
    """The unknowns' own starts, and else filters with no dynamics and small gains; zeros for a `linear` regression."""
    key = ("first guess", frozenset(taps.columns), taps.sensors, dt, linear)
    return taps.model.derived(key, lambda: _first_guess(taps, dt, linear))


def _first_guess(taps: Taps, dt: float | None, linear: bool) -> tuple[Values, Pins]:
    layout, values = taps.graph.layout, {}
    pins = traded_offsets(taps)
    for slot in np.flatnonzero(layout.free & np.isnan(layout.values)):
        name, role = layout.names[slot], layout.roles[slot]
        block, index = taps.graph[block_of(name)], name.rpartition("[")[2][:-1]
        later = isinstance(block, TransferFunction) and any(x != 0 for x in block.b[: int(index)])
        if role.placed or (role.table and not linear):
            values[name] = float(index)
        elif role.positive:
            values[name] = 1.0
        else:
            values[name] = 0.0 if linear or role.monic or later or name in pins.names else _SMALL
    problem = Problem(taps, [experiment_of(taps, dict.fromkeys(taps.columns, np.zeros(0)))], dt)
    values = problem.values(problem.vector(values))
    if linear:
        return values, pins
    values, scales = normalise(problem, values)
    return values, Pins([*scales.names, *pins.names], [*scales.notes, *pins.notes])


def batch_fit(taps: Taps, stretch: Sequence[Experiment], dt: float | None, effort: float = 1.0) -> Solution | None:
    """The batch estimate, or None where the stretch gives none."""
    try:
        solution = Solver(effort=effort).solve(Problem(taps, stretch, dt))
    except BlockidError:
        return None
    solution.theta = solution.problem.with_noise_levels(solution.theta)
    return solution if np.isfinite(solution.problem.evaluate(solution.theta[None]).cost[0]) else None


def from_scales(recursion: Recursion, stretch: Sequence[Experiment]) -> None:
    """Start least squares afresh with a prior that is vague in the stretch's own units, and run it through."""
    taps = recursion.scheme.setting.taps
    readings = [np.concatenate([x.signals[tap] for x in stretch]) for tap in taps.scored]
    recursion.weigh(np.array([1 / (np.abs(np.nan_to_num(values)).max() or 1.0) for values in readings]))
    records, tables = [recursion.scheme.setting.columns.of(experiment) for experiment in stretch], []
    for columns in records:
        recursion.begin_record(at_rest=False)
        tables.append(recursion.replay(columns))
    recursion.tune(np.concatenate(tables, axis=1))
    # The ceiling waits for the stretch. Applied to the vague prior, it would give the first guess the weight of data.
    ceiling, recursion.ceiling[:] = recursion.ceiling.copy(), np.diag(recursion.covariance)
    for columns in records:
        recursion.begin_record(at_rest=False)
        recursion.aim(columns, logging=False)
        recursion.run()
    recursion.ceiling[:] = ceiling


def from_batch(recursion: Recursion, solution: Solution) -> None:
    """Bring a recursion that holds the batch estimate to where it would stand after the batch's data."""
    setting, problem = recursion.scheme.setting, solution.problem
    spreads, inputs = _sizes(solution, setting.jumps)
    recursion.weigh(1 / spreads)
    recursion.assign(list(setting.input_sizes.values()), inputs)
    recursion.come_of_age(problem.samples)
    tables = []
    for number, experiment in enumerate(problem.experiments):
        recursion.begin_record(at_rest=True, state=graph_state(problem, solution.theta, number))
        tables.append(recursion.replay(setting.columns.of(experiment)))
    recursion.tune(np.concatenate(tables, axis=1))


def _sizes(solution: Solution, jumps: Sequence[str]) -> tuple[Array, Array]:
    """The size of each sensor's noise, and of the input of each jump."""
    problem, criterion = solution.problem, solution.problem.criterion
    observations, signals = criterion.prediction.observations, criterion.prediction.signals
    outputs = [*(x.spread for x in observations), *(signals[problem.graph[key].inputs[0]] for key in jumps)]
    kernel = compile_program(criterion.program(outputs=outputs))
    frames = (
        next(problem.frames(kernel, solution.theta[None], number, [0, experiment.samples]))
        for number, experiment in enumerate(problem.experiments)
    )
    traces, count = np.concatenate([frame.outputs[:, 0] for frame in frames], axis=1), len(observations)
    levels = solution.theta[criterion.profiled_slots] if criterion.profiled else 1.0
    spreads, sizes = np.median(traces[:count], axis=1) * levels, traces[count:].std(axis=1)
    return np.maximum(spreads, 1e-100), np.where(sizes > 0, sizes, 1.0)


def graph_state(problem: Problem, theta: Array, experiment: int) -> Array:
    """The blocks' states at the start of an experiment, without those that a predictor adds."""
    return problem.initial_states(theta[None], experiment)[0, : len(problem.graph.equations(problem.dt).states)]


def with_initial_states(problem: Problem, values: Values) -> tuple[Array, bool]:
    """The estimate with the initial states that suit these parameters, and whether those differ from rest."""
    theta, count = problem.vector(values), int(problem.is_state.sum())
    if not count:
        return theta, False
    descent = Descent(problem.on([x[:_STATE_HEAD] for x in problem.experiments]), theta, problem.is_state, damping=1e-7)
    at_rest = float(descent.cost[0])
    moved = math.isfinite(at_rest) and at_rest - descent.run(_STATE_STEPS, 1e-3).cost[0] > chance_gain(count)
    return (descent.best, True) if moved else (theta, False)

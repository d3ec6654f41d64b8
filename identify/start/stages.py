"""From an easy relative of the model to the model itself.

The search runs with few knots, smooth jumps, free noise levels and a simple noise structure. Each is then undone.
"""

import math
from collections.abc import Sequence

import networkx as nx
import numpy as np

from ...blocks import Free
from ...blocks.curves import Curve
from ...blocks.traits import is_known
from ...graph import SignalGraph
from ...graph.compiler import Array
from ...graph.simulation import noise_blocks
from ...graph.wiring import signal_names
from ..correlation import leftovers
from ..descent import Descent
from ..gauge import normalise, numeric
from ..predictor import Inversion, invert
from ..problem import Mask, Problem, Values
from ..progress import Progress
from ..taps import Sensor, block_of
from .guesses import SMOOTHING, listed, placed_knots
from .noise import with_noise_found
from .scenery import usual_size
from .search import search

_COARSE_KNOTS = 6
_HALVINGS = 10
_GRID_STAGE, _FREE_STAGE = 5, 7
"""After how many halvings of the width the features beside a jump are looked for, and then set free."""
_RETRIES = (2, 3)
"""After how many halvings a search starts again, while the residual shows that something is missed."""
_GRID = 2.0 ** np.arange(-6, 2)
FLAT_WIDTH = 0.01
"""The width that a jump between flat parts keeps, since without it nothing upstream has a derivative."""


def cold_start(problem: Problem, effort: float, seed: int, progress: Progress) -> tuple[Problem, Values]:
    """An estimate close to the best, and the problem to finish it on."""
    full, filtering = _relaxed(problem, coarse=False), not isinstance(problem.criterion.prediction, Inversion)
    values = _searched(problem, effort, seed, progress, SMOOTHING)
    variants = _feature_variants(full, values) if filtering else []
    if jumps := smoothed_jumps(full.graph, full.sensors):
        values = _sharpened(full, values, jumps, progress)
        if not filtering and all(full.graph[key].jump == "sloped" for key in jumps):
            values = _after_narrower_starts(problem, values, jumps, effort, seed, progress)
    if full is not problem:
        values = full.values(full.with_noise_levels(full.vector(values)))
    if flat := [key for key in jumps if problem.graph[key].jump == "flat" and not _blurred(problem, key)]:
        values |= _widths(full, values, flat, FLAT_WIDTH)
        widths = [f"{key}.width" for key in flat]
        problem = problem.changed(problem.graph.with_params(dict.fromkeys(widths, Free())), {*problem.held, *widths})
    if filtering and full.taps is not problem.taps:
        blurred = any(_blurred(problem, key) for key in jumps)
        values = with_noise_found(problem, values, variants if blurred else [], effort, seed, progress)
    return problem, values


def _searched(problem: Problem, effort: float, seed: int, progress: Progress, smoothing: float) -> Values:
    """The best estimate with all its knots, and with jumps of this relative width."""
    easy, full = _relaxed(problem, coarse=True), _relaxed(problem, coarse=False)
    values = easy.values(search(easy, ~easy.mask(_features(easy)), effort, seed, progress, smoothing))
    if curves := _placed_curves(full.graph):
        for source in (easy, full):
            progress.update("placing knots")
            values = _with_knots_placed(source, values, full, curves)
            values = _improved(full, values, ~full.mask(_features(full)))
    return values


def _after_narrower_starts(
    problem: Problem, values: Values, jumps: Sequence[str], effort: float, seed: int, progress: Progress
) -> Values:
    """A wide jump can favour the wrong dynamics, and lead away even from a good start."""
    full, given = _relaxed(problem, coarse=False), problem.vector({})
    starts = {name: x for name, x in problem.values(given).items() if math.isfinite(x)}
    if np.isfinite(given[problem.variables]).all():
        values = _lower(full, values, _sharpened(full, values | starts, jumps, progress, _FREE_STAGE))
    for halvings in _RETRIES if effort else ():
        if not _is_explained(full, values):
            found = _searched(problem, effort / 2, seed + halvings, progress, SMOOTHING / 2**halvings)
            values = _lower(full, values, _sharpened(full, found, jumps, progress, halvings))
    return values


def _lower(problem: Problem, *rivals: Values) -> Values:
    return rivals[int(problem.evaluate(np.array([problem.vector(x) for x in rivals])).cost.argmin())]


def _is_explained(problem: Problem, values: Values) -> bool:
    """Whether the residual is white, and free of the spikes that samples on the wrong side of a jump leave."""
    theta = problem.vector(values)
    errors = np.concatenate(problem.residuals(theta), axis=1)
    with np.errstate(all="ignore"):
        return leftovers(problem, theta).white and bool((np.abs(errors).max(axis=1) < 6 * errors.std(axis=1)).all())


def _relaxed(problem: Problem, coarse: bool) -> Problem:
    taps, prediction = problem.taps, problem.criterion.prediction
    if not isinstance(prediction, Inversion):
        inversion = invert(problem.graph, problem.sensors, problem.dt, problem.criterion.gaps)
        taps = taps if inversion and inversion.complete else taps.whitened()

    def build() -> tuple[SignalGraph, set[str]]:
        graph = taps.graph
        widths = {f"{key}.width" for key in smoothed_jumps(graph, taps.sensors)}
        levels = [name for key in noise_blocks(graph) if graph.params.get(name := f"{key}.std", Free()) != Free()]
        graph = graph.with_params(dict.fromkeys([*widths, *levels], Free())) if widths or levels else graph
        fine = [key for key in _placed_curves(graph) if coarse and _can_coarsen(graph[key])]
        coarser = {key: type(graph[key]).unknown(_COARSE_KNOTS) for key in fine}
        return (graph.replace(coarser) if fine else graph), widths

    graph, widths = taps.graph.derived(("relaxed", taps.sensors, coarse), build)
    if graph is problem.graph and isinstance(prediction, Inversion):
        return problem
    held = {name for name in problem.held if not isinstance(graph.wiring.blocks.get(block_of(name)), Curve)}
    return Problem(taps, problem.experiments, problem.dt, problem.loss, graph, held | widths, rough=True)


def _improved(problem: Problem, values: Values, active: Mask, steps: int = 25) -> Values:
    descent = Descent(problem, problem.vector(values), active, damping=1e-5)
    return problem.values(descent.run(steps, 0.05 + 1e-4 * problem.samples * problem.criterion.profiled).best)


def _input_of(problem: Problem, values: Values, keys: Sequence[str]) -> Array:
    """What enters each of these blocks, over all experiments."""
    wires = [problem.graph[key].inputs[0] for key in keys]
    return np.nan_to_num(problem.joined_traces(problem.vector(values), wires), posinf=0.0, neginf=0.0)


def _placed_curves(graph: SignalGraph) -> list[str]:
    blocks = graph.wiring.blocks.items()
    return [key for key, x in blocks if isinstance(x, Curve) and all(isinstance(knot, Free) for knot in x.knots)]


def _can_coarsen(curve: Curve) -> bool:
    return len(curve.knots) > _COARSE_KNOTS and all(value == Free() for value in curve.values)


def _with_knots_placed(source: Problem, values: Values, target: Problem, curves: Sequence[str]) -> Values:
    """The same curves, through knots placed on the signals that now enter them."""
    placed = dict(values)
    for key, signal in zip(curves, _input_of(source, values, curves), strict=True):
        knots = placed_knots(signal, len(target.graph[key].knots))
        curve = numeric(source.graph, key, values).output((), knots)
        placed |= listed(f"{key}.knots", knots) | listed(f"{key}.values", curve)
    return placed


def _upstream(graph: SignalGraph, sensors: Sequence[Sensor], key: str) -> list[str]:
    """The blocks whose effect reaches this block without passing through a measurement."""
    network = nx.restricted_view(graph.wiring.network, [sensor.reading for sensor in sensors], [])
    wires = [wire for wire in graph[key].inputs if wire in network]
    signals = {signal for wire in wires for signal in (wire, *nx.ancestors(network, wire))}
    return sorted({graph.wiring.producers[signal] for signal in signals})


def _unknown_upstream(graph: SignalGraph, sensors: Sequence[Sensor], key: str) -> list[str]:
    return [x for x in _upstream(graph, sensors, key) if not graph[x].source and not is_known(graph[x])]


def _blurred(problem: Problem, key: str) -> bool:
    """Whether unmeasured noise enters this block. The filter then averages over its jump, which makes it smooth."""
    sources = {problem.graph[x].source for x in _upstream(problem.graph, problem.sensors, key)}
    return "noise" in sources and not isinstance(problem.criterion.prediction, Inversion)


def smoothed_jumps(graph: SignalGraph, sensors: Sequence[Sensor]) -> list[str]:
    """The blocks whose jump an unknown can move. A derivative does not see that, so the jump must be smoothed."""
    readings = {sensor.reading for sensor in sensors}
    return [
        key
        for key, block in graph.wiring.blocks.items()
        if block.jump and key not in readings and (graph.params[f"{key}.width"] in (0.0, Free()))
        if _unknown_upstream(graph, sensors, key) or (block.jump == "flat" and not is_known(block))
    ]


def behind_jumps(problem: Problem) -> list[str]:
    """The unknowns that only place an exact jump. They stay where the smoothing left them."""
    graph, network = problem.graph, problem.graph.wiring.network
    keys = set()
    for key in smoothed_jumps(graph, problem.sensors):
        if graph.params[f"{key}.width"] == 0.0 and not _blurred(problem, key):
            later = {graph.wiring.producers[x] for x in nx.descendants(network, signal_names(key, graph[key])[0])}
            keys |= set(_unknown_upstream(graph, problem.sensors, key)) - later
    return [name for name in graph.layout.unknown_names() if block_of(name) in keys]


def _features(problem: Problem) -> list[str]:
    """The sizes of features beside a smoothed jump. Left free, they would shrink to imitate the jump."""
    names = (f"{block_of(name)}.velocity" for name in problem.held if name.endswith(".width"))
    return [name for name in sorted(names) if isinstance(problem.graph.params.get(name), Free)]


def _widths(problem: Problem, values: Values, jumps: Sequence[str], share: float) -> Values:
    signals = _input_of(problem, values, jumps)
    return {f"{key}.width": share * (usual_size(x) or 1.0) for key, x in zip(jumps, signals, strict=True)}


def _sharpened(problem: Problem, values: Values, jumps: Sequence[str], progress: Progress, first: int = 0) -> Values:
    features = _features(problem)
    # With its scale free, the signal into a jump would grow instead of waiting for the width to shrink.
    values, pins = normalise(problem, values)
    for stage in range(first, _HALVINGS + 1):
        progress.update("sharpening")
        share = SMOOTHING / 2**stage
        widths = _widths(problem, values, jumps, share)
        active = ~problem.mask([*pins.names, *(features if stage < _FREE_STAGE else ())])
        sizes = {name: widths[f"{block_of(name)}.width"] / share for name in features}
        values = values | widths | (sizes if stage < _GRID_STAGE else {})
        for name in features if stage == _GRID_STAGE else ():
            grid = np.array([problem.vector(values | {name: sizes[name] * factor}) for factor in _GRID])
            values = problem.values(Descent(problem, grid, active).run(6, 0.05).best)
        values = _improved(problem, values, active, steps=12)
    return values


def _feature_variants(problem: Problem, values: Values) -> list[Values]:
    """Noise blurs a jump, and what the smoothing then makes of the features beside it cannot be relied on."""
    if not (features := _features(problem)):
        return []
    values = normalise(problem, values)[0]
    sizes = list(map(usual_size, _input_of(problem, values, [block_of(name) for name in features])))
    return [values | dict(zip(features, factor * np.array(sizes), strict=True)) for factor in _GRID[3:-1]]

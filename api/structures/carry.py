"""Starting values for one structure from the estimate of another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..graph.compiler import Array
from ..identify.gauge import numeric
from ..identify.problem import Values
from ..identify.start.guesses import listed, placed_knots, stable
from .rig import Rig
from .structure import Limits, Orders, Structure

_REFINEMENTS = 4
_COMMON_FACTORS = {1: ((1.0, -0.8), (1.0, 0.5)), 2: ((1.0, -1.6, 0.8), (1.0, 0.0, 0.7))}


@dataclass(frozen=True)
class Sketch:
    """A structure with a rough estimate, which has no standard errors yet."""

    structure: Structure
    values: Values
    bic: float
    curve_input: Array
    """A sample of the signal that enters the nonlinearity."""


def polynomials(values: Mapping[str, float], key: str, orders: Orders) -> tuple[Array, Array]:
    """The numerator without its delay, and the denominator."""
    b = [values[f"{key}.b[{index}]"] for index in range(orders.delay, orders.end)]
    return np.array(b), np.array([1.0, *(values[f"{key}.a[{index + 1}]"] for index in range(orders.na))])


def with_filter(values: Values, key: str, delay: int, b: Array, a: Array) -> Values:
    others = {name: value for name, value in values.items() if not name.startswith((f"{key}.b[", f"{key}.a["))}
    return others | listed(f"{key}.b", b, delay) | listed(f"{key}.a", a)


def refitted(b: Array, a: Array, delay: int, orders: Orders, frequencies: Array) -> tuple[Array, Array]:
    """The filter of these orders that is closest at these frequencies, by the iteration of Sanathanan and Koerner."""

    def shifts(first: int, count: int) -> Array:
        return np.exp(-1j * np.outer(frequencies, np.arange(first, first + count)))

    denominator = shifts(0, len(a)) @ a
    response, past = shifts(delay, len(b)) @ b / denominator, shifts(1, orders.na)
    size = np.abs(response).max() or 1.0
    columns = np.column_stack([shifts(orders.delay, orders.nb), -past * response[:, None] / size, response / size])
    for _ in range(_REFINEMENTS):
        rows = columns / (np.abs(denominator)[:, None] + 1e-12)
        rows = np.vstack([rows.real, rows.imag])
        solution = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=1e-12)[0]
        denominator = 1 + past @ solution[orders.nb :]
    return size * solution[: orders.nb], np.concatenate([[1.0], solution[orders.nb :]])


def nearby_starts(rig: Rig, old: Structure, values: Values, new: Structure, frequencies: Array) -> Iterator[Values]:
    """For a neighbour of the same kind. Coefficients that are missing here are to start at 0."""
    if old.powers.start < new.powers.start:
        yield _with_linear_feedback_folded(rig, old, values)
        return
    for key, before, after in zip(rig.filters(old), old.filters, new.filters, strict=True):
        b, a = polynomials(values, key, before)
        if after.delay > before.delay or after.end < before.end or after.na < before.na:
            b, a = refitted(b, a, before.delay, after, frequencies)
            yield with_filter(values, key, after.delay, b, a)
            # An integrator must stay where it is, but a pole that the reduction has pushed out must not.
            if old.kind != "feedback" and not np.array_equal(calmed := stable(a), a):
                yield with_filter(values, key, after.delay, b, calmed)
            return
        # A new pole on top of a new zero changes nothing, but where they start decides what they can find.
        for factor in _COMMON_FACTORS.get(min(after.end - before.end, after.na - before.na), ()):
            yield with_filter(values, key, before.delay, np.convolve(b, factor), np.convolve(a, factor))
    yield values


def _with_linear_feedback_folded(rig: Rig, structure: Structure, values: Values) -> Values:
    """B / A with the gain c fed back is B / (A + c B)."""
    key, orders = rig.filters(structure)[0], structure.filters[0]
    (b, a), gain = polynomials(values, key, orders), values[f"{rig.curves(structure)[0]}.coefficients[1]"]
    closed = np.pad(a, (0, max(orders.end - len(a), 0)))
    closed[orders.delay : orders.end] += gain * b
    return with_filter(values, key, orders.delay, b, closed)


def with_delay_in_front(rig: Rig, structure: Structure, values: Values) -> tuple[Structure, Values]:
    """A delay passes through a static curve, so a sandwich has all of it in its first blocks."""
    shift = structure.filters[-1].delay if structure.kind == "sandwich" else 0
    for index, (key, orders) in enumerate(zip(rig.filters(structure), structure.filters, strict=True)):
        delay = orders.delay + shift if index < structure.inputs else 0
        values = with_filter(values, key, delay, *polynomials(values, key, orders))
        structure = structure.with_filter(index, replace(orders, delay=delay))
    return structure, values


def with_spline(rig: Rig, sketch: Sketch, knots: int) -> tuple[Structure, Values]:
    """The same model with its one nonlinearity redrawn through this many knots, which take over the offset."""
    old, (key,) = sketch.structure, rig.curves(sketch.structure)
    graph, places = rig.graph(old), placed_knots(sketch.curve_input, knots)
    heights = numeric(graph, key, dict(graph.params) | sketch.values).output((), places)
    # The gain from the curve's output to where the offset was added.
    gain = -1.0 if old.kind == "feedback" else 1.0
    if old.kind in ("hammerstein", "sandwich"):
        b, a = polynomials(sketch.values, rig.filters(old)[-1], old.filters[-1])
        gain = b.sum() / a.sum() if b.sum() and a.sum() else np.inf
    heights = heights + sketch.values.get(f"{rig.key('offset')}.value", 0.0) / gain
    values = sketch.values | listed(f"{key}.knots", places) | listed(f"{key}.values", heights)
    return replace(old, powers=range(0), knots=knots), values


def overall_filters(rig: Rig, sketch: Sketch, limits: Limits, frequencies: Array) -> list[tuple[Orders, Array, Array]]:
    """From each input to the output, were the nonlinearity a straight line."""
    structure = sketch.structure
    parts = [polynomials(sketch.values, *x) for x in zip(rig.filters(structure), structure.filters, strict=True)]
    last = parts[-1] if structure.kind == "sandwich" else (np.ones(1), np.ones(1))
    overall = []
    for (b, a), orders in zip(parts[: structure.inputs], structure.filters, strict=False):
        b, a = np.convolve(b, last[0]), np.convolve(a, last[1])
        allowed = Orders(orders.delay, min(len(b), limits.order + 1), min(len(a) - 1, limits.order))
        if allowed.nb + allowed.na < len(b) + len(a) - 1:
            b, a = refitted(b, a, orders.delay, allowed, frequencies)
        overall.append((allowed, b, stable(a)))
    return overall

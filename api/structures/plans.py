"""Which structures to explore next, and from what starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..identify.problem import Values
from .carry import Sketch, overall_filters, with_filter, with_spline
from .stepwise import Bench
from .structure import Limits, Orders, Structure

_USUAL_ORDER, _USUAL_DEGREE, _USUAL_NOISE = 3, 3, 2
_KNOTS = (6, 10, 16, 24, 36)
_READINGS_A_KNOT = 40


@dataclass(frozen=True)
class Plan:
    structure: Structure
    effort: float
    """Of the cold start, relative to the search's own."""
    starts: Values = field(default_factory=dict)


def first_plans(kinds: Sequence[str], delays: Sequence[int], limits: Limits) -> list[Plan]:
    """Each kind from cold, with room to spare. A faint first coefficient makes a delay look longer than it is."""
    order = min(_USUAL_ORDER, limits.order)
    filters = [Orders(max(delay - 1, 0), order + 1, order) for delay in delays]
    noise = min(_USUAL_NOISE, limits.noise)
    return [Plan(_of_kind(kind, filters, limits, noise, 0), 0.6 if kind == "sandwich" else 0.3) for kind in kinds]


def _of_kind(kind: str, filters: Sequence[Orders], limits: Limits, ar: int, ma: int) -> Structure:
    order = min(_USUAL_ORDER, limits.order)
    second = [Orders(0, order, order)] if kind == "sandwich" else []
    powers = range(0) if kind == "linear" else range(1, min(_USUAL_DEGREE, limits.degree) + 1)
    structure = Structure(kind, (*filters, *second), powers, 0, ar, ma)
    return structure.with_filter(0, replace(filters[0], delay=max(filters[0].delay, structure.least_delay(0))))


def conversions(bench: Bench, leader: Sketch, kinds: Sequence[str]) -> Iterator[Plan]:
    """The other kinds, with the delays, the dynamics and the noise that the leader has found."""
    rig, old = bench.rig, leader.structure
    overall = overall_filters(rig, leader, bench.limits, bench.frequencies)
    for kind in kinds:
        new = _of_kind(kind, [orders for orders, *_ in overall], bench.limits, old.ar, old.ma)
        if kind == "sandwich":
            order = new.filters[-1].na
            first = [Orders(x.delay, max(order, min(x.nb, order + 1)), order) for x in new.filters[:-1]]
            yield Plan(replace(new, filters=(*first, new.filters[-1])), 0.6)
        elif kind != old.kind:
            starts: Values = {}
            for key, (orders, b, a) in zip(rig.filters(new), overall, strict=True):
                starts = with_filter(starts, key, orders.delay, b, a)
            # The numerators keep their shape only where the leader has the same scale.
            yield Plan(new, 0.2, {name: x for name, x in starts.items() if kind != "feedback" or ".a[" in name})


def finer_curves(bench: Bench, leader: Sketch) -> Iterator[Plan]:
    """Splines with more knots than the leader has, for shapes that no polynomial follows."""
    if leader.structure.curves == 1:
        most = sum(x.samples for x in bench.records) // _READINGS_A_KNOT
        for knots in [x for x in _KNOTS if leader.structure.knots < x <= most][:2]:
            structure, starts = with_spline(bench.rig, leader, knots)
            yield Plan(structure, 0.0, starts)

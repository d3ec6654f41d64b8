"""A block structure with its orders, and the structures one step away from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

KINDS = ("linear", "hammerstein", "wiener", "sandwich", "feedback")
_REACH = 2
"""How far beyond a structure's orders one compiled model lets the search look."""
_READINGS_AN_ORDER = 20
_FILTER_STEPS = (
    *((0, -1, -1), (0, -2, -2), (0, -1, 0), (0, 0, -1), (1, -1, 0), (1, -1, -1), (1, 0, 0), (-1, 0, 0)),
    *((0, -1, 1), (0, 1, -1), (-1, 1, 0), (-2, 2, 0), (0, 1, 0), (0, 2, 0), (0, 0, 1), (0, 0, 2), (0, 1, 1)),
    *((0, 2, 2), (-1, 0, 1), (-1, 1, 1)),
)
"""Changes of (delay, nb, na)."""
_NOISE_STEPS = ((-1, 0), (0, -1), (-1, -1), (-1, 1), (1, -1), (1, 0), (0, 1), (1, 1))


@dataclass(frozen=True)
class Limits:
    order: int
    delay: int
    degree: int
    noise: int

    def supported_by(self, readings: int) -> "Limits":
        """BIC holds only with many readings for each parameter. With few, the largest model would always win."""
        most = readings // _READINGS_AN_ORDER
        order, degree, noise = min(self.order, max(most, 1)), min(self.degree, max(most, 2)), min(self.noise, most // 2)
        return Limits(order, self.delay, degree, noise)


@dataclass(frozen=True)
class Orders:
    """Of a transfer function: `nb` numerator coefficients after `delay` zeros, and `na` poles."""

    delay: int
    nb: int
    na: int

    @property
    def end(self) -> int:
        return self.delay + self.nb

    def __str__(self) -> str:
        return f"nb={self.nb} na={self.na}" + (f" delay={self.delay}" if self.delay else "")


@dataclass(frozen=True)
class Structure:
    kind: str
    filters: tuple[Orders, ...]
    """One for each input, and in a sandwich one more, after the nonlinearity."""
    powers: range = range(0)
    """Of a polynomial nonlinearity."""
    knots: int = 0
    """Of a spline, which takes the polynomial's place."""
    ar: int = 0
    ma: int = 0

    @property
    def inputs(self) -> int:
        return len(self.filters) - (self.kind == "sandwich")

    @property
    def curves(self) -> int:
        return {"linear": 0, "hammerstein": self.inputs}.get(self.kind, 1)

    @property
    def lacks_linear_term(self) -> bool:
        """Whether the polynomial starts at the square, as one that is fed back may."""
        return self.powers.start == 2

    @property
    def size(self) -> int:
        """How many parameters the data can tell apart, besides the offset and the noise level."""
        traded = {"sandwich": 2, "feedback": 0}.get(self.kind, self.curves)
        shape = self.knots - 1 if self.knots else len(self.powers)
        return sum(x.nb + x.na for x in self.filters) + self.curves * shape + self.ar + self.ma - traded

    def __str__(self) -> str:
        curve = [f"{self.knots} knots" if self.knots else f"degree {self.powers.stop - 1}"] if self.curves else []
        if self.lacks_linear_term:
            curve[0] += " from 2"
        first = [" + ".join(map(str, self.filters[: self.inputs]))]
        chain = [*curve, *first] if self.kind == "hammerstein" else [*first, *curve]
        noise = [f"noise ar={self.ar} ma={self.ma}"] if self.ar or self.ma else []
        return f"{self.kind}: {', '.join([*chain, *map(str, self.filters[self.inputs :]), *noise])}"

    def details(self) -> dict[str, Any]:
        """As columns of a table. With several inputs, each order is a tuple."""
        first, second = self.filters[: self.inputs], self.filters[self.inputs :]
        columns: dict[str, Any] = {"structure": self.kind}
        for name in ("delay", "nb", "na"):
            values = tuple(getattr(orders, name) for orders in first)
            columns[name] = values if len(values) > 1 else values[0]
        columns |= {"nb2": second[0].nb if second else 0, "na2": second[0].na if second else 0}
        return columns | {"degree": max(self.powers, default=0), "knots": self.knots, "ar": self.ar, "ma": self.ma}

    def with_filter(self, index: int, orders: Orders) -> "Structure":
        return replace(self, filters=(*self.filters[:index], orders, *self.filters[index + 1 :]))

    def least_delay(self, index: int) -> int:
        """A loop needs one sample."""
        return int(self.kind == "feedback" and index == 0)

    def neighbours(self) -> Iterator["Structure"]:
        for index, x in enumerate(self.filters):
            for delay, nb, na in _FILTER_STEPS:
                yield self.with_filter(index, Orders(x.delay + delay, x.nb + nb, x.na + na))
        for ar, ma in _NOISE_STEPS:
            yield replace(self, ar=self.ar + ar, ma=self.ma + ma)
        if self.powers:
            stops = (self.powers.stop + step for step in (-2, -1, 1, 2))
            yield from (replace(self, powers=range(self.powers.start, stop)) for stop in stops if stop > 2)
        if self.powers and self.kind == "feedback":
            # Linear feedback only moves the poles, unless the loop's delay is longer than their number.
            lowest, x = 1 if self.lacks_linear_term else 2, self.filters[0]
            other = replace(self, powers=range(lowest, self.powers.stop))
            yield other
            yield other.with_filter(0, replace(x, na=max(x.na, x.end - 1)))

    def is_within(self, limits: Limits) -> bool:
        least_size = 2 if self.kind == "sandwich" else 1
        extra = sum(x.delay for x in self.filters[self.inputs :])
        return (
            all(
                1 <= x.nb <= limits.order + 1 and 0 <= x.na <= limits.order and x.delay >= self.least_delay(index)
                for index, x in enumerate(self.filters)
            )
            and all(x.delay + extra <= limits.delay for x in self.filters[: self.inputs])
            and sum(x.nb + x.na for x in self.filters[: self.inputs]) >= least_size
            and self.filters[-1].nb + self.filters[-1].na >= least_size
            and self.powers.stop <= limits.degree + 1
            and all(0 <= order <= limits.noise for order in (self.ar, self.ma))
        )

    def envelope(self, limits: Limits) -> "Structure":
        """A larger structure, in which this one and those near it are had by holding coefficients at 0."""
        filters = []
        for index, x in enumerate(self.filters):
            delay = max(x.delay - _REACH, self.least_delay(index))
            filters.append(Orders(delay, x.end + _REACH - delay, min(x.na + _REACH, limits.order)))
        powers = range(1, min(self.powers.stop + _REACH, limits.degree + 1)) if self.powers else self.powers
        ar, ma = (min(max(order + 1, _REACH), limits.noise) for order in (self.ar, self.ma))
        return Structure(self.kind, tuple(filters), powers, self.knots, ar, ma)

    def holds(self, other: "Structure") -> bool:
        pairs = zip(self.filters, other.filters, strict=True)
        return (
            all(x.delay <= y.delay and x.end >= y.end and x.na >= y.na for x, y in pairs)
            and self.powers.stop >= other.powers.stop
            and self.ar >= other.ar
            and self.ma >= other.ma
        )

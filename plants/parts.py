"""The pieces that the ready-made structures share. A whole number is an order; a list holds values."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypedDict, Unpack

from ..blocks import ARMANoise, Block, BlockidError, Constant, Free, Input, Polynomial, Sum, TransferFunction
from ..blocks.errors import suggestion
from ..blocks.parameters import unknowns, whole_number
from ..blocks.traits import is_known, offset_entry
from ..graph import SignalGraph

Number = float | Free
Terms = int | Iterable[Number]
"""How many coefficients are unknown, or the coefficients themselves."""
Nonlinearity = Terms | Block
"""The degree of an unknown polynomial, its coefficients from the constant up, or a block."""
Dynamics = int | tuple[Terms, Terms] | Block
"""The order of an unknown transfer function, a pair (b, a), or a block."""


class Options(TypedDict, total=False):
    """What every structure takes by keyword."""

    std: Number | None
    """The size of the noise, unknown by default."""
    offset: bool | Number | None
    """By default, a structure that has unknowns and no free constant of its own gets a free offset."""
    sensor: Block | None
    """A block that reads the output "y" as "q"."""
    dt: float | None


def _order(terms: Any) -> int | None:
    return int(terms) if isinstance(terms, Integral) else None


def monic(terms: Terms, what: str) -> Any:
    order = _order(terms)
    return terms if order is None else (1.0, *unknowns(order, what))


def transfer_function(b: Terms, a: Terms, delay: int) -> TransferFunction:
    """Values are taken as they stand: `delay` applies to a numerator that is given by its order."""
    order = _order(b)
    if order is not None:
        b = (*(0.0,) * whole_number(delay, "delay"), *unknowns(order, "b", least=1))
    return TransferFunction(b, monic(a, "a"))


def dynamics(given: Dynamics, delay: int, what: str) -> Block:
    if isinstance(given, Block):
        return given
    if (order := _order(given)) is not None:
        return transfer_function(max(whole_number(order, what), 1), order, delay)
    if not isinstance(given, Sequence) or len(given) != 2:
        raise BlockidError(f"{what} is {given!r:.60}. Give an order, a pair (b, a), or a block.")
    return transfer_function(*given, delay)


def curve(given: Nonlinearity, lowest: int = 1) -> Block:
    """An unknown polynomial starts at the power `lowest`, since other blocks stand for the terms below it."""
    if isinstance(given, Block):
        return given
    if (degree := _order(given)) is None:
        return Polynomial(given)
    count = whole_number(degree, "the degree of the nonlinearity", lowest) + 1 - lowest
    return Polynomial((*(0.0,) * lowest, *unknowns(count, "degree")))


def _has_unknowns(blocks: Iterable[Block]) -> bool:
    return not all(map(is_known, blocks))


def _offset(blocks: Iterable[Block], offset: bool | Number | None) -> dict[str, Block]:
    """The block "offset", or nothing."""
    if offset is None:
        blocks = list(blocks)
        offset = _has_unknowns(blocks) and not any(map(offset_entry, blocks))
    return {} if offset is False else {"offset": Constant(Free() if offset is True else offset)}


def _noise(blocks: Iterable[Block], ar: Terms, ma: Terms, std: Number | None) -> dict[str, Block]:
    """The block "v". A plant that is fully known, with nothing said about its noise, has none."""
    noise = ARMANoise(monic(ar, "ar"), monic(ma, "ma"), Free() if std is None else std)
    return {"v": noise} if noise != ARMANoise() or std is not None or _has_unknowns(blocks) else {}


def _in_series(blocks: Mapping[str, Block]) -> dict[str, Block]:
    return {key: block(wire) for (key, block), wire in zip(blocks.items(), ["u", *blocks], strict=False)}


def total(*signals: str) -> Block:
    return Sum("+" * len(signals))(*signals)


def _graph(blocks: Mapping[str, Block], options: Options) -> SignalGraph:
    for name in options:
        if name not in Options.__annotations__:
            raise BlockidError(f"There is no option {name!r} here. {suggestion(name, Options.__annotations__)}")
    sensor = options.get("sensor")
    if sensor is not None and not isinstance(sensor, Block):
        raise BlockidError(f"sensor is {sensor!r:.60}. Give a block, such as Quantizer.binary(0.5).")
    reading = {} if sensor is None else {"q": sensor("y")}
    return SignalGraph({"u": Input(), **blocks, **reading}, options.get("dt"))


def output_error(chain: Mapping[str, Block], ar: Terms, ma: Terms, **options: Unpack[Options]) -> SignalGraph:
    """y = the chain's output + offset + v"""
    added = _offset(chain.values(), options.get("offset")) | _noise(chain.values(), ar, ma, options.get("std"))
    return _graph(_in_series(chain) | added | {"y": total([*chain][-1], *added)}, options)


def equation_error(
    ahead: Mapping[str, Block], linear: TransferFunction, ar: Terms, ma: Terms, **options: Unpack[Options]
) -> SignalGraph:
    """A y = s, where s = x + offset + v, and x is B times the output of the blocks ahead."""
    parts = [*ahead.values(), linear]
    added = _offset(parts, options.get("offset")) | _noise(parts, ar, ma, options.get("std"))
    chain = _in_series({**ahead, "x": TransferFunction(linear.b)})
    ending = {"s": total("x", *added), "y": TransferFunction((1.0,), linear.a)("s")}
    return _graph(chain | added | ending, options)


def fed_back(
    loop: Mapping[str, Block],
    junction: tuple[str, str, str],
    output: str,
    ar: Terms,
    ma: Terms,
    **options: Unpack[Options],
) -> SignalGraph:
    """Close a loop at the junction (s, a, b), as s = a - b + offset. y = output + v."""
    key, *wires = junction
    added = _offset(loop.values(), options.get("offset"))
    noise = _noise(loop.values(), ar, ma, options.get("std"))
    closed = {**added, key: Sum("+-" + "+" * len(added))(*wires, *added), **loop}
    return _graph(closed | noise | {"y": total(output, *noise)}, options)

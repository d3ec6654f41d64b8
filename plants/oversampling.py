"""A static block that also acts between the samples."""

import math

from ..blocks import Block, BlockidError, Free, Gain, Input, Sum, TransferFunction
from ..blocks.parameters import whole_number
from ..blocks.traits import is_curve, unknown_entries
from ..graph import SignalGraph

_POINTS = 4
_MOST_FACTOR = 16


def oversample(graph: SignalGraph, key: str, factor: int = 2) -> SignalGraph:
    """A copy in which the static block `key` gives its mean over `factor` moments of the last sample interval.

    A sharp curve in an analogue plant makes harmonics above half the sample rate. The plant filters them out, but
    a model that applies the curve to the samples alone folds them into its band. Here the input between samples
    comes from the cubic through the last four, so it must be smooth. The block's parameters become
    "key.curve.<name>", and the mean lags by (factor - 1) / (2 factor) samples.
    """
    block, factor = graph[key], whole_number(factor, "factor", 2, _MOST_FACTOR)
    if key not in graph.blocks or not is_curve(block):
        raise BlockidError(f"Block {key!r} cannot be oversampled. Name a static block with one input and one output.")
    unknown = unknown_entries(block).items()
    curve = block.with_params({name: Free(x.start, x.min, x.max, x.name or f"{key}.{name}") for name, x in unknown})
    inner: dict[str, Block] = {"u": Input(), "curve": curve("u")}
    for step in range(1, factor):
        inner[f"u{step}"] = TransferFunction(_lagrange_weights(step / factor))("u")
        inner[f"curve{step}"] = curve(f"u{step}")
    inner["sum"] = Sum("+" * factor)(*(name for name in inner if name.startswith("curve")))
    inner["mean"] = Gain(1 / factor)("sum")
    return graph.replace({key: SignalGraph(inner)(*block.inputs)})


def _lagrange_weights(delay: float) -> list[float]:
    return [math.prod((delay - j) / (i - j) for j in range(_POINTS) if j != i) for i in range(_POINTS)]

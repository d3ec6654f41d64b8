"""Which column of the data is which signal."""

from collections.abc import Sequence

import numpy as np

from ..blocks.errors import BlockidError, listing
from ..graph import Record, SignalGraph
from ..graph.compiler import Array
from .console import tell

_USUAL_NAMES = (("u", "input", "in"), ("y", "q", "output", "out"))


def parsed(taps: Sequence[str], what: str = "COLUMN") -> dict[str, str]:
    """Each tap is `name` or `name=column`."""
    pairs: dict[str, str] = {}
    for tap in taps:
        # In an ASCII locale, accents arrive as escaped bytes.
        name, equals, column = tap.encode(errors="surrogateescape").decode(errors="replace").partition("=")
        if not name or (equals and not column):
            raise BlockidError(f"Cannot read {tap!r}. Write NAME or NAME={what}.")
        if name in pairs:
            raise BlockidError(f"{name!r} is given twice. Name each signal once.")
        pairs[name] = column or name
    return pairs


def ends(graph: SignalGraph) -> list[str]:
    """The signals that no block reads."""
    wires = {wire for block in graph.wiring.blocks.values() for wire in block.inputs}
    return [name for name in graph.signals if name not in wires and name not in graph.inputs and "." not in name]


def inputs_and_ends(graph: SignalGraph) -> dict[str, str]:
    if not ends(graph):
        raise BlockidError(f"Say which signals were measured with --taps. The model has {listing(graph.signals)}.")
    return {name: name for name in (*graph.inputs, *ends(graph))}


def output_last(taps: dict[str, str]) -> dict[str, str]:
    """The output is the tap "y" or "q", or else the last."""
    return dict(sorted(taps.items(), key=lambda tap: tap[0] in ("y", "q")))


def input_and_output(record: Record) -> dict[str, str]:
    """The taps "u" and "y" of a file: by their names, or as its only two signals."""
    named = [[name for name in record if name.strip().casefold() in usual] for usual in _USUAL_NAMES]
    if all(len(names) == 1 for names in named):
        return {"u": named[0][0], "y": named[1][0]}
    moving = [name for name, values in record.items() if not _is_clock_or_constant(values, record.time)]
    if len(moving) != 2:
        cause = "too few of which look like signals" if len(moving) < 2 else "more than two of which change"
        raise BlockidError(f"The data has {listing(record)}, {cause}. Name the columns with --taps INPUT OUTPUT.")
    first, second = sorted(moving, key=lambda name: (name in named[1]) - (name in named[0]))
    tell(f"Taking {first!r} as the input and {second!r} as the output. If not, give --taps INPUT OUTPUT.")
    return {"u": first, "y": second}


def _is_clock_or_constant(values: Array, time: Array) -> bool:
    """Whether a column is a straight line in the time, or in the row's number."""
    present = np.isfinite(values) & np.isfinite(time)
    values, clocks = values[present], (time[present], np.flatnonzero(present))
    if not len(values) or not np.ptp(values):
        return True
    return any(np.ptp(x) and abs(np.corrcoef(x, values)[0, 1]) > 1 - 1e-6 for x in clocks)

"""What every format's reader hands back: a file's contents before its clock is judged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...blocks.errors import BlockidError
from ..clock import Signal
from ..selection import match_column
from .options import Options


@dataclass
class Contents:
    """Columns by name in the file's order, with timestamps already turned into seconds."""

    columns: dict[str, Signal] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    stamped: list[str] = field(default_factory=list)
    nameless: bool = False


def final_names(found: Sequence[str], options: Options) -> list[str]:
    """The caller's names or else the file's, with blanks filled in and repeats numbered."""
    if options.names is not None and len(options.names) != len(found):
        raise BlockidError(f"names= has {len(options.names)} entries, but the file has {len(found)} columns.")
    names = [name or f"column{place}" for place, name in enumerate(options.names or found, start=1)]
    # Every repeat is renamed, so that asking for the bare name cannot quietly get the wrong one.
    while repeated := {name for name, count in Counter(names).items() if count > 1}:
        names = [f"{name} #{place}" if name in repeated else name for place, name in enumerate(names, start=1)]
    return names


def requested(names: Sequence[str], options: Options) -> list[str]:
    """The names that `columns=` asks for, or all of them."""
    return list(names) if options.columns is None else [match_column(name, names) for name in options.columns]

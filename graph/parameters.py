"""A graph's parameters as one vector, and the rules for forgetting them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..blocks.block import Block
from ..blocks.errors import BlockidError, suggestion
from ..blocks.parameters import Free, Role
from ..blocks.subsystem import named_entries


class _Slot(NamedTuple):
    value: float
    """The known value or the start, and NaN if there is neither."""
    lower: float = -math.inf
    upper: float = math.inf
    free: bool = False


class Parameters:
    """The layout of the parameter vector of flat blocks. Entries tied by `Free(name=...)` share a slot."""

    def __init__(self, blocks: Mapping[str, Block]) -> None:
        self.slots: dict[str, int] = {}
        """The slot of every entry."""
        self.names: list[str] = []
        """The first entry of each slot."""
        self.roles: list[Role] = []
        rows: list[_Slot] = []
        tied: dict[str, int] = {}
        for name, value, role in named_entries(blocks):
            row = _Slot(value) if isinstance(value, float) else _unknown_row(name, value, role)
            slot = tied.setdefault(value.name, len(rows)) if isinstance(value, Free) and value.name else len(rows)
            self.slots[name] = slot
            if slot < len(rows):
                rows[slot] = _shared_row(rows[slot], row, self.names[slot], name)
            else:
                rows.append(row)
                self.names.append(name)
                self.roles.append(role)
        self.values, self.lower, self.upper, free = np.array(rows, dtype=float).reshape(-1, 4).T.copy()
        """The known value or start (NaN if there is none), and the bounds, of each slot."""
        self.free = free.astype(bool)

    def unknown_names(self) -> list[str]:
        return [name for name, slot in self.slots.items() if self.free[slot]]


def _unknown_row(name: str, unknown: Free, role: Role) -> _Slot:
    lower, upper = unknown.bounds
    lower = max(lower, role.lower) if unknown.min is None or role.positive else lower
    if lower >= upper or (unknown.start is not None and unknown.start < lower):
        raise BlockidError(f"{name} is at least {lower:g} by default, which {unknown} rules out. Give it a min.")
    return _Slot(math.nan if unknown.start is None else unknown.start, lower, upper, free=True)


def _shared_row(first: _Slot, second: _Slot, *names: str) -> _Slot:
    lower, upper = max(first.lower, second.lower), min(first.upper, second.upper)
    if lower >= upper:
        raise BlockidError(f"{names[0]} and {names[1]} are tied by name, but their bounds do not overlap.")
    start = second.value if math.isnan(first.value) else first.value
    return _Slot(float(np.clip(start, lower, upper)), lower, upper, free=True)


def forgotten(blocks: Mapping[str, Block], names: Sequence[str], keep: bool) -> dict[str, Free]:
    """The unknown that takes the place of each entry that the names free."""
    entries = list(named_entries(blocks))
    remembered = {f"{key}.{name}": old for key, block in blocks.items() for name, old in block.remembered}
    unknowns = {}
    for name in names:
        chosen = [(entry, value) for entry, value, role in entries if _frees(name, entry, value, role)]
        if not chosen:
            raise BlockidError(_nothing_freed(name, blocks, [entry for entry, _, _ in entries]))
        for entry, value in chosen:
            unknown = value if isinstance(value, Free) else remembered.get(entry, Free())
            start = value.start if isinstance(value, Free) else float(np.clip(value, *unknown.bounds))
            unknowns[entry] = unknown.model_copy(update={"start": start if keep else None})
    return unknowns


def _frees(name: str, entry: str, value: float | Free, role: Role) -> bool:
    if name == entry:
        return True
    in_field, in_block = entry.startswith(f"{name}["), entry.startswith(f"{name}.")
    structural = ((role.coefficients or role.optional) and value == 0) or (role.monic and entry.endswith("[0]"))
    return (in_field or (in_block and not role.on_request)) and (isinstance(value, Free) or not structural)


def _nothing_freed(name: str, blocks: Mapping[str, Block], entries: list[str]) -> str:
    known = dict.fromkeys([*blocks, *(entry.partition("[")[0] for entry in entries), *entries])
    if name not in known:
        return f"There is no block or parameter {name!r} to free. {suggestion(name, known)}"
    inside = [entry for entry in entries if entry.startswith((f"{name}.", f"{name}["))]
    advice = f"Name an entry, such as {inside[0]!r}." if inside else "It has no parameters; leave it out."
    return f"Freeing {name!r} frees nothing. {advice}"

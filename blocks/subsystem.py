"""A graph used as a block."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field

from .basic import Input, Sum
from .block import Block
from .errors import blaming
from .parameters import Free, Role


class Subsystem(Block):
    """Named blocks that act as one. Call a SignalGraph to make it.

    It has no equations of its own: a graph takes it apart, so that under the key "motor" the inner
    signal "speed" becomes "motor.speed". Its wires feed its inner Input blocks, in the order of their names.
    """

    blocks: dict[str, Block]
    sample_time: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    def input_names(self) -> list[str]:
        return sorted(key for key, block in self.blocks.items() if isinstance(block, Input))

    def input_count(self) -> int:
        return len(self.input_names())

    def parts(self, key: str) -> dict[str, Block]:
        """The inner blocks under their outer names. `key` itself names a lone loose end."""
        wires = dict(zip(self.input_names(), self.inputs, strict=True))
        parts: dict[str, Block] = {}
        for name, block in self.blocks.items():
            inner_wires = (f"{key}.{signal}" for signal in block.inputs)
            parts[f"{key}.{name}"] = Sum("+")(wires[name]) if name in wires else block(*inner_wires)
        if (end := self._loose_end()) is not None:
            parts[key] = Sum("+")(f"{key}.{end}")
        return parts

    def _loose_end(self) -> str | None:
        """The only inner signal that nothing inside reads."""
        read = {signal.partition(".")[0] for block in self.blocks.values() for signal in block.inputs}
        ends = [name for name in self.blocks if name not in read]
        if len(ends) != 1:
            return None
        last = self.blocks[ends[0]]
        return None if last.ports() or (isinstance(last, Subsystem) and last._loose_end() is None) else ends[0]

    def entries(self) -> Iterator[tuple[str, float | Free, Role]]:
        return named_entries(self.blocks)

    def with_params(self, values: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"blocks": with_params(self.blocks, values)})


def named_entries(blocks: Mapping[str, Block]) -> Iterator[tuple[str, float | Free, Role]]:
    """Each parameter's name as "key.entry", its value and its role."""
    for key, block in blocks.items():
        for name, value, role in block.entries():
            yield f"{key}.{name}", value, role


def with_params(blocks: Mapping[str, Block], values: Mapping[str, Any]) -> dict[str, Block]:
    """The blocks, with the entries named "key.entry" changed."""
    by_block: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        key = name.rpartition(".")[0]
        key = key if key in blocks else name.partition(".")[0]
        by_block.setdefault(key, {})[name[len(key) + 1 :]] = value
    changed = dict(blocks)
    for key, entries in by_block.items():
        with blaming(key):
            changed[key] = blocks[key].with_params(entries)
    return changed

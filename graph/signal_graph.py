"""The picture of a plant: named signals and typed blocks."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from types import MappingProxyType
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload

from ..blocks.basic import Input
from ..blocks.block import Block
from ..blocks.errors import BlockidError, listing, suggestion
from ..blocks.parameters import Free, is_name
from ..blocks.subsystem import Subsystem, named_entries, with_params
from .block_files import decode_blocks, encode_blocks
from .equations import Equations, agreed_step
from .files import Document, Storable
from .many_runs import simulate_each, simulate_many
from .parameters import Parameters, forgotten
from .record import MissingSignalError, Record, as_step
from .selection import is_several
from .stepper import Stepper
from .wiring import Wiring, flattened

T = TypeVar("T")
_MOST_REMEMBERED = 32


class _RunOptions(TypedDict, total=False):
    seed: int | None
    noise: bool
    taps: Sequence[str] | None
    initial: Any
    samples: int | None


class SignalGraph(Storable, kind="graph"):
    """An immutable block diagram. A key names a block and the signal that it puts out.

    Calling a block names its inputs, which may be defined later: that is how feedback is written.
    """

    def __init__(self, blocks: Mapping[str, Block], dt: float | None = None) -> None:
        if not isinstance(blocks, Mapping) or not blocks:
            raise BlockidError('A SignalGraph takes a dict of name to block, such as {"u": Input(), ...}.')
        _check_keys(blocks)
        self._build(blocks, dt)

    def _build(self, blocks: Mapping[str, Block], dt: float | None) -> None:
        self._blocks = dict(blocks)
        flat = flattened(self._blocks)
        self._dt = None if dt is None else as_step(dt)
        for key, block in self._blocks.items():
            if hasattr(block, "sample_time"):
                self._dt = self.sample_time(block.sample_time, f"block {key!r}")
        self.wiring = Wiring(MappingProxyType(flat), self._dt)
        self.layout = Parameters(flat)
        self._derived: dict[Hashable, Any] = {}

    @classmethod
    def of_parts(cls, blocks: Mapping[str, Block], dt: float | None) -> Self:
        """A graph derived from another one's flat blocks, whose keys may hold the reserved characters."""
        graph = cls.__new__(cls)
        graph._build(blocks, dt)
        return graph

    @classmethod
    def series(cls, blocks: Mapping[str, Block], input: str = "u", dt: float | None = None) -> Self:
        """A chain from an Input through the blocks in the order given. Wired blocks keep their wires."""
        chain: dict[str, Block] = {input: Input()}
        previous = input
        for key, block in blocks.items():
            if key == input:
                raise BlockidError(f"{key!r} names the chain's input. Rename the block, or give input=...")
            is_source = isinstance(block, Block) and block.input_count() == 0
            unwired = isinstance(block, SignalGraph) or (isinstance(block, Block) and not block.inputs)
            chain[key] = block(previous) if unwired and not is_source else block
            previous = previous if is_source else key
        return cls(chain, dt)

    @property
    def blocks(self) -> Mapping[str, Block]:
        return MappingProxyType(self._blocks)

    @property
    def dt(self) -> float | None:
        return self._dt

    @cached_property
    def signals(self) -> tuple[str, ...]:
        """The name of every signal, in the order in which the blocks were written."""
        position = {key: number for number, key in enumerate(self._blocks)}
        return tuple(sorted(self.wiring.order, key=lambda signal: position.get(self._key_of(signal), 0)))

    def _key_of(self, signal: str) -> str:
        """The block that puts out a signal, or the subsystem that holds it."""
        return signal if signal in self._blocks else signal.partition(".")[0]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(key for key, block in self._blocks.items() if block.source == "input")

    @cached_property
    def params(self) -> Mapping[str, Any]:
        """Every parameter by name: a number, or the Free that stands for it."""
        return MappingProxyType({name: value for name, value, _ in named_entries(self._blocks)})

    def __getitem__(self, key: str) -> Any:
        block = self._blocks.get(key) or self.wiring.blocks.get(key)
        if block is None:
            raise MissingSignalError(f"The graph has no block {key!r}. {suggestion(key, self._blocks)}")
        return block

    def __iter__(self) -> Iterator[str]:
        return iter(self._blocks)

    def __len__(self) -> int:
        return len(self._blocks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SignalGraph) and (self._blocks, self._dt) == (other._blocks, other._dt)

    def __hash__(self) -> int:
        return hash((frozenset(self._blocks), self._dt))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of_parts, (self._blocks, self._dt)

    def __repr__(self) -> str:
        lines = "".join(f"    {key!r}: {block!r},\n" for key, block in self._blocks.items())
        return f"SignalGraph({{\n{lines}}}{'' if self._dt is None else f', dt={self._dt!r}'})"

    def __call__(self, *wire: str, **wires: str) -> Subsystem:
        """This graph as a block: `motor("u")`, or by inner input, `motor(voltage="u", load="d")`."""
        if len(wire) == 1 == len(self.inputs) and not wires:
            wires = {self.inputs[0]: wire[0]}
        elif wire or set(wires) != set(self.inputs):
            raise BlockidError(
                f"A graph used as a block needs a signal for each of {listing(self.inputs)}, by keyword."
            )
        return Subsystem(self._blocks, self._dt)(*(wires[name] for name in sorted(wires)))

    def free(self, *names: str, keep: bool = False) -> Self:
        """A copy in which these blocks ("x"), fields ("x.a") or entries ("x.a[1]") are unknown.

        With `keep`, their values become starts. Exact zeros in coefficient lists, and the leading coefficient
        of a denominator, stay unless they are named as entries.
        """
        if not names or not all(isinstance(name, str) for name in names):
            raise BlockidError(f"Name what to free, as in free({next(reversed(self._blocks))!r}).")
        return self.with_params(forgotten(self.wiring.blocks, names, keep))

    def with_params(self, values: Mapping[str, float | Free]) -> Self:
        """A copy with these parameters changed. A number for one of several tied unknowns goes to all."""
        slots = self.layout.slots
        for name in values:
            if name not in slots:
                raise BlockidError(f"The graph has no parameter {name!r}. {suggestion(name, slots)}")
        numbers = {slots[name]: value for name, value in values.items() if not isinstance(value, Free)}
        shared = {name: numbers[slot] for name, slot in slots.items() if slot in numbers}
        return self.of_parts(with_params(self._blocks, shared | dict(values)), self._dt)

    def replace(self, blocks: Mapping[str, Block]) -> Self:
        """A copy with these blocks swapped in. An unwired one keeps the old wires; a wired one may be new."""
        changed = dict(self._blocks)
        _check_keys([key for key in blocks if key not in changed])
        for key, block in blocks.items():
            unwired = isinstance(block, Block) and block.input_count() and not block.inputs
            changed[key] = block(*self[key].inputs) if unwired else block
        return self.of_parts(changed, self._dt)

    def sample_time(self, other: float | None, owner: str = "the record") -> float | None:
        """The sample time that this graph and something else agree on."""
        return agreed_step(self._dt, other, owner)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Something computed from this graph alone, such as a kernel, built once for each key."""
        result: T | None = self._derived.get(key)
        if result is None:
            if len(self._derived) >= _MOST_REMEMBERED:
                self._derived.clear()
            result = self._derived[key] = build()
        return result

    def equations(self, dt: float | None = None, wide: bool = False) -> Equations:
        """The traced time step, for a record with this sample time."""
        dt = self.sample_time(dt)
        return self.derived(("equations", dt, wide), lambda: Equations(self.wiring, self.layout, dt, wide))

    @overload
    def simulate(self, inputs: list[Any] | tuple[Any, ...], **options: Unpack[_RunOptions]) -> list[Record]: ...

    @overload
    def simulate(self, inputs: Mapping[str, Any] | None = None, **options: Unpack[_RunOptions]) -> Record: ...

    @overload
    def simulate(self, inputs: Any, **options: Unpack[_RunOptions]) -> Any: ...

    def simulate(
        self,
        inputs: Any = None,
        *,
        seed: int | None = None,
        noise: bool = True,
        taps: Sequence[str] | None = None,
        initial: Any = None,
        samples: int | None = None,
    ) -> Record | list[Record]:
        """Run the graph on its inputs, and record every signal or only `taps`.

        The run starts from rest unless `initial` gives some blocks' states. `samples` sets the length where
        there are no inputs, or they are single numbers. A list of inputs is several experiments: it gives a
        list of records with independent noise, and `initial` may then be a list too.
        """
        if is_several(inputs):
            return simulate_each(self, inputs, seed, noise, taps, initial, samples)
        return Stepper(self, seed=seed, noise=noise, taps=taps, initial=initial).run(inputs, samples)

    def simulate_many(
        self,
        inputs: Any = None,
        *,
        params: Mapping[str, Sequence[float]] | None = None,
        seeds: Sequence[int] | None = None,
        noise: bool = True,
        taps: Sequence[str] | None = None,
        initial: Mapping[str, Any] | None = None,
        samples: int | None = None,
    ) -> dict[str, Any]:
        """A run for each entry of `seeds` and of the lists in `params`. A signal is (runs, samples)."""
        return simulate_many(self, inputs, params or {}, seeds, noise, taps, initial, samples)

    def stepper(
        self,
        *,
        seed: int | None = None,
        noise: bool = True,
        taps: Sequence[str] | None = None,
        initial: Mapping[str, Any] | None = None,
    ) -> Stepper:
        """A simulation that goes on, one sample or one chunk at a time."""
        return Stepper(self, seed=seed, noise=noise, taps=taps, initial=initial)

    def to_networkx(self) -> Any:
        """A MultiDiGraph. A node holds its `block`, and an edge its `signal` and the `port` it enters."""
        import networkx as nx

        network = nx.MultiDiGraph(dt=self._dt)
        network.add_nodes_from((key, {"block": block()}) for key, block in self._blocks.items())
        for key, block in self._blocks.items():
            for port, signal in enumerate(block.inputs):
                network.add_edge(self._key_of(signal), key, signal=signal, port=port)
        return network

    @classmethod
    def from_networkx(cls, network: Any) -> Self:
        """The graph of a directed networkx graph, laid out as by `to_networkx`. The edges give the wiring."""
        import networkx as nx

        if not isinstance(network, nx.DiGraph):
            raise BlockidError("from_networkx takes a networkx DiGraph or MultiDiGraph.")
        blocks = {}
        for key, block in network.nodes(data="block"):
            edges = list(network.in_edges(key, data=True))
            if not isinstance(block, Block):
                raise BlockidError(f"Node {key!r} has no block. Add it with add_node({key!r}, block=...).")
            if len(edges) > 1 and {data.get("port") for _, _, data in edges} != set(range(len(edges))):
                raise BlockidError(f"Node {key!r} has several inputs. Number their edges with port=0, port=1, ...")
            edges.sort(key=lambda edge: edge[2].get("port", 0))
            blocks[key] = block(*(data.get("signal", source) for source, _, data in edges))
        return cls(blocks, network.graph.get("dt"))

    def draw(self, path: str | PathLike[str]) -> None:
        """Write the diagram. The suffix picks the format: .svg, .pdf, .png, .tex, .dot or .mmd."""
        from .diagram import draw

        draw(self, path)

    def _repr_svg_(self) -> str:
        from .diagram import svg

        return svg(self)

    def to_document(self) -> Document:
        return {"dt": self._dt, "blocks": encode_blocks(self._blocks)}

    @classmethod
    def from_document(cls, document: Document, custom: Mapping[str, Any]) -> Self:
        return cls.of_parts(decode_blocks(document["blocks"], custom), document.get("dt"))


def _check_keys(keys: Any) -> None:
    for key in keys:
        if not is_name(key):
            raise BlockidError(f"{key!r} cannot name a block. Use text without '.', '[' or ']'.")

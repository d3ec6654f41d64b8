"""A diagram as DOT or Mermaid text, for programs that do their own layout.

Nodes are numbered, so a user's text appears only inside labels, escaped.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from .overview import AUXILIARY, ESTIMATES, IDENTIFIER, PLANT, Overview
from .scene import Ink
from .schematic import Port, Schematic, tap_at
from .strands import LEFT, strands_of
from .strokes import COLOURS, FILLS

# Mermaid reads labels as Markdown, HTML and LaTeX, so all that may be markup becomes a numbered entity.
_MERMAID_MARKUP = re.compile(r"[^\w .,()/=^]|(?<![^\W_])_|_(?![^\W_])|[.)](?= )")


class _Vertex(NamedTuple):
    key: str
    shape: Literal["box", "circle", "terminal"]
    lines: Sequence[str]
    ink: Ink = "plain"


class _Link(NamedTuple):
    source: str
    target: str
    label: str = ""
    mark: str = ""
    backward: bool = False
    tap: bool = False


def dot(overview: Overview) -> str:
    def quoted(*lines: str) -> str:
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
        return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'

    shapes = {"box": "box", "circle": "circle, width=0.3, fixedsize=true", "terminal": "plaintext"}
    groups, links = _network(overview)
    text = ["digraph {", "  rankdir=LR;"]
    for index, (title, vertices) in enumerate(groups.items()):
        text += [f"  subgraph cluster{index} {{", f"  label={quoted(title)}; style=dashed;"] if title else []
        for key, shape, lines, ink in vertices:
            fill = "" if ink == "plain" else f', style=filled, fillcolor="{FILLS[ink]}"'
            text.append(f"  {key} [shape={shapes[shape]}, label={quoted(*lines)}{fill}];")
        text += ["  }"] if title else []
    for link in links:
        options = [f"label={quoted(link.label)}"]
        options += [f"headlabel={quoted(link.mark)}"] if link.mark else []
        options += ["constraint=false"] if link.backward else []
        options += [f'color="{COLOURS["accent"]}"'] if link.tap else []
        text.append(f"  {link.source} -> {link.target} [{', '.join(options)}];")
    return "\n".join([*text, "}", ""])


def mermaid(overview: Overview) -> str:
    def quoted(*lines: str) -> str:
        safe = (_MERMAID_MARKUP.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
        return '"' + ("<br>".join(safe) or " ") + '"'

    shapes = {"box": "[{}]", "circle": "(({}))", "terminal": "([{}])"}
    groups, links = _network(overview)
    text = ["flowchart LR"]
    for index, (title, vertices) in enumerate(groups.items()):
        text += [f"  subgraph group{index} [{quoted(title)}]"] if title else []
        for key, shape, lines, ink in vertices:
            text.append(f"  {key}{shapes[shape].format(quoted(*lines))}")
            text += [] if ink == "plain" else [f"  style {key} fill:{FILLS[ink]}"]
        text += ["  end"] if title else []
    for link in links:
        label = f"{link.label} ({link.mark})".strip() if link.mark else link.label
        arrow = ("-.->" if link.tap else "-->") + (f"|{quoted(label)}|" if label else "")
        text.append(f"  {link.source} {arrow} {link.target}")
    return "\n".join([*text, ""])


def _network(overview: Overview) -> tuple[dict[str, list[_Vertex]], list[_Link]]:
    """The vertices under the title of their group, if they have one, and all links."""
    plant = _Panel(overview.plant, "n")
    if overview.identifier is None:
        return {"": list(plant.vertices())}, list(plant.links())
    identifier = _Vertex("identifier", "box", (IDENTIFIER, overview.identifier), "accent")
    groups = {PLANT: list(plant.vertices()), "": [identifier, _Vertex(ESTIMATES, "terminal", [ESTIMATES])]}
    links = [*plant.links(), _Link(identifier.key, ESTIMATES, tap=True)]
    links += [plant.link(signal, identifier.key)._replace(tap=True) for signal in overview.plant.taps]
    if overview.auxiliary is not None:
        model = _Panel(overview.auxiliary, "a")
        groups[AUXILIARY] = list(model.vertices())
        links += model.links()
        links += [plant.link(tap_at(s), model.source(s))._replace(tap=True) for s in overview.auxiliary.inlets]
        links += [_Link(key, identifier.key, tap=True) for key in model.open_ends.values()]
    return groups, links


def _plain(port: Port) -> str:
    return port.text.plain if port.text else ""


class _Panel:
    def __init__(self, schematic: Schematic, prefix: str) -> None:
        self.schematic = schematic
        # Both programs lay out what they read first as the forward path.
        self.strands = strands_of(schematic)
        names = [name for strand in self.strands for name in strand.nodes]
        self.keys = {name: f"{prefix}{index}" for index, name in enumerate(names)}
        self.names = {port.signal: _plain(port) for node in schematic.nodes.values() for port in node.outputs}
        used = {edge.signal for edge in schematic.edges}
        unused = [signal for signal in self.names if signal not in used]
        self.open_ends = {signal: f"{prefix}out{index}" for index, signal in enumerate(unused)}

    def source(self, signal: str) -> str:
        return self.keys[self.schematic.source[signal]]

    def vertices(self) -> Iterator[_Vertex]:
        for name, key in self.keys.items():
            node = self.schematic.nodes[name]
            lines = [_plain(node.outputs[0])] if node.shape == "terminal" else node.summary
            yield _Vertex(key, node.shape, lines, node.ink)
        yield from (_Vertex(key, "terminal", [self.names[signal]]) for signal, key in self.open_ends.items())

    def link(self, signal: str, target: str) -> _Link:
        named = self.schematic.nodes[self.schematic.source[signal]].shape == "terminal"
        return _Link(self.source(signal), target, "" if named else self.names[signal])

    def links(self) -> Iterator[_Link]:
        backward = {edge for strand in self.strands if strand.direction == LEFT for edge in strand.ends}
        for edge in (edge for strand in self.strands for edge in (*strand.inline.values(), *strand.ends)):
            link = self.link(edge.signal, self.keys[edge.target])
            yield link._replace(mark=_plain(self.schematic.port(edge)), backward=edge in backward)
        yield from (_Link(self.source(signal), key) for signal, key in self.open_ends.items())

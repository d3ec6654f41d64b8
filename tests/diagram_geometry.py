"""Checks that read a scene as a person would, from where its lines and boxes are."""

import math
from collections import Counter

import networkx as nx
import numpy as np

TOUCH = 1e-6


def extents(wires):
    ends = np.array([(wire.start, wire.end) for wire in wires]).reshape(-1, 2, 2)
    return np.hstack([ends.min(axis=1), ends.max(axis=1)])


def rects(things):
    return np.array([thing.rect for thing in things]).reshape(-1, 4)


def points(places):
    return np.tile(np.reshape(places, (-1, 2)), 2)


def shared(first, second):
    """The width and height common to each pair of rectangles: negative where they are apart."""
    a, b = first[:, None], second[None]
    return np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])


def meet(first, second, within=TOUCH):
    return (shared(first, second) >= -within).all(axis=-1)


def pairs(matrix):
    return np.argwhere(np.triu(matrix, 1)).tolist()


def check_clearances(scene):
    wires, boxes, labels = extents(scene.wires), rects(scene.boxes), rects(scene.labels)
    size = wires[:, 2:] - wires[:, :2]
    assert (size.min(axis=1) < TOUCH).all(), "a wire is slanted"
    assert (size.max(axis=1)[[wire.arrow for wire in scene.wires]] > 8).all(), "no room for an arrowhead"
    assert not pairs(meet(boxes, boxes, within=5)), "boxes overlap"
    assert not pairs(meet(labels, labels)), "labels overlap"
    assert not meet(wires, boxes + np.array([1, 1, -1, -1]) * 0.01).any(), "a wire runs through a box"
    assert not meet(wires, labels, within=1).any(), "a wire runs through a label"
    for label, box in np.argwhere(meet(labels, boxes)):
        common = shared(labels[[label]], boxes[[box]])[0, 0]
        assert np.allclose(common, labels[label, 2:] - labels[label, :2]), "a label lies across an outline"
    upright = size[:, 0] < TOUCH
    for i, j in pairs(meet(wires, wires, within=4) & (upright[:, None] == upright)):
        assert scene.wires[i].signal == scene.wires[j].signal, "two signals share a segment"


def traced(scene):
    """The groups of wires that are joined: by an end, since wires that merely cross are not."""
    wires = extents(scene.wires)
    joined = meet(points([w.start for w in scene.wires]), wires) | meet(points([w.end for w in scene.wires]), wires)
    groups = [[scene.wires[i] for i in part] for part in nx.connected_components(nx.from_numpy_array(joined))]
    assert all(len({wire.signal for wire in group}) == 1 for group in groups), "two signals are joined"
    return groups


def boxes_at(scene, places):
    """The name of each box on whose outline one of the places lies."""
    found = []
    for place, box in np.argwhere(meet(points(places), rects(scene.boxes))):
        outline = scene.boxes[box]
        if outline.round:
            assert np.isclose(np.linalg.norm(np.subtract(places[place], outline.rect.centre)), outline.rect.width / 2)
        found.append(outline.name)
    return found


def check_wiring(scene, inputs, bare):
    """`inputs` gives each block's input signals; the blocks in `bare` have no outline."""
    drawn, nets = Counter(), Counter()
    for group in traced(scene):
        signal = group[0].signal
        sources = boxes_at(scene, [wire.start for wire in group])
        targets = boxes_at(scene, [wire.end for wire in group if wire.arrow])
        if "[" in signal:
            assert sources == targets, "the link between a junction's circles goes astray"
            continue
        block = signal.split(".")[0]
        assert sources == ([] if block in bare else [block])
        named = rects(label for label in scene.labels if label.text.plain == signal)
        assert meet(named, extents(group), within=5).any(), f"{signal} has no name beside it"
        nets[signal] += 1
        drawn.update((signal, target) for target in targets)
    assert set(nets.values()) == {1}, "a signal is drawn in pieces"
    assert drawn == Counter((signal, name) for name, signals in inputs.items() for signal in signals)


def check_dots(scene):
    """Dots are where ink leaves a point in three or four directions along joined wires, and nowhere else."""
    steps = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]) * 1e-3
    branches = set()
    for group in traced(scene):
        ends = np.array([end for wire in group for end in (wire.start, wire.end)])
        arms = meet(points(ends[:, None] + steps), extents(group)).any(axis=1).reshape(-1, 4).sum(axis=1)
        branches |= {tuple(end) for end in ends[arms >= 3].round(4)}
    dots, taps = ({tuple(np.round(d.at, 4)) for d in scene.dots if d.tap == tap} for tap in (False, True))
    assert branches - taps == dots


def crossings(scene):
    wires = extents(scene.wires)
    return sum(scene.wires[i].signal != scene.wires[j].signal for i, j in pairs(meet(wires, wires)))


def check_scene(scene, inputs, bare):
    check_clearances(scene)
    check_wiring(scene, inputs, bare)
    check_dots(scene)


def check_graph(graph, scene):
    """All the checks for a graph's diagram, and that the sign nearest each arrow into a sum is its own."""
    blocks = graph.blocks
    bare = {key for key, block in blocks.items() if block.source == "input"}
    check_scene(scene, {key: block.inputs for key, block in blocks.items()}, bare)
    signs = [label for label in scene.labels if label.text.plain in ("+", "\N{MINUS SIGN}")]
    drawn = Counter()
    for wire in (wire for wire in scene.wires if wire.arrow and "[" not in wire.signal):
        for key in boxes_at(scene, [wire.end]):
            if type(blocks[key]).__name__ == "Sum":
                nearest = min(signs, key=lambda label, end=wire.end: math.dist(label.rect.centre, end))
                drawn[key, wire.signal, nearest.text.plain == "+"] += 1
    sums = {key: block for key, block in blocks.items() if type(block).__name__ == "Sum"}
    assert drawn == Counter(
        (key, signal, sign == "+")
        for key, block in sums.items()
        for signal, sign in zip(block.inputs, block.signs, strict=True)
    )

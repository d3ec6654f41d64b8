import random

import pytest
from diagram_geometry import boxes_at, check_clearances, check_dots, check_scene, crossings, traced

from blockid.graph.diagram.layout import lay_out
from blockid.graph.diagram.overview import Overview
from blockid.graph.diagram.scene import Text
from blockid.graph.diagram.schematic import Node, Port, Schematic


def text(plain):
    return Text(plain, 10, 5.0 * len(plain), 9.0)


def box(name, *inputs, outputs=(), width=40, height=24, **hints):
    ports = [Port(signal, text(f"in{i}") if len(inputs) > 1 else None) for i, signal in enumerate(inputs)]
    signals = [f"{name}.{output}" for output in outputs] or [name]
    return Node(name, tuple(ports), tuple(Port(s, text(s)) for s in signals), "box", width, height, **hints)


def junction(name, signs, *inputs, **hints):
    ports = [Port(signal, text(sign), sign == "-") for sign, signal in zip(signs, inputs, strict=True)]
    return Node(name, tuple(ports), (Port(name, text(name)),), "circle", 14, 14, **hints)


def terminal(name):
    return Node(name, (), (Port(name, text(name)),), "terminal")


def random_nodes(seed, size=None):
    """Mostly a chain, with wires to and from anywhere: so loops nest, cross and feed back unchanged."""
    rng = random.Random(seed)
    names = [f"n{i}" + "x" * rng.choice([0, 0, 0, 8]) for i in range(size or rng.randint(1, 24))]
    kinds = [rng.choice("bbbbbjjjmst") for _ in names]
    kinds[0] = rng.choice("tttsj")
    outputs = [["a", "long", "c", "d"][: rng.randint(2, 4)] if kind == "m" else [] for kind in kinds]
    signals = [[f"{name}.{port}" for port in ports] or [name] for name, ports in zip(names, outputs, strict=True)]
    nodes = []
    for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        count = {"b": 1, "j": rng.choice([1, 2, 2, 2, 3, 5]), "m": rng.randint(0, 4)}.get(kind, 0)
        inputs = [rng.choice(rng.choice(signals[max(0, index - 12) : index + 12])) for _ in range(count)]
        if count and rng.random() < 0.8:
            inputs[0] = rng.choice(signals[index - 1])
        if kind == "t":
            nodes.append(terminal(name))
        elif kind == "j":
            nodes.append(junction(name, rng.choices("+-", k=count), *inputs))
        else:
            shape = {"width": rng.uniform(20, 120), "height": rng.uniform(20, 70), "noise": kind == "s"}
            nodes.append(box(name, *inputs, outputs=outputs[index], minor=rng.random() < 0.3, **shape))
    rng.shuffle(nodes)
    return nodes


def checked(*nodes, taps=()):
    scene = lay_out(Schematic(nodes, taps))
    inputs = {node.name: [port.signal for port in node.inputs] for node in nodes}
    check_scene(scene, inputs, {node.name for node in nodes if node.shape == "terminal"})
    return scene


def heights(scene):
    return {outline.name: round(outline.rect.centre[1], 6) for outline in scene.boxes}


@pytest.mark.parametrize("seed", range(200))
def test_random_graph_is_drawn_cleanly(seed):
    checked(*random_nodes(seed))


def test_large_graph_is_drawn_cleanly():
    checked(*random_nodes(0, size=200))


@pytest.mark.parametrize("seed", range(40))
def test_every_tap_reaches_the_identifier_and_its_inlet(seed):
    plant, model = random_nodes(seed), random_nodes(seed + 1000)
    signals = [port.signal for node in plant for port in node.outputs]
    taps = random.Random(seed).sample(signals, min(4, len(signals)))
    inlets = [tap for tap in taps[:3] if all(node.name != tap.split(".")[0] for node in model)]
    model += [terminal(signal) for signal in inlets] + [box("reader", *inlets)]
    scene = Overview(Schematic(plant, taps), Schematic(model, inlets=inlets), "Least squares").scene()
    check_clearances(scene)
    check_dots(scene)
    reached = [(g[0].signal, boxes_at(scene, [w.end for w in g if w.arrow])) for g in traced(scene)]
    assert sorted(signal for signal, names in reached if "Identifier" in names) == sorted([*taps, "[signals]"])
    assert sorted(s for s, names in reached if {"Identifier", "reader"} <= set(names)) == sorted(inlets)


@pytest.mark.parametrize("seed", range(10))
def test_cascade_has_its_shortest_loop_innermost_and_noise_above(seed):
    nodes = [
        terminal("r"),
        junction("e1", "-+", "h1", "r"),
        box("c1", "e1"),
        junction("e2", "+-+", "c1", "h2", "ff"),
        box("c2", "e2"),
        junction("e3", "+-", "c2", "h3"),
        box("p3", "e3"),
        box("p2", "p3"),
        box("p1", "p2"),
        box("v", noise=True),
        junction("y", "++", "v", "p1", result=True),
        *(box(f"h{i}", signal) for i, signal in [(1, "y"), (2, "p2"), (3, "p3")]),
        box("ff", "r"),
    ]
    random.Random(seed).shuffle(nodes)
    scene = checked(*nodes)
    y = heights(scene)
    assert {y[name] for name in ["e1", "c1", "e2", "c2", "e3", "p3", "p2", "p1", "y"]} == {0}
    assert min(y["v"], y["ff"]) > 0 > y["h3"] > y["h2"] > y["h1"]
    assert crossings(scene) == 0


def test_static_block_that_closes_a_loop_is_drawn_in_the_feedback():
    scene = checked(terminal("u"), junction("e", "+-", "u", "f"), box("x", "e"), box("f", "x", minor=True))
    assert heights(scene)["f"] < heights(scene)["x"] == 0


def test_monitor_of_the_error_is_not_taken_for_the_output():
    loop = [terminal("r"), junction("e", "+-", "r", "p"), box("c", "e"), box("p", "c")]
    y = heights(checked(*loop, box("monitor", "e")))
    assert y["p"] == 0 != y["monitor"]


@pytest.mark.parametrize("damage", ["lose a wire", "move a box", "lose a dot", "merge two signals"])
def test_checks_notice_damage(damage):
    nodes = [terminal("r"), junction("e", "+-", "r", "p"), box("p", "e")]
    scene = checked(*nodes)
    if damage == "lose a wire":
        scene.wires.pop()
    elif damage == "move a box":
        scene.boxes[1] = type(scene.boxes[1])("p", scene.boxes[1].rect.moved(3, 0))
    elif damage == "lose a dot":
        scene.dots.clear()
    else:
        scene.wires.append(type(scene.wires[0])("r", scene.wires[-1].start, scene.wires[-1].end))
    with pytest.raises(AssertionError):
        check_scene(scene, {"e": ["r", "p"], "p": ["e"]}, {"r"})

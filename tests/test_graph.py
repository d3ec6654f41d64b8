"""Building graphs, and their changed copies."""

import ast
import itertools
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from block_examples import together

import blockid as bi

TF = bi.TransferFunction


def chain(**blocks):
    return bi.SignalGraph.series(blocks)


def feedback(block):
    return {"r": bi.Input(), "e": bi.Sum("+-")("r", "y"), "y": block("e")}


def unknowns(graph):
    return [name for name, value in graph.params.items() if isinstance(value, bi.Free)]


def test_feedback_gives_the_same_response_in_any_block_order():
    for items in itertools.permutations(feedback(TF([0, 0.5], [1, -0.9])).items()):
        y = bi.SignalGraph(dict(items)).simulate({"r": 1}, samples=4)["y"]
        np.testing.assert_allclose(y, [0, 0.5, 0.7, 0.78], atol=1e-15)


@pytest.mark.parametrize("block", [bi.Gain(2), TF([bi.Free(0), 1]), bi.Delay(0), bi.PID()])
def test_an_algebraic_loop_is_refused_with_its_cycle(block):
    with pytest.raises(bi.BlockidError, match=r"Algebraic loop: (e -> y -> e|y -> e -> y)"):
        bi.SignalGraph(feedback(block))


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ({"output": bi.Input(), "y": bi.Gain(1)("ouput")}, "'y' reads 'ouput'.*Did you mean 'output'"),
        ({"u": bi.Input(), "m": bi.StickingMass()("u"), "y": bi.Abs()("m")}, "'m.speed', 'm.position'"),
        ({"u": bi.Input(), "y": bi.Gain(1)}, "'y' takes 1 input"),
        ({"u": bi.Input(), "y": bi.Sum("++")("u")}, "'y' takes 2 input"),
        ({"u": bi.Input}, "not a block"),
        ({"a.b": bi.Input()}, "cannot name a block"),
        ({}, "dict of name to block"),
    ],
)
def test_a_faulty_diagram_is_refused_when_built(blocks, words):
    with pytest.raises(bi.BlockidError, match=words):
        bi.SignalGraph(blocks)


def test_a_series_passes_sources_by_and_keeps_given_wires():
    graph = chain(x=bi.Gain(2), v=bi.ARMANoise(std=1), m=bi.Abs(), y=bi.Sum()("m", "v"), q=bi.Quantizer([0]))
    assert [graph[key].inputs for key in "xmyq"] == [("u",), ("x",), ("m", "v"), ("y",)]
    with pytest.raises(bi.BlockidError, match="not a block"):
        chain(x=2)


def test_the_repr_builds_the_graph_again():
    graph = bi.plants.sandwich(sensor=bi.Quantizer.binary(0.5), dt=0.1)
    assert eval(repr(graph), vars(bi)) == graph


PLANT = chain(x=TF([0, 1, 0, 0.3], [1, 0.4]), m=bi.Stribeck(0.6, 1, 0.5, 0.4))


@pytest.mark.parametrize(
    ("name", "freed"),
    [
        ("x", ["x.b[1]", "x.b[3]", "x.a[1]"]),
        ("x.a", ["x.a[1]"]),
        ("x.b[2]", ["x.b[2]"]),
        ("m", ["m.coulomb", "m.static", "m.velocity", "m.viscous"]),
        ("m.exponent", ["m.exponent"]),
    ],
)
def test_free_forgets_values_and_keeps_structure(name, freed):
    model = PLANT.free(name)
    assert unknowns(model) == freed
    assert {model.params[entry] for entry in freed} == {bi.Free()}
    assert [PLANT.free(name, keep=True).params[entry].start for entry in freed] == [PLANT.params[x] for x in freed]
    assert model.with_params({entry: PLANT.params[entry] for entry in freed}) == PLANT
    assert unknowns(PLANT) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: PLANT.free("u"), "frees nothing"),
        (lambda: PLANT.free("m.colomb"), "Did you mean 'm.coulomb'"),
        (lambda: PLANT.free(), "Name what to free"),
        (lambda: PLANT.with_params({"x.a[7]": 1}), "no parameter"),
        (lambda: PLANT.with_params({"m.velocity": -1}), "'m'.*negative"),
        (lambda: PLANT.replace({"mm": bi.Abs()}), "Did you mean 'm'"),
        (lambda: PLANT.free("x").simulate({"u": [1]}), r"'x.b\[1\]'.*unknown"),
    ],
)
def test_a_faulty_change_is_explained(change, words):
    with pytest.raises(bi.BlockidError, match=words):
        change()


def test_replace_keeps_the_wires_unless_given_new_ones():
    changed = PLANT.replace({"m": bi.Abs(), "z": bi.Gain(2)("m")})
    assert (changed["m"], changed["z"].inputs) == (bi.Abs()("x"), ("m",))
    assert isinstance(PLANT["m"], bi.Stribeck)


def test_bounds_and_ties_survive_values_and_freeing_again():
    model = chain(a=bi.Gain(bi.Free(min=1, max=5, name="k")), b=bi.Gain(bi.Free(max=4, name="k")))
    fitted = model.with_params({"b.k": 3})
    assert dict(fitted.params) == {"a.k": 3, "b.k": 3}
    assert fitted.with_params({"a.k": 2}).free("a", "b") == model
    assert (model.layout.lower.tolist(), model.layout.upper.tolist()) == ([1], [4])


def test_reusing_an_unknown_or_a_block_ties_nothing():
    gain = bi.Gain(bi.Free())
    assert unknowns(chain(a=gain, b=gain).with_params({"a.k": 2})) == ["b.k"]


def test_ties_whose_bounds_do_not_overlap_are_refused():
    with pytest.raises(bi.BlockidError, match="do not overlap"):
        chain(a=bi.Gain(bi.Free(min=2, name="k")), b=bi.Gain(bi.Free(max=1, name="k")))


def test_nested_graphs_equal_the_flat_one():
    lag = chain(filter=TF([0, 0.5], [1, -0.9]))
    nested = bi.SignalGraph(feedback(chain(gain=bi.Gain(1.5), lag=lag)))
    flat = bi.SignalGraph(feedback(TF([0, 0.75], [1, -0.9])))
    r = np.random.default_rng(0).standard_normal(50)
    data = nested.simulate({"r": r})
    np.testing.assert_allclose(data["y"], flat.simulate({"r": r})["y"], atol=1e-14)
    np.testing.assert_array_equal(data["y.lag.filter"], data["y"])
    assert unknowns(nested.free("y")) == ["y.gain.k", "y.lag.filter.b[1]", "y.lag.filter.a[1]"]
    assert nested.with_params({"y.lag.filter.a[1]": 0.2})["y.lag.filter"].a == (1, 0.2)
    assert nested.simulate({"r": [0]}, initial={"y.lag.filter": [10]})["y"][0] == 9


def test_a_nested_graph_takes_its_inputs_by_name_and_brings_its_sample_time():
    inner = bi.SignalGraph({"b": bi.Input(), "a": bi.Input(), "d": bi.Sum("+-")("a", "b")}, dt=0.5)
    outer = {"p": bi.Input(), "q": bi.Input(), "n": inner(b="p", a="q")}
    data = bi.SignalGraph(outer).simulate({"p": [1], "q": [5]})
    assert (data["n"][0], data.dt) == (4, 0.5)
    with pytest.raises(bi.BlockidError, match="by keyword"):
        inner("p", "q")
    with pytest.raises(bi.BlockidError, match=r"that of block 'n' is 0\.5"):
        bi.SignalGraph(outer, dt=0.1)


def test_networkx_round_trip():
    graph = together().replace({"twice": bi.Sum("+-+")("mass.speed", "nested.first", "mass.speed")})
    assert bi.SignalGraph.from_networkx(graph.to_networkx()) == graph
    network = nx.DiGraph([("u", "y")])
    nx.set_node_attributes(network, {"u": bi.Input(), "y": bi.Gain(2)}, "block")
    assert bi.SignalGraph.from_networkx(network) == chain(y=bi.Gain(2))


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("blocks", []),
        ("graph", ["blocks"]),
        ("identify", ["blocks", "graph"]),
        ("plants", ["blocks", "graph"]),
    ],
)
def test_imports_point_one_way(part, allowed):
    root, reached = Path(__file__).parents[1], set()
    for path in (root / part).rglob("*.py"):
        package = ["blockid", *path.relative_to(root).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                start = [
                    *(package[: len(package) + 1 - level] if level else []),
                    *([module] if module else []),
                ]
                reached |= {".".join([*start, alias.name]) for alias in node.names}
    ours = {f"{name}.".split(".")[1] for name in reached if name.split(".")[0] == "blockid"}
    assert ours - {part} == set(allowed)

import html
import json
import random
import re
import shutil
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from diagram_geometry import boxes_at, check_clearances, check_dots, check_graph, crossings, traced
from matplotlib import image, rc_context

import blockid as bi
from blockid.cli.choices import STRUCTURES
from blockid.graph import diagram
from blockid.identify.estimator import Identifier

TF = bi.TransferFunction
SUFFIXES = [".svg", ".pdf", ".png", ".tex", ".dot", ".mmd"]
AWKWARD = ["motor speed", "débit", "a_b", "_c_", "$5 & $6", '"hi" it\'s', "<b>x</b>", "9% #{~} \\N", "θω"]

SANDWICH = bi.SignalGraph(
    {
        "u": bi.Input(),
        "x": TF(b=[0, 1, 0.3], a=[1, 0.4, -0.2])("u"),
        "m": bi.Stribeck(coulomb=0.6, static=1.0, velocity=0.5, viscous=0.4)("x"),
        "w": TF(b=[0, 1, 0.5], a=[1, 0.3, 0.4])("m"),
        "v": bi.ARMANoise(std=0.1),
        "y": bi.Sum("++")("w", "v"),
        "q": bi.Quantizer(thresholds=[0.5])("y"),
    }
)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=120).stdout


def chain(names):
    blocks = {name: bi.Gain(2.0)(before) for before, name in pairwise(names)}
    return bi.SignalGraph({names[0]: bi.Input(), **blocks})


def drawn(graph, path, estimator=None):
    diagram.draw(graph, path, estimator)
    return path


def random_graph(seed):
    """Only delays read later signals, so that every loop is one that can be simulated."""
    rng = random.Random(seed)
    size = rng.randint(3, 20)
    blocks = {"s0": bi.Input()}
    for index in range(1, size):
        earlier = [f"s{rng.randrange(index)}" for _ in range(rng.randint(1, 3))]
        choices = [
            bi.Sum("".join(rng.choices("+-", k=len(earlier) + 1)))(f"s{index - 1}", *earlier),
            TF.unknown(nb=1, na=1)(f"s{rng.randrange(size)}"),
            bi.Delay(1)(f"s{rng.randrange(index, size)}"),
            bi.Saturation(-1.0, 1.0)(f"s{index - 1}"),
            bi.ARMANoise(std=1.0),
        ]
        blocks[f"s{index}"] = rng.choices(choices, [4, 2, 2, 2, 1])[0]
    return bi.SignalGraph(blocks)


@pytest.mark.parametrize("seed", range(40))
def test_random_graph_of_real_blocks(seed):
    graph = random_graph(seed)
    check_graph(graph, diagram.scene(graph))


@pytest.mark.parametrize("maker", STRUCTURES.values(), ids=STRUCTURES)
def test_ready_made_plant(maker):
    graph = maker()
    scene = diagram.scene(graph)
    check_graph(graph, scene)
    assert crossings(scene) == 0
    on_main_path = {wire.signal for wire in scene.wires if wire.start[1] == wire.end[1] == 0}
    assert {"u", "y"} <= on_main_path


def test_order_of_the_blocks_changes_nothing():
    graph = random_graph(5)
    assert diagram.svg(bi.SignalGraph(dict(reversed(list(graph.blocks.items()))))) == diagram.svg(graph)


def test_nested_graph_is_one_box_with_the_outputs_that_matter():
    motor = bi.SignalGraph(
        {
            "volts": bi.Input(),
            "load": bi.Input(),
            "torque": bi.Sum("+-")("volts", "load"),
            "speed": TF([0, 1], [1, -0.9])("torque"),
            "angle": TF([0, 1], [1, -1])("speed"),
        }
    )
    loop = {"e": bi.Sum("+-")("r", "motor.speed"), "motor": motor(load="d", volts="e")}
    graph = bi.SignalGraph({"r": bi.Input(), "d": bi.Input(), **loop})
    scene = diagram.scene(graph)
    check_graph(graph, scene)
    assert [box.name for box in scene.boxes if not box.round] == ["motor"]
    assert {"volts", "load", "motor.speed"} <= {label.text.plain for label in scene.labels}


def test_estimator_shows_its_taps_and_its_model():
    estimator = Identifier().attach(SANDWICH.free("x", "m", "w"), ["u", "q"])
    scene = diagram.scene(estimator.model, estimator.view())
    check_clearances(scene)
    check_dots(scene)
    assert crossings(scene) == 0
    reached = [(g[0].signal, sorted(boxes_at(scene, [w.end for w in g if w.arrow]))) for g in traced(scene)]
    assert ("u", ["Identifier", "x", "x"]) in reached
    assert ("q", ["Identifier"]) in reached
    assert {dot.signal for dot in scene.dots if dot.tap} == {"u", "q"}
    assert {label.text.plain for label in scene.labels if label.text.hat} >= {"x", "m", "w"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_estimator_tapped_at_one_output_of_several(suffix, tmp_path):
    blocks = {
        "r": bi.Input(),
        "e": bi.Sum("+-")("r", "mass.position"),
        "force": bi.PID(3.0, 1.0)("e"),
        "mass": bi.StickingMass()("force"),
    }
    estimator = Identifier().attach(bi.SignalGraph(blocks, dt=0.01), ["r", "force", "mass.position"])
    check_clearances(diagram.scene(estimator.model, estimator.view()))
    estimator.draw(tmp_path / f"a{suffix}")
    assert (tmp_path / f"a{suffix}").stat().st_size > 500
    assert "Auxiliary model" in estimator._repr_svg_()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_same_diagram_gives_the_same_file_whatever_the_settings(suffix, tmp_path):
    SANDWICH.draw(tmp_path / f"first{suffix}")
    with rc_context({"text.usetex": True, "font.size": 30, "text.color": "w", "savefig.bbox": "tight"}):
        SANDWICH.draw(str(tmp_path / f"second{suffix.upper()}"))
    assert (tmp_path / f"first{suffix}").read_bytes() == (tmp_path / f"second{suffix.upper()}").read_bytes()


def test_png_has_ink_along_every_wire_and_none_at_its_edges(tmp_path):
    grey = image.imread(drawn(SANDWICH, tmp_path / "a.png"))[::-1, :, :3].mean(axis=2)
    axes = diagram.figure(SANDWICH).axes[0]
    corner, scale = np.array([axes.get_xlim()[0], axes.get_ylim()[0]]), 300 / 72
    for wire in diagram.scene(SANDWICH).wires:
        x, y = ((np.add(wire.start, wire.end) / 2 - corner) * scale).astype(int)
        assert grey[y, x] < 0.2
    assert min(grey[[0, -1]].min(), grey[:, [0, -1]].min()) == 1


def test_svg_keeps_names_as_text():
    root = ElementTree.fromstring(chain(AWKWARD)._repr_svg_())
    assert {node.text for node in root.iterfind(".//{*}text")} == set(AWKWARD)


@needs("pdftotext")
def test_pdf_keeps_names_as_text(tmp_path):
    text = run("pdftotext", "-raw", drawn(chain(AWKWARD), tmp_path / "a.pdf"), "-", folder=tmp_path)
    assert [name for name in AWKWARD if name not in text] == []


@needs("dot")
def test_graphviz_reads_names_and_edges(tmp_path):
    view = diagram.EstimatorView(AWKWARD[:1], chain(AWKWARD[:3]), "R&amp;D")
    root = ElementTree.fromstring(run("dot", "-Tsvg", drawn(chain(AWKWARD), tmp_path / "a.dot", view), folder=tmp_path))
    assert {node.text for node in root.iterfind(".//{*}text")} >= {*AWKWARD, "R&amp;D"}
    edges = json.loads(run("dot", "-Tjson", drawn(SANDWICH, tmp_path / "b.dot"), folder=tmp_path))["edges"]
    assert sorted(edge["label"] for edge in edges) == ["", "", "m", "v", "w", "x", "y"]


def test_mermaid_spells_markup_as_entities(tmp_path):
    labels = re.findall(r'"([^"]*)"', drawn(chain(AWKWARD), tmp_path / "a.mmd").read_text("utf-8"))
    assert not re.search(r"[<>$&\\`*]|\b_", "".join(labels))
    assert {html.unescape(re.sub(r"#(\d+);", r"&#\1;", label)) for label in labels} == {*AWKWARD, "2"}


@needs("pdflatex", "pdftotext")
@pytest.mark.parametrize("source", ["plant.tex", "paper.tex"])
def test_tikz_compiles_alone_and_inside_a_paper(source, tmp_path):
    formulas = {
        "process": bi.ProcessModel.unknown(5, leads=1)("u"),
        "curve": bi.Polynomial.unknown(6)("process"),
        "limit": bi.Saturation(upper=1e-6)("curve"),
        "states": bi.StateSpace.unknown()("limit"),
        "tank": bi.ODE(lambda x, u: u - x[0])("states"),
    }
    graph = bi.SignalGraph({**SANDWICH.free("x", "m").blocks, **chain(AWKWARD).blocks, **formulas})
    drawn(graph, tmp_path / "plant.tex", diagram.EstimatorView(["u", "q"], None, "PEM"))
    body = r"\resizebox{\textwidth}{!}{\input{plant}} Afterword"
    paper = r"\documentclass{article}\usepackage{tikz,amsmath}\begin{document}" + body + r"\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    assert "(1 page" in run("pdflatex", "-interaction=nonstopmode", "-jobname=out", source, folder=tmp_path)
    text = run("pdftotext", "-raw", "out.pdf", "-", folder=tmp_path).replace(" ", "")
    assert all(name in text for name in ["motorspeed", "a_b", "$5&$6", '"hi"', "<b>x</b>", "9%#{~}\\N"])
    assert ("Afterword" in text) == (source == "paper.tex")


def test_bad_requests_are_refused_by_name(tmp_path):
    with pytest.raises(bi.BlockidError, match=r"plant\.jpg.*\.svg"):
        SANDWICH.draw(tmp_path / "plant.jpg")
    with pytest.raises(bi.BlockidError, match="nowhere"):
        SANDWICH.draw(tmp_path / "nowhere" / "plant.svg")
    with pytest.raises(bi.BlockidError, match="'qq'"):
        diagram.scene(SANDWICH, diagram.EstimatorView(["qq"], None, "PEM"))
    with pytest.raises(bi.BlockidError, match="1,001 blocks"):
        diagram.scene(chain([f"s{index}" for index in range(1001)]))
    assert not list(tmp_path.iterdir())

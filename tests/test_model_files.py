"""Saving and loading graphs."""

import errno
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from block_examples import FUNCTIONS, excitation, on_floats, together

import blockid as bi

VERSION_1 = Path(__file__).parent / "fixtures" / "every_block_v1.json"
PLANT = bi.plants.example_s()
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux resource limits")


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True, text=True).stdout


def model_file(path, blocks, **head):
    path.write_text(json.dumps({"format": "blockid", "version": 1, "kind": "graph", "blocks": blocks} | head))
    return path


def test_a_version_1_file_of_every_block_still_loads_and_runs():
    graph = bi.load(VERSION_1, FUNCTIONS)
    assert len(graph) == 50
    assert graph.blocks.items() <= together().blocks.items()
    expected = on_floats(graph["process"], excitation())[0][0]
    np.testing.assert_allclose(graph.simulate(excitation())["process"], expected, atol=1e-13)
    assert graph.free("nested").params["nested.first.k"] == bi.Free(min=0, max=5, name="k")


READ_ELSEWHERE = """
import pathlib, pickle, sys, blockid
folder = pathlib.Path(sys.argv[1])
for graph in blockid.load(folder / "model.json"), pickle.loads((folder / "model.pickle").read_bytes()):
    y = graph.with_params({"x.a[1]": 0.1}).simulate({"u": [1, 2, 3]}, seed=7)["y"]
    print(graph.params["x.a[1]"], y.tolist())
"""


def test_a_new_process_reads_the_same_model(tmp_path):
    model = PLANT.with_params({"x.a[1]": bi.Free(0.2, -1, 1, "pole")})
    model.save(tmp_path / "model.json")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    y = model.with_params({"x.a[1]": 0.1}).simulate({"u": [1, 2, 3]}, seed=7)["y"].tolist()
    assert python(READ_ELSEWHERE, tmp_path).splitlines() == [f"{model.params['x.a[1]']} {y}"] * 2


class Cube(bi.Block):
    k: bi.Param

    def output(self, state, u):
        return self.k * u**3


def scaling(factor):
    def scaled(u):
        return factor * u

    return bi.Function(scaled)


def test_own_classes_and_functions_are_supplied_on_loading(tmp_path):
    graph = bi.SignalGraph.series({"x": Cube(2), "y": bi.Function(np.sin)})
    graph.save(tmp_path / "own.json")
    assert bi.load(tmp_path / "own.json", [Cube, np.sin]) == graph
    with pytest.raises(bi.BlockidError, match=r"'y'.*custom=\[sin\]"):
        bi.load(tmp_path / "own.json", Cube)


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ({"y": bi.Function(lambda u: u)}, "'y'.*defined with def"),
        ({"x": scaling(1), "y": scaling(2)}, "'y'.*also called scaled"),
    ],
)
def test_what_cannot_be_stored_fails_at_saving_by_name(blocks, words, tmp_path):
    with pytest.raises(bi.BlockidError, match=words):
        bi.SignalGraph.series(blocks).save(tmp_path / "own.json")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    PLANT.save(tmp_path / "model.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(bi.BlockidError, match=r"Cannot write.*No space left"):
        PLANT.free("x").save(tmp_path / "model.json")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]
    assert bi.load(tmp_path / "model.json") == PLANT


def test_paths_that_cannot_be_used(tmp_path):
    for attempt in (
        lambda: PLANT.save(tmp_path),
        lambda: PLANT.save(tmp_path / "no" / "a.json"),
        lambda: bi.load(tmp_path / "a"),
    ):
        with pytest.raises(bi.BlockidError, match=r"Cannot (read|write)"):
            attempt()


@pytest.mark.parametrize(
    ("blocks", "head", "words"),
    [
        ({"u": {"type": "Input"}}, {"version": 2}, "format version 2"),
        ({"u": {"type": "Input"}}, {"format": "other"}, "not a blockid file"),
        ({"u": {"type": "Inptu"}}, {}, "Did you mean 'Input'"),
        (
            {"u": {"type": "Function", "function": {"type": "function", "name": "eval"}}},
            {},
            "'eval' is not built in",
        ),
        ({"u": {"type": "Constant", "value": "1"}}, {}, "'u'.*finite number"),
        ({"u": {}}, {}, "'u'.*type"),
    ],
)
def test_a_faulty_file_is_refused_by_name(blocks, head, words, tmp_path):
    with pytest.raises(bi.BlockidError, match=f"model.json.*{words}"):
        bi.load(model_file(tmp_path / "model.json", blocks, **head))


def nested(depth):
    inner = {"type": "Constant", "value": 1}
    for _ in range(depth):
        inner = {"type": "Subsystem", "blocks": {"type": "dict", "items": {"n": inner}}}
    return inner


ABSURD = {
    "delay": [{"type": "Delay", "samples": 10**12}],
    "delays": [{"type": "Delay", "samples": 10**6}] * 5000,
    "dead_time": [{"type": "ProcessModel", "gain": 1, "dead_time": 1e300}],
    "integrators": [{"type": "ProcessModel", "integrators": 10**9}],
    "order": [{"type": "TransferFunction", "b": [1], "a": [2] * 200_000}],
    "continuous_order": [{"type": "ContinuousTransferFunction", "b": [1], "a": [1] * 500}],
    "degree": [{"type": "Polynomial", "coefficients": [1] * 5000}],
    "substeps": [{"type": "StickingMass", "substeps": 10**9}],
    "blocks": [{"type": "Abs"}] * 11_000,
    "nesting": [nested(30) | {"inputs": []}],
    "deep_nesting": [nested(150) | {"inputs": []}],
}
UNDER_A_CAP = """
import pathlib, resource, sys, blockid
pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 100 * 2**20,) * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        blockid.load(path)
    except blockid.BlockidError as error:
        print(path.stem)
"""


@posix_only
def test_absurd_sizes_are_refused_within_a_memory_cap(tmp_path):
    for name, blocks in ABSURD.items():
        wired = {f"b{number}": {"inputs": ["u"]} | block for number, block in enumerate(blocks)}
        model_file(tmp_path / f"{name}.json", {"u": {"type": "Input"}} | wired)
    (tmp_path / "brackets.json").write_text("[" * 100_000)
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**30)
    assert sorted(python(UNDER_A_CAP, tmp_path).split()) == sorted([*ABSURD, "brackets", "huge"])


@pytest.mark.parametrize("path", [None, 3, b"model.json", "a\0.svg"])
@pytest.mark.parametrize("use", [PLANT.save, PLANT.draw, bi.load, bi.Record({"u": [1.0]}).save])
def test_what_is_not_a_path_is_refused(use, path):
    with pytest.raises(bi.BlockidError, match="not the name of a file"):
        use(path)


def test_a_name_too_long_for_the_system_is_refused(tmp_path):
    with pytest.raises(bi.BlockidError, match="Cannot write"):
        PLANT.save(tmp_path / ("x" * 5000))


@pytest.mark.parametrize("literal", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_numbers_that_are_not_finite_are_refused(tmp_path, literal):
    path = tmp_path / "model.json"
    bi.SignalGraph.series({"y": bi.Saturation(-1, 2.5)}).save(path)
    path.write_text(path.read_text().replace("2.5", literal))
    with pytest.raises(bi.BlockidError, match=f"{literal} is not a finite number"):
        bi.load(path)

"""Mistakes in settings, files and data, each met by an error that names it."""

import json

import numpy as np
import pytest
from fitting import FIRST_ORDER, first_order, fitted, normal

import blockid as bi

U = normal(200)
DATA = {"u": U, "y": first_order(U) + 0.1 * normal(200, 1)}


@pytest.mark.parametrize(
    ("blocks", "head", "words"),
    [
        ("{}", '"kind": "graph"', "no blocks"),
        ('{"u": {"type": "Input"}}', '"kind": "grahp"', "Did you mean 'graph'"),
        ('{"u": {"type": "Input"}, "u": {"type": "Input"}}', '"kind": "graph"', "'u' is given twice"),
        ('{"u": {"type": "sin"}}', '"kind": "graph"', "'sin' is not a block class"),
    ],
)
def test_a_model_file_edited_by_hand(blocks, head, words, tmp_path):
    (tmp_path / "model.json").write_text(f'{{"format": "blockid", "version": 1, {head}, "blocks": {blocks}}}')
    with pytest.raises(bi.BlockidError, match=words):
        bi.load(tmp_path / "model.json", {"sin": np.sin})


def test_a_saved_estimator_of_an_unknown_identifier(tmp_path):
    bi.RLS().attach(bi.plants.arx(1, 1), ["u", "y"]).save(tmp_path / "rls.json")
    document = json.loads((tmp_path / "rls.json").read_text())
    document["identifier"]["type"] = "Mine"
    (tmp_path / "rls.json").write_text(json.dumps(document))
    with pytest.raises(bi.BlockidError, match=r"no identifier 'Mine'.*custom="):
        bi.load(tmp_path / "rls.json")


def test_experiments_on_different_clocks():
    with pytest.raises(bi.BlockidError, match=r"sample times from 0\.1 to 0\.2"):
        fitted(FIRST_ORDER, [bi.Record(DATA, dt=0.1), bi.Record(DATA, dt=0.2)])


@pytest.mark.parametrize(
    ("sensor", "words"),
    [(bi.Quantizer([0], [0, bi.Free()]), "cannot be read while"), (bi.Quantizer([0, 1], [0, 1, 0]), "same level")],
)
def test_a_quantizer_whose_readings_name_no_cell(sensor, words):
    model = bi.SignalGraph.series({"x": bi.TransferFunction.unknown(1, 1), "y": sensor})
    with pytest.raises(bi.BlockidError, match=words):
        fitted(model, {"u": U, "y": U > 0})


class Forgetful(bi.Block):
    def state_size(self, dt):
        return 2

    def output(self, state, u):
        return state[0]

    def update(self, state, u):
        return [u]


def test_a_block_that_drops_a_state():
    with pytest.raises(bi.BlockidError, match=r"'y'.*list of 2 number"):
        bi.SignalGraph.series({"y": Forgetful()})


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: bi.Free(min=2, max=1), "must be below"),
        (lambda: bi.Free(3, min=0, max=1), "must lie between"),
        (lambda: bi.load("model.json", [1]), "custom is a list"),
        (lambda: bi.Record({"u": []}).save("empty.csv"), "empty"),
        (lambda: bi.Record({"u": [1]}).save("run.xlsx"), r"\.csv"),
        (lambda: bi.read(3), "path"),
        (lambda: bi.read("run.csv", separator=",", decimal=","), "both separator and decimal"),
        (lambda: bi.plot.signals({}), "0 signals"),
        (lambda: bi.plot.residuals(DATA), r"fit\.residuals"),
    ],
)
def test_a_wrong_argument(attempt, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bi.BlockidError, match=words):
        attempt()
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def fit():
    return fitted(FIRST_ORDER, DATA, effort=0)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda fit: fit.stderr["y.a[7]"], "no parameter"),
        (lambda fit: fit.compare()["z"], "was not scored"),
        (lambda fit: fit.compare({"u": U, "y": np.full(200, np.nan)}), "no readings"),
        (lambda fit: bi.plot.comparison(fit.compare(), experiment=1), "count from 0 to 0"),
        (lambda fit: bi.plot.comparison(fit.compare(), span=slice(300, None)), "none of the 200 samples"),
    ],
)
def test_a_wrong_question_to_a_fit(fit, attempt, words):
    with pytest.raises(bi.BlockidError, match=words):
        attempt(fit)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("when,y\n1/2/2024 10:00,1\n1/2/2024 10:01,2\n", {"time_format": "%Y-%m-%d"}, "does not follow time_format"),
        ("when,y\n10:00:01,1\n10:00:02,2\nsoon,3\n10:00:04,4\n", {}, "'soon' in data row 3"),
        ("time (furlong),y\n0,1\n1,2\n2,3\n", {}, "no known unit of time"),
        ("date,y\n45000.1,1\n45000.2,2\n45000.3,3\n", {}, "spreadsheet's date"),
        ("u,y\n1,2,3\n4,5,6\n", {}, "header"),
    ],
)
def test_a_table_that_could_be_misread(text, options, words, tmp_path):
    (tmp_path / "run.csv").write_text(text)
    with pytest.raises(bi.BlockidError, match=words):
        bi.read(tmp_path / "run.csv", **options)

import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import blockid as bi

U, M, X, Y = "_u $x$", '<b>m</b> & "é"', "x_1^2 \\alpha", "$y_$"


@pytest.fixture(scope="module")
def plant():
    blocks = {M: bi.Polynomial([0, 1, 0.5])(U), X: bi.TransferFunction([0, 1], [1, -0.7])(M)}
    return bi.SignalGraph({U: bi.Input(), **blocks, "v": bi.ARMANoise(std=0.3), Y: bi.Sum("++")(X, "v")}, dt=0.01)


@pytest.fixture(scope="module")
def data(plant):
    return plant.simulate({U: np.random.default_rng(0).standard_normal(400)}, seed=0)


@pytest.fixture(scope="module")
def fit(plant, data):
    return bi.PEM(effort=0).attach(plant.free(M, X), [U, Y]).fit(data)


def axes(count=1):
    return Figure().subplots(count)


def words(ax):
    """Every piece of text, as it reaches the page."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        np.ravel(ax)[0].figure.savefig(buffer, format="svg")
    return {node.text for node in ElementTree.fromstring(buffer.getvalue()).iterfind(".//{*}text")}


def test_signals_go_on_panels_or_together(data):
    panels = bi.plot.signals(data, [U, Y], ax=axes(2))
    assert np.array_equal(panels[1].lines[0].get_xydata(), np.column_stack([data.time, data[Y]]))
    assert {U, Y, "time (s)"} <= words(panels)
    assert {U, M} <= words(bi.plot.signals(data, [U, M], ax=axes()))


def test_a_long_signal_is_thinned_but_keeps_its_spike():
    values = np.zeros(1_000_000)
    values[123_457], values[7] = 5, -2
    drawn = bi.plot.signals({"y": values}, ax=axes()).lines[0].get_ydata()
    assert len(drawn) < 10_000 and (drawn.min(), drawn.max()) == (-2, 5)


def test_a_comparison_shows_both_signals_and_its_horizon(fit, data):
    scores = fit.compare(data, skip=20, horizon=3)
    ax = bi.plot.comparison(scores, span=slice(10, 60), ax=axes())
    measured, model = (line.get_ydata() for line in ax.lines)
    assert np.array_equal(measured, data[Y][10:60]) and np.array_equal(model, scores.simulated[Y][10:60])
    assert {Y, "not scored"} <= words(ax) and ax.get_title("left").startswith("3 steps ahead")


def test_the_misses_of_a_quantizer_are_marked():
    plant = bi.plants.oe([0, 1], [1, -0.5], std=0.3, sensor=bi.Quantizer([-1, 0.2]))
    data = plant.simulate({"u": np.random.default_rng(0).standard_normal(300)}, seed=0)
    scores = bi.PEM(effort=0).attach(plant.free("x"), ["u", "q"]).fit(data).compare()
    assert len(bi.plot.comparison(scores, ax=axes()).lines[2].get_xdata()) == round(300 * (1 - scores.hit_rate)) > 0


def test_residual_tests_have_a_panel_each(fit):
    tests = fit.residuals()
    panels = bi.plot.residuals(tests, ax=axes(2))
    assert np.array_equal(panels[1].collections[-1].get_offsets()[:, 1], tests.inputs[Y, U].values)
    assert f"residual of {Y} with {U}: passed" in words(panels)


def test_a_curve_and_a_bode_plot_show_the_estimate_and_the_truth(fit, plant):
    ax = bi.plot.curve(fit, M, truth=plant, ax=axes())
    (x, estimate), (_, truth) = (line.get_data() for line in ax.lines)
    assert np.allclose(truth, x + 0.5 * x**2) and np.array_equal(estimate, fit.curve(M).y)
    assert {U, M, "95% band"} <= words(ax)
    panels = bi.plot.bode(fit, X, truth=plant, ax=axes(2))
    hertz, gain = panels[0].lines[1].get_data()
    assert np.allclose(gain, 1 / np.abs(np.exp(2j * np.pi * hertz / 100) - 0.7))
    assert {f"gain of {X}", "frequency (Hz)"} <= words(panels)


def test_a_history_runs_on_its_own_clock_and_ends_at_the_final_error(fit, plant, data):
    online = bi.RecursivePEM(warmup=100).attach(plant.free(X), [U, Y]).fit(data)
    panels = bi.plot.history(online, plant, ax=axes(2))
    errors = [online.params[f"{X}.b[1]"] - 1, online.params[f"{X}.a[1]"] + 0.7]
    assert panels[1].lines[0].get_xydata()[-1] == pytest.approx([4, 100 * np.hypot(*errors) / np.hypot(1, 0.7)])
    assert {f"{X}.a[1]", "time (s)"} <= words(panels)
    assert bi.plot.history(fit, ax=axes()).get_xlabel() == "iteration"


def test_mistakes_are_named(fit, data):
    for call, message in (
        (lambda: bi.plot.bode(fit, X, ax=axes()), "2 panel"),
        (lambda: bi.plot.comparison(fit), r"fit\.compare"),
        (lambda: bi.plot.curve(fit, M, truth=fit.model), "has its values"),
        (lambda: bi.plot.history(fit, {"k": 1.0}), "no value for"),
        (lambda: bi.plot.signals(data, ["w"]), "no signal 'w'"),
        (lambda: fit.report("fit.pdf"), r"\.html"),
    ):
        with pytest.raises(bi.BlockidError, match=message):
            call()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links, self.images = set(), [], [], {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [value for name, value in attributes.items() if name.endswith(("src", "href"))]
        if tag == "img":
            self.images[attributes["alt"]] = base64.b64decode(attributes["src"].partition(",")[2])

    def handle_data(self, text):
        self.text.append(text)


def test_the_report_is_one_file_in_which_names_stay_text(fit, data, tmp_path):
    fit.report(tmp_path / "fit.html", [data, data[:200]], skip=10)
    page, name = Page(tmp_path / "fit.html"), f"{M}.coefficients[2]"
    assert not page.tags & {"b", "script", "link"} and "svg" in page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert {f"Fit of {Y}", name, f"{fit.params[name]:.6g}", "converged", "free run", "580"} <= set(page.text)
    assert {f"Curve of {M}", f"Bode plot of {X}", "Residual tests"} <= page.images.keys()
    assert all(ElementTree.fromstring(image).tag.endswith("svg") for image in page.images.values())


def test_a_failed_fit_with_no_data_still_has_a_report(tmp_path):
    blocks = {"c": bi.Constant(bi.Free()), "v": bi.ARMANoise(std=1.0), "y": bi.Sum("++")("c", "v")}
    model = bi.SignalGraph(blocks | {"q": bi.Quantizer.binary(1.0)("y")})
    bi.PEM().attach(model, ["q"]).fit({"q": np.ones(50)}).save(tmp_path / "fit.json")
    bi.load(tmp_path / "fit.json").report(tmp_path / "fit.html")
    assert re.search("not converged.*no finite estimate", "".join(Page(tmp_path / "fit.html").text), re.S)

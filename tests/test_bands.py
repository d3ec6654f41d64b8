import numpy as np
import pytest
import statsmodels.api as sm
from scipy import signal

import blockid as bi

HERTZ = np.array([0.05, 0.4, 1.3, 4.0])


def fitted(blocks, free, seed=0, samples=500, std=0.1, inputs=("u",)):
    """The blocks, the last of which is "x", with noise added, at 10 Hz."""
    ending = {"v": bi.ARMANoise(std=std), "y": bi.Sum("++")("x", "v")}
    plant = bi.SignalGraph(dict.fromkeys(inputs, bi.Input()) | blocks | ending, dt=0.1)
    random = np.random.default_rng(seed)
    data = plant.simulate({name: random.standard_normal(samples) for name in inputs}, seed=seed)
    return bi.PEM(effort=0, initial="rest").attach(plant.free(*free, keep=True), [*inputs, "y"]).fit(data), data


def delta_method(fit, function):
    """The standard deviation of function(params), by central differences."""
    names = [name for name in fit.estimated if name in fit.params]
    rows = [fit.estimated.index(name) for name in names]
    moved = lambda name, step: function({**fit.params, name: fit.params[name] + step})  # noqa: E731
    slopes = np.array([(moved(name, 1e-6) - moved(name, -1e-6)) / 2e-6 for name in names])
    return np.sqrt(np.einsum("if,ij,jf->f", slopes, fit.covariance[np.ix_(rows, rows)], slopes))


def check_response(fit, name, exact, **options):
    found = fit.frequency_response(name, HERTZ, **options)
    assert np.allclose(found.response, exact(fit.params), rtol=1e-9)
    assert np.allclose(found.magnitude.std, delta_method(fit, lambda p: np.abs(exact(p))), rtol=1e-4)
    turned = delta_method(fit, lambda p: np.degrees(np.angle(exact(p) / found.response)))
    assert np.allclose(found.phase.std, turned, rtol=1e-4)


def test_a_polynomial_has_the_band_intervals_and_criteria_of_linear_regression():
    fit, data = fitted({"x": bi.Polynomial([1, 2, -0.5])("u")}, ["x", "v"], samples=5000)
    ols = sm.OLS(data["y"], np.vander(data["u"], 3, increasing=True)).fit()
    band = fit.curve("x", [-3, 0, 1.5], level=0.9)
    expected = ols.get_prediction(np.vander(band.x, 3, increasing=True))
    assert np.allclose(band.y, expected.predicted_mean) and np.allclose(band.std, expected.se_mean, rtol=0.01)
    assert np.allclose(np.column_stack([band.lower, band.upper]), expected.conf_int(alpha=0.1), atol=1e-4)
    assert np.allclose([fit.intervals()[f"x.coefficients[{k}]"] for k in range(3)], ols.conf_int(), atol=1e-4)
    # statsmodels does not count the noise level among the unknowns.
    assert (fit.aic, fit.bic) == pytest.approx((ols.aic + 2, ols.bic + np.log(5000)), abs=0.01)
    assert fit.curve("x").x[[0, -1]].tolist() == [data["u"].min(), data["u"].max()]


def test_a_transfer_function_and_a_noise_model_match_freqz():
    fit, _ = fitted({"x": bi.TransferFunction([0, 0, 1, 0.4], [1, -1.2, 0.6])("u")}, ["x"])
    lists = lambda p: ([0, 0, p["x.b[2]"], p["x.b[3]"]], [1, p["x.a[1]"], p["x.a[2]"]])  # noqa: E731
    check_response(fit, "x", lambda p: signal.freqz(*lists(p), HERTZ, fs=10)[1])
    noise = bi.SignalGraph({"y": bi.ARMANoise([1, -0.7], std=2.0)}, dt=0.1)
    fit = bi.PEM(effort=0).attach(noise.free("y"), ["y"]).fit(noise.simulate(samples=500, seed=0))
    check_response(fit, "y", lambda p: signal.freqz(p["y.std"], [1, p["y.ar[1]"]], HERTZ, fs=10)[1])


def test_a_process_with_dead_time_matches_its_formula():
    fit, _ = fitted({"x": bi.ProcessModel(2.0, [0.5], 0.23)("u")}, ["x"])
    s = 2j * np.pi * HERTZ
    check_response(fit, "x", lambda p: p["x.gain"] * np.exp(-s * p["x.dead_time"]) / (1 + s * p["x.time_constants[0]"]))


def test_a_state_space_block_has_a_response_from_each_input():
    block = bi.StateSpace([[0.7, 0], [1, 0.4]], [[1, 0], [0, 2]], [[0, 1]])
    fit, _ = fitted({"x": block("u", "r")}, ["x.B", "x.A[0][0]"], inputs=("u", "r"))
    z = np.exp(2j * np.pi * HERTZ / 10)
    check_response(fit, "x", lambda p: p["x.B[0][0]"] / (z - p["x.A[0][0]"]) / (z - 0.4), input="u")
    with pytest.raises(bi.BlockidError, match="input="):
        fit.frequency_response("x")


def test_the_phase_of_a_long_delay_loses_no_turn():
    fit, _ = fitted({"x": bi.TransferFunction([0] * 120 + [1])("u")}, ["x"])
    phase = fit.frequency_response("x").phase
    assert phase.x[-1] == pytest.approx(5) and np.allclose(phase.y, -360 * 12 * phase.x)


def test_bands_cover_the_truth_as_often_as_they_say():
    blocks = {"m": bi.Polynomial([0, 1, 0.4, -0.1])("u"), "x": bi.TransferFunction([0, 1, 0.5], [1, -0.9, 0.4])("m")}
    at, response, hits = np.array([-2, -0.5, 1, 2]), signal.freqz([0, 1, 0.5], [1, -0.9, 0.4], HERTZ, fs=10)[1], []
    truths = at + 0.4 * at**2 - 0.1 * at**3, np.abs(response), np.degrees(np.unwrap(np.angle(response)))
    for seed in range(80):
        fit, _ = fitted(blocks, ["m", "x", "v"], seed, 300, 0.3)
        found = fit.frequency_response("x", HERTZ, level=0.9)
        bands = fit.curve("m", at, level=0.9), found.magnitude, found.phase
        hits.append([(band.lower < x) & (x < band.upper) for band, x in zip(bands, truths, strict=True)])
    assert np.allclose(np.mean(hits, axis=(0, 2)), 0.9, atol=0.05)


def test_a_known_block_has_no_band_and_an_unidentifiable_one_says_so():
    blocks = {"g": bi.Gain(2.0)("u"), "x": bi.Saturation(-1, 100)("g")}
    fit, _ = fitted(blocks, ["x"])
    assert not fit.curve("g").std.any()
    assert np.isnan(fit.curve("x", [-5, 0, 500]).std).tolist() == [False, False, True]


def test_mistakes_are_named(tmp_path):
    fit, _ = fitted({"m": bi.Polynomial([0, 1, 0.4])("u"), "x": bi.TransferFunction([0, 1], [1, -0.5])("m")}, ["m"])
    fit.save(tmp_path / "fit.json")
    loaded = bi.load(tmp_path / "fit.json")
    assert np.array_equal(loaded.curve("m", [1, 2]).upper, fit.curve("m", [1, 2]).upper)
    for call, message in (
        (lambda: fit.curve("x"), r"Try frequency_response\('x'\)"),
        (lambda: fit.frequency_response("m"), r"Try curve\('m'\)"),
        (lambda: fit.curve("mm"), "Did you mean 'm'"),
        (lambda: fit.intervals(95), "between 0 and 1"),
        (lambda: loaded.curve("m"), "at="),
    ):
        with pytest.raises(bi.BlockidError, match=message):
            call()

"""Scores and residual tests, against plain loops, scipy and closed forms."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import blockid as bi

TF = bi.TransferFunction


def noise(seed, samples=2000):
    return np.random.default_rng(seed).standard_normal(samples)


def fitted(plant, free, taps, inputs):
    data = plant.simulate(inputs, seed=0)
    return bi.PEM(effort=0).attach(plant.free(*free, keep=True), taps).fit(data)


def with_noise(block, source, **more):
    return bi.SignalGraph({"u": bi.Input(), "x": block("u"), "v": source, "y": bi.Sum("++")("x", "v")} | more)


def response(block, u):
    return lfilter(block.b, block.a, u)


def rms(values):
    return np.sqrt(np.mean(values**2))


COLOURED = with_noise(TF([0, 0.5], [1, -0.8]), bi.ARMANoise(ar=[1, -0.9], std=0.1))


@pytest.fixture(scope="module")
def coloured():
    return fitted(COLOURED, ["x", "v"], ["u", "y"], {"u": noise(0)})


@pytest.fixture(scope="module")
def fresh():
    return COLOURED.simulate({"u": noise(1, 9000)}, seed=1)


def test_free_run_is_the_default_and_starts_at_rest(coloured, fresh):
    scores, expected = coloured.compare(fresh), response(coloured.graph["x"], fresh["u"])
    np.testing.assert_allclose(scores.simulated["y"], expected, atol=1e-12)
    assert scores.rmse == scores["y"].rmse == pytest.approx(rms(fresh["y"] - expected))
    assert scores.fit_percent == pytest.approx(100 * (1 - scores.rmse / fresh["y"].std()))
    assert scores.to_frame().loc["y", "horizon"] == "free run"


@pytest.mark.parametrize("horizon", [1, 2, 7, 5000, 10**9])
def test_prediction_some_steps_ahead_matches_the_closed_form(coloured, fresh, horizon):
    x, pole = response(coloured.graph["x"], fresh["u"]), -coloured.params["v.ar[1]"]
    expected = x.copy()
    expected[horizon:] += pole**horizon * (fresh["y"] - x)[:-horizon]
    np.testing.assert_allclose(coloured.compare(fresh, horizon=horizon).simulated["y"], expected, atol=1e-10)


def test_a_model_that_repeats_the_last_output_cannot_pass_for_a_simulator():
    data = with_noise(TF([0, 0.01], [1, -0.99]), bi.ARMANoise(std=1e-3)).simulate({"u": noise(2)}, seed=0)
    model = with_noise(TF([1e-9], [1]), bi.ARMANoise(ar=[1, -1]))
    fit = bi.PEM().attach(model.replace({"x": bi.Gain(bi.Free(min=0, max=1e-9))}), ["u", "y"]).fit(data)
    free, ahead = fit.compare(data), fit.compare(data, horizon=1)
    assert free.fit_percent < 5 < 75 < ahead.fit_percent
    assert "free run" in repr(free)
    assert "1 step ahead" in repr(ahead)


def test_scored_samples_never_inform_the_initial_state(coloured, fresh):
    spoiled = {"u": fresh["u"][500:700], "y": fresh["y"][500:700] + 100 * (np.arange(200) >= 10)}
    honest = coloured.compare(fresh[500:700], skip=10).simulated["y"]
    np.testing.assert_array_equal(coloured.compare(spoiled, skip=10).simulated["y"], honest)


@pytest.mark.parametrize("skip", [1, 2, 4, 8, 50])
def test_few_samples_against_many_states_do_no_harm(skip):
    plant = with_noise(TF([0, 1e-3, 2e-3], np.poly([0.9, 0.85, 0.8, 0.7, 0.6, 0.5])), bi.ARMANoise(std=0.05))
    fit = fitted(plant, ["x.b"], ["u", "y"], {"u": noise(0)})
    data = plant.simulate({"u": noise(3)}, seed=3)
    pieces = [data[start : start + 120] for start in range(200, 1800, 200)]
    from_rest = fit.compare(pieces).simulated
    unaided = rms(np.array([(run["y"] - x["y"])[skip:] for run, x in zip(from_rest, pieces, strict=True)]))
    assert fit.compare(pieces, skip=skip).rmse < (1.1 * unaided if skip < 50 else 0.06)


@pytest.mark.parametrize("skip", [1, 3, 100])
def test_an_integrator_far_from_rest_is_picked_up(skip):
    plant = with_noise(TF([0, 0.02], np.poly([1, 0.5])), bi.ARMANoise(std=0.01))
    fit = fitted(plant, ["x.b"], ["u", "y"], {"u": noise(0)})
    data = plant.simulate({"u": noise(4, 500)}, seed=4)
    assert fit.compare({"u": data["u"], "y": data["y"] + 1e4}, skip=skip).rmse < {1: 20, 3: 0.5, 100: 0.012}[skip]


def test_a_nonlinear_loop_is_simulated_from_the_well_that_it_is_in():
    plant = bi.SignalGraph(
        {
            "u": bi.Input(),
            "f": bi.Polynomial([0, 0.3, 0, -0.3])("y"),
            "e": bi.Sum("++")("u", "f"),
            "y": TF([0, 1], [1, -1])("e"),
        }
    )
    fit = fitted(plant, ["f"], ["u", "y"], {"u": 0.2 * noise(0)})
    for well in (-1, 1):
        data = plant.simulate({"u": 0.02 * noise(5, 300) + 0.5 * well * (np.arange(300) < 3)})[100:]
        assert fit.compare(data, skip=2).rmse < 1e-6


def test_an_unstable_plant_is_reported_and_its_loop_can_be_closed():
    plant = bi.SignalGraph(
        {
            "r": bi.Input(),
            "k": bi.Gain(0.6)("y"),
            "u": bi.Sum("+-")("r", "k"),
            "x": TF([0, 1], [1])("u"),
            "v": bi.ARMANoise(std=0.05),
            "s": bi.Sum("++")("x", "v"),
            "y": TF([1], [1, -1.1])("s"),
        }
    )
    fit = fitted(plant, ["x", "y.a", "v"], ["r", "u", "y"], {"r": noise(0, 400)})
    data = plant.simulate({"r": noise(6, 400)}, seed=6)
    opened = fit.compare(data, skip=5)
    assert opened.diverged
    assert opened.rmse == np.inf
    assert "taps=['u', 'y']" in repr(opened)
    closed = fit.compare(data, taps=["u", "y"])
    assert closed["y"].rmse == pytest.approx(rms(fit.graph.simulate(data, noise=False)["y"] - data["y"]))
    assert fit.compare(data, skip=5, horizon=1).rmse == pytest.approx(0.05, rel=0.15)
    with pytest.raises(bi.BlockidError, match="Pick one"):
        _ = closed.rmse


@pytest.mark.parametrize("horizon", [None, 1, 3])
def test_quantized_taps_get_a_hit_rate_and_a_log_loss(horizon):
    plant = with_noise(TF([0, 0.5], [1, -0.8]), bi.ARMANoise(std=0.3), q=bi.Quantizer([-0.5, 0.4])("y"))
    fit = fitted(plant, ["x", "v"], ["u", "q"], {"u": noise(0)})
    data = plant.simulate({"u": noise(7)}, seed=7)
    x, cells = response(fit.graph["x"], data["u"]), data["q"].astype(int)
    below = norm.cdf([[-np.inf], [-0.5], [0.4], [np.inf]], x, fit.params["v.std"])
    scores = fit.compare(data, horizon=horizon)
    assert scores.log_loss == pytest.approx(-np.log(np.diff(below, axis=0)[cells, range(2000)]).mean())
    assert scores.hit_rate == np.mean(np.searchsorted([-0.5, 0.4], x) == cells)
    for given in (data[300:], {"u": data["u"][300:], "y": data["y"][300:]}):
        unquantized = fit.compare(given, skip=60, horizon=horizon, taps=["y"])
        assert unquantized.rmse == pytest.approx(rms((data["y"] - x)[360:]), rel=1e-4)


def test_coloured_noise_widens_the_odds_of_a_free_run():
    plant = COLOURED.replace({"q": bi.Quantizer([0.2])("y")})
    fit = fitted(plant, ["x"], ["u", "q"], {"u": noise(0)})
    data = plant.simulate({"u": noise(8, 20_000)}, seed=8)
    z = (response(fit.graph["x"], data["u"]) - 0.2) / (0.1 / np.sqrt(1 - 0.81))
    assert fit.compare(data).log_loss == pytest.approx(-norm.logcdf(z * (2 * data["q"] - 1)).mean(), rel=0.01)
    assert fit.compare(data, horizon=1).log_loss < fit.compare(data).log_loss


def test_gaps_and_several_experiments_are_pooled(coloured, fresh):
    y = np.where(np.arange(9000) % 10 == 3, np.nan, fresh["y"])
    parts = [{"u": fresh["u"][a:b], "y": y[a:b]} for a, b in ((0, 1000), (3000, 3500))]
    scores = coloured.compare(parts, skip=50, horizon=1)
    assert scores["y"].samples == (950 + 450) * 0.9
    assert scores.rmse == pytest.approx(0.1 * np.sqrt(1 + 0.81 / 9), rel=0.06)
    assert [run.samples for run in scores.simulated] == [1000, 500]


def test_a_loaded_fit_scores_the_same(coloured, fresh, tmp_path):
    coloured.save(tmp_path / "fit.json")
    loaded = bi.load(tmp_path / "fit.json")
    assert loaded.compare(fresh[70:], skip=5)["y"] == coloured.compare(fresh[70:], skip=5)["y"]
    with pytest.raises(bi.BlockidError, match="does not hold its data"):
        loaded.compare()


def test_the_fitted_data_starts_from_the_fitted_state():
    plant = bi.SignalGraph.series({"y": TF([0, 0.5], [1, -0.8])})
    data = plant.simulate({"u": noise(0) + 3})[100:]
    fit = bi.PEM().attach(plant.free("y"), {"u": "in", "y": "out"}).fit({"in": data["u"], "out": data["y"]})
    assert fit.compare().rmse < 1e-9
    assert fit.residuals().white


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": 9000}, "nothing to score"),
        ({"skip": 0.5}, "whole number"),
        ({"horizon": 0}, "whole number"),
        ({"taps": ["yy"]}, "Did you mean 'y'"),
        ({"taps": ["u"]}, "without inputs"),
        ({"taps": {"x": "absent"}}, "no column 'absent'"),
    ],
)
def test_mistakes_are_named(coloured, fresh, options, message):
    with pytest.raises(bi.BlockidError, match=message):
        coloured.compare(fresh, **options)


def test_residuals_are_the_innovations(coloured, fresh):
    tests, error = coloured.residuals(), COLOURED.simulate({"u": noise(0)}, seed=0)
    e = lfilter(coloured.graph["v"].ar, 1, error["y"] - response(coloured.graph["x"], error["u"]))
    np.testing.assert_allclose(tests.signals["y"] * coloured.params["v.std"], e, atol=1e-12)
    expected = [e[lag:] @ e[:-lag] / (e @ e) for lag in range(1, 21)]
    np.testing.assert_allclose(tests.whiteness["y"].values, expected, atol=1e-12)
    assert tests.white
    assert tests.independent


def test_residual_tests_tell_a_wrong_noise_model_from_a_wrong_plant(coloured, fresh):
    white = COLOURED.replace({"v": bi.ARMANoise(std=0.1)})
    wrong_noise = coloured.residuals(white.simulate(fresh[:2000], seed=2))
    assert (wrong_noise.white, wrong_noise.independent) == (False, True)
    wrong_plant = coloured.residuals(COLOURED.with_params({"x.b[1]": 0.55}).simulate(fresh, seed=2))
    assert not wrong_plant.independent
    assert "FAILED" in repr(wrong_plant)


def test_a_right_model_fails_about_as_often_as_the_level_says():
    fit = fitted(COLOURED, ["v.std"], ["u", "y"], {"u": noise(0)})
    runs = (COLOURED.simulate({"u": noise(seed, 500)}, seed=seed) for seed in range(100))
    tests = [fit.residuals(run, level=0.8) for run in runs]
    assert 0.75 <= np.mean([x.white for x in tests]) <= 0.95
    assert 0.72 <= np.mean([x.independent for x in tests]) <= 0.92

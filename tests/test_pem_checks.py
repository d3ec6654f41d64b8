"""Records on which a fit can converge and still be wrong. It must be right, or say that it is not."""

import numpy as np
import pytest
from fitting import FIRST_ORDER, assert_near_truth, first_order, fitted, normal
from scipy.signal import lfilter

import blockid as bi
from blockid import Free, SignalGraph
from blockid import TransferFunction as TF

LAG_AND_DEAD_TIME = SignalGraph.series(
    {"x": bi.ProcessModel.unknown(), "c": bi.Constant(Free()), "y": bi.Sum("++")("x", "c")}, dt=1
)


def step_test(before, level=0.0):
    """A unit step into two lags of gain 2, which a first-order model does not quite match."""
    u = np.r_[np.zeros(before), np.ones(300)]
    x = SignalGraph.series({"x": bi.ProcessModel(2, [30, 12], 5)}, dt=1).simulate({"u": u})["x"]
    return {"u": u + level, "y": 5 + x + 0.01 * normal(len(u))}


@pytest.mark.parametrize(("before", "level"), [(2, 0), (10, 0), (50, 40)])
def test_a_step_test_gives_the_gain_that_the_plot_shows(before, level):
    data = step_test(before, level)
    fit = fitted(LAG_AND_DEAD_TIME, data)
    assert fit.converged, fit
    assert fit.params["x.gain"] == pytest.approx(2, rel=0.03)
    assert (fit.signals["y"] - data["y"]).std() < 0.04
    replayed = fit.graph.simulate(data, taps=["x", "c"], initial={"x": fit.initial.get("x", [])[:1]})
    assert replayed["x"][0] + replayed["c"][0] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize(("poles", "delay"), [(1, 1), (1, 12), (2, 3)])
def test_the_signals_of_a_steady_start_are_those_of_a_long_wait(poles, delay):
    data = step_test(10, level=40)
    fit = fitted(bi.plants.oe(1, poles, delay=delay), [data, step_test(20, level=40)])
    assert "steady state" in "".join(fit.notes)
    waited = lfilter(fit.graph["x"].b, fit.graph["x"].a, np.r_[np.full(5000, 40), data["u"]])[5000:]
    assert fit.signals[0]["x"] == pytest.approx(waited, abs=1e-3)
    assert fit.graph.simulate(data, initial=fit.initial[0])["x"] == pytest.approx(waited, abs=1e-3)


@pytest.mark.parametrize("sensor", [bi.Quantizer.uniform(0.05), bi.Saturation(0, 6.95), bi.Quantizer(np.r_[4:8:0.05])])
def test_a_step_test_through_an_adc_or_a_limit(sensor):
    data = step_test(20, level=1)
    data["y"] = SignalGraph.series({"y": sensor}).simulate({"u": (analog := data["y"])})["y"]
    blocks = {"x": bi.ProcessModel.unknown(), "c": bi.Constant(Free()), "s": bi.Sum("++")("x", "c"), "y": sensor}
    fit = fitted(SignalGraph.series(blocks, dt=1), data)
    assert fit.converged, fit
    assert fit.params["x.gain"] == pytest.approx(2, rel=0.05)
    assert np.abs(fit.signals["s"] - analog).max() < 0.15


@pytest.mark.parametrize(("lags", "dead_time", "before"), [([30, 12], 5, 20), ([43, 3], 22.3, 3)])
def test_a_noise_free_step_test_is_not_fitted_on_its_tail_alone(lags, dead_time, before):
    u = np.r_[np.zeros(before), np.ones(300)]
    x = SignalGraph.series({"x": bi.ProcessModel(2, lags, dead_time)}, dt=1).simulate({"u": u})["x"]
    fit = fitted(LAG_AND_DEAD_TIME, {"u": u + 3, "y": 5 + x})
    assert fit.samples == len(u)
    assert fit.params["x.gain"] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("seed", [9, 17])
def test_the_first_level_of_an_input_is_not_taken_for_the_step(seed):
    u = np.r_[np.zeros(20), np.ones(280)]
    x = SignalGraph.series({"x": bi.ProcessModel(2, [30], 7.3)}, dt=1).simulate({"u": u})["x"]
    fit = fitted(LAG_AND_DEAD_TIME, {"u": u + 10, "y": 5 + x + 0.03 * normal(300, seed)})
    assert fit.params["x.gain"] == pytest.approx(2, rel=0.02)


def test_a_search_on_a_step_test_gives_that_gain_too():
    best = bi.search(step_test(20), "u", "y", max_order=3, jobs=1).best
    y = best.graph.simulate({"u": np.repeat([0.0, 1.0], 2000)}, noise=False)["y"]
    assert y[[1999, -1]] == pytest.approx([5, 7], abs=0.05)


def test_a_step_into_a_plant_that_is_still_moving_keeps_its_initial_state():
    u = np.r_[np.zeros(10), np.ones(200)]
    fit = fitted(FIRST_ORDER, {"u": u, "y": first_order(u, 0.98, start=3) + 0.01 * normal(210)})
    assert_near_truth(fit, SignalGraph.series({"y": TF([0, 0.5], [1, -0.98])}))


def test_a_slight_slope_before_the_step_is_no_steady_start():
    u = np.r_[np.zeros(20), np.ones(150)]
    y = 5 + lfilter([0, 0.04], [1, -0.98], u) + 0.3 * 0.98 ** np.arange(170) + 0.02 * normal(170)
    fit = fitted(bi.plants.oe(1, 1), {"u": u, "y": y})
    assert abs(fit.params["x.b[1]"] - 0.04) < 3 * fit.stderr["x.b[1]"]


def test_the_ramp_of_an_integrator_is_explained():
    u = np.r_[np.zeros(2), np.ones(250)]
    y = 3 + lfilter([0, 0.1], [1, -1], u) + lfilter([0.05], [1, -0.9], normal(252, 1))
    fit = fitted(SignalGraph.series({"y": TF([0, Free()], [1, -1])}), {"u": u, "y": y})
    assert fit.converged, fit
    assert fit.params["y.b[1]"] == pytest.approx(0.1, rel=0.02)


def test_error_bars_of_a_step_test_under_slow_noise():
    u, model = np.r_[np.zeros(50), np.ones(250)], SignalGraph.series({"y": TF.unknown(1, 1)})
    noises = lfilter([0.1], [1, -0.9], normal((40, 500)))[:, 200:]
    fits = [fitted(model, {"u": u, "y": first_order(u, 0.95) + noise}, initial="rest") for noise in noises]
    assert np.mean([abs(fit.params["y.a[1]"] + 0.95) < 1.96 * fit.stderr["y.a[1]"] for fit in fits]) >= 0.85


@pytest.mark.parametrize("seed", [0, 2, 7])
def test_too_high_an_order_still_gives_a_stable_model(seed):
    u = normal(2000)[:300]
    fit = fitted(
        SignalGraph.series({"y": TF.unknown(3, 3)}), {"u": u, "y": first_order(u) + 0.1 * normal(300, seed + 1)}
    )
    assert np.abs(np.roots(fit.graph["y"].a)).max() < 1.001


def test_a_plant_that_really_grows_stays_unstable_and_is_named():
    u = normal(200)
    fit = fitted(FIRST_ORDER, {"u": u, "y": first_order(u, 1.02) + 0.1 * normal(200, 1)})
    assert fit.params["y.a[1]"] == pytest.approx(-1.02, abs=1e-3)
    assert "'y' is unstable" in "".join(fit.notes)


@pytest.mark.parametrize(("sample", "converges"), [(0, False), (700, True)])
def test_a_wild_reading_is_named(sample, converges):
    u = bi.plants.steps(2000, hold=50)
    y = first_order(u) + 0.05 * normal(2000) + 30
    y[sample] = 0
    fit = fitted(bi.plants.oe(1, 1), {"u": u, "y": y})
    assert fit.converged == converges
    assert f"'y' is 0 at sample {sample}" in "".join([*fit.faults, *fit.notes])


def test_a_wild_reading_in_a_step_test_is_named_by_its_own_sample():
    data = step_test(10)
    data["y"][200] = 15
    fit = fitted(LAG_AND_DEAD_TIME, data)
    assert "'y' is 15 at sample 200" in "".join([*fit.faults, *fit.notes])
    assert "c.value would be" not in "".join(fit.faults)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_response_to_an_impulse_is_no_outlier(noise):
    u = (np.arange(300) % 100 == 20) * 1.0
    data = {"u": u * (1 + 0.01 * normal(300, 1)), "y": np.roll(u, 1) + noise * normal(300)}
    fit = fitted(SignalGraph.series({"y": TF.unknown(1, 0)}), data)
    assert fit.converged and "Outliers" not in "".join(fit.notes)


def test_limits_that_are_the_only_unknowns_are_estimated():
    u = normal(600)
    fit = fitted(SignalGraph.series({"y": bi.Saturation(Free(), Free())}), {"u": u, "y": np.clip(u, -0.5, 1)})
    assert [fit.params["y.lower"], fit.params["y.upper"]] == pytest.approx([-0.5, 1])


def test_a_sensor_that_saturates_on_one_side_leaves_its_other_limit_in_doubt():
    u = normal(600)
    model = SignalGraph.series({"x": TF.unknown(1, 1), "y": bi.Saturation(Free(), Free())})
    notes = "".join(fitted(model, {"u": u, "y": np.clip(first_order(u) + 0.1 * normal(600, 1), 0, 10)}).notes)
    assert "pile up at y.upper" in notes and "pile up at y.lower" not in notes


def test_a_drift_is_not_taken_for_the_plant():
    u = normal(2000)
    fit = fitted(bi.plants.oe(1, 1), {"u": u, "y": first_order(u) + 0.05 * normal(2000, 1) + np.linspace(0, 5, 2000)})
    assert "straight line" in "".join(fit.faults)


def test_one_sine_cannot_determine_four_coefficients():
    u = np.sin(0.3 * np.arange(2000))
    y = lfilter([0, 1, 0.5], [1, -1.2, 0.5], u) + 0.05 * normal(2000, 1)
    model = SignalGraph.series({"y": TF.unknown(2, 2)})
    steady = fitted(model, {"u": u[500:], "y": y[500:]})
    assert "Poor excitation" in "".join(steady.faults)
    assert np.isnan(list(steady.stderr.values())).all()
    assert_near_truth(fitted(model, {"u": u, "y": y}), SignalGraph.series({"y": TF([0, 1, 0.5], [1, -1.2, 0.5])}))


def test_limits_that_the_input_never_reaches_have_no_error_bars():
    u = normal(2000)
    model = SignalGraph.series({"s": bi.Saturation(Free(), Free()), "y": TF.unknown(1, 1)})
    fit = fitted(model, {"u": u, "y": first_order(u) + 0.05 * normal(2000, 1)})
    assert np.isnan([fit.stderr["s.lower"], fit.stderr["s.upper"]]).all()


def test_a_loop_at_an_operating_point_with_an_unknown_dead_time():
    blocks = {"r": bi.Input(), "e": bi.Sum("+-")("r", "y"), "u": bi.PID(0.25, 0.0125)("e")}
    plant = SignalGraph(blocks | {"y": bi.ProcessModel(2, [20], 17.5)("u")}, dt=1)
    run = plant.simulate({"r": bi.plants.steps(1500, hold=250, levels=(40, 60))})[450:]
    fit = fitted(plant.free("y"), {"r": run["r"], "y": run["y"] + 0.1 * normal(run.samples)}, ["r", "y"])
    assert_near_truth(fit, plant)

"""Plants on which a plain prediction-error search ends in the wrong place."""

import numpy as np
import pytest
from fitting import FIRST_ORDER, assert_near_truth, first_order, fitted, normal

import blockid as bi
from blockid import SignalGraph
from blockid import TransferFunction as TF


def with_noise(blocks, **noise):
    return SignalGraph.series(blocks | {"v": bi.ARMANoise(**noise), "y": bi.Sum("++")(list(blocks)[-1], "v")})


@pytest.mark.parametrize("taps", [["u", "y"], ["r", "y"]])
@pytest.mark.parametrize(
    ("block", "gain"),
    [
        (TF([0, 1], [1, -1.1]), 0.6),
        (TF([0, 0.05], [1, -1.01]), 2),
        (bi.ContinuousTransferFunction([1], [1, -0.1]), 0.6),
    ],
)
def test_an_unstable_plant_whose_sensor_noise_is_fed_back(block, gain, taps, tmp_path):
    blocks = {"r": bi.Input(), "k": bi.Gain(gain)("y"), "u": bi.Sum("+-")("r", "k"), "x": block("u")}
    plant = SignalGraph(blocks | {"v": bi.ARMANoise(std=0.05), "y": bi.Sum("++")("x", "v")}, dt=1)
    data = plant.simulate({"r": normal(2000)}, seed=0)
    fit = fitted(plant.free("x", "v"), data, taps)
    assert_near_truth(fit, plant)
    fit.save(tmp_path / "fit.json")
    assert (bi.load(tmp_path / "fit.json").reconstruct(data)["x"] - data["x"]).std() < 0.05


@pytest.mark.parametrize("zero", [0.99, 1.0])
def test_a_noise_zero_stays_within_the_unit_circle(zero):
    plant = with_noise({"x": TF([0, 0.5], [1, -0.8])}, ma=[1, -zero], std=0.1)
    fit = fitted(plant.free("x", "v"), plant.simulate({"u": normal(3000)}, seed=1))
    assert_near_truth(fit, plant)
    assert fit.params["v.ma[1]"] >= -1


def test_a_known_noise_zero_outside_the_unit_circle_acts_as_its_mirror_image():
    outside, inside = (with_noise({"x": TF([0, 0.5], [1, -0.8])}, ma=ma, std=0.1) for ma in ([1, 2], [2, 1]))
    data = outside.simulate({"u": normal(3000)}, seed=1)
    first, second = (fitted(plant.free("x"), data) for plant in (outside, inside))
    assert_near_truth(first, outside)
    assert first.stderr == pytest.approx(second.stderr, rel=0.02)


def test_many_short_experiments_leave_the_noise_level_unbiased():
    plant = with_noise({"x": TF([0, 1, 0.3], [1, -1.2, 0.5])}, std=0.1)
    records = [plant.simulate({"u": normal(62, seed)}, seed=seed + 1000)[50:] for seed in range(150)]
    assert_near_truth(fitted(plant.free("x", "v"), records), plant, sigmas=3)


def test_slow_filters_round_a_curve_under_steps():
    first, second = (TF([0, *np.array([1, 0.6]) * sum(a) / 1.6], a) for a in ([1, -1.9, 0.91], np.poly([0.95, 0.85])))
    plant = with_noise({"x": first, "f": bi.Polynomial([0, 1, 0.5, -0.2]), "w": second}, std=0.01)
    data = plant.simulate({"u": bi.plants.steps(4000, hold=40, levels=(-2, 2))}, seed=0)
    fit = fitted(plant.free("x", "f", "w", "v"), data)
    assert fit.converged
    assert (fit.signals["w"] - data["w"]).std() < 0.002


def test_a_long_chain_with_many_initial_states_and_few_unknowns():
    lags = {f"lag {number}": TF([0.7], [1, -0.3]) for number in range(40)}
    plant = with_noise({"x": TF([0, 0.5], [1, -0.8]), **lags}, std=0.01)
    assert_near_truth(fitted(plant.free("x", "v"), plant.simulate({"u": normal(1500)}, seed=0)[300:]), plant)


def test_a_saturating_sensor_with_free_limits_takes_them_from_its_readings():
    u = normal(2000)
    y = np.clip(first_order(u) + 0.2 * normal(2000, 1), 0, 1)
    model = SignalGraph.series({"x": TF.unknown(nb=1, na=1), "y": bi.Saturation(bi.Free(), bi.Free())})
    fit = fitted(model, {"u": u, "y": y})
    assert (fit.params["y.lower"], fit.params["y.upper"]) == (0, 1)
    assert_near_truth(fit, SignalGraph.series({"x": TF([0, 0.5], [1, -0.8])}), sigmas=3)

    exact = fitted(model, {"u": u, "y": np.clip(first_order(u), 0, 1)})
    assert exact.converged, exact
    assert exact.params["x.a[1]"] == pytest.approx(-0.8, abs=1e-8)


def test_feedback_of_coloured_noise_that_the_model_lacks_is_a_fault():
    loop = {"r": bi.Input(), "u": bi.Sum("+-")("r", "y")}
    noisy = {"x": TF([0, 0.5], [1, -0.8])("u"), "v": bi.ARMANoise([1, -0.9], std=0.3), "y": bi.Sum("++")("x", "v")}
    plant = SignalGraph(loop | noisy)
    data, model = plant.simulate({"r": normal(3000)}, seed=0), SignalGraph(loop | {"y": TF.unknown(1, 1)("u")})
    assert "Feedback biases" in "".join(fitted(model, data, ["r", "u", "y"]).faults)
    assert fitted(model, data, ["r", "y"]).converged
    assert_near_truth(fitted(plant.free("x", "v"), data, ["r", "u", "y"]), plant)
    quiet = plant.with_params({"v.std": 0.01}).simulate({"r": normal(3000)}, seed=0)
    assert fitted(model, quiet, ["r", "u", "y"]).converged


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_an_encoder_whose_noise_is_far_below_a_step(noise):
    plant = SignalGraph.series({"x": TF([0, 0.5], [1, -0.8]), "y": bi.Quantizer.uniform(0.01)})
    u = normal(2000)
    fit = fitted(plant.free("x"), {"u": u, "y": np.round(first_order(u) + noise * normal(2000, 1), 2)})
    assert_near_truth(fit, plant)
    assert max(fit.stderr.values()) < 1e-4


def test_a_list_of_one_experiment_gives_lists_and_a_batch_estimator_explains_update():
    estimator, u = bi.PEM().attach(FIRST_ORDER, ["u", "y"]), normal(100)
    (signals,) = estimator.fit([{"u": u, "y": first_order(u)}]).signals
    np.testing.assert_allclose(signals["y"], first_order(u), atol=1e-8)
    assert not hasattr(estimator, "update")
    with pytest.raises(bi.BlockidError, match="RecursivePEM"):
        estimator.update({"u": 0, "y": 0})

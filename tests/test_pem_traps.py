"""Plants on which a plain prediction-error search ends in the wrong place."""

import numpy as np
import pytest
from fitting import assert_near_truth, fitted, normal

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

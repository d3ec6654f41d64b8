import numpy as np
import pytest
from papers import S_NAMES, S_TRUTH, error, picked, s_data, s_model
from scipy.optimize import least_squares
from scipy.signal import lfilter
from scipy.stats import norm

import blockid as bi
from blockid.identify.three_step import shortest_period

UQ = ["u", "q"]


def linear(thresholds, period, samples):
    plant = bi.plants.oe([0, 1, 0.5], [1, -0.6], std=0.5, sensor=bi.Quantizer(thresholds))
    u = np.resize(np.random.default_rng(0).standard_normal(period), samples)
    return plant, plant.simulate({"u": u}, seed=0)


def test_it_equals_the_three_steps_written_out():
    plant, data = linear([0.3], period=100, samples=4000)
    ones = data["q"][100:].reshape(39, 100).mean(axis=0)
    share = np.clip(ones, 0.5 / 39, 1 - 0.5 / 39)
    z = norm.ppf(share)

    def errors(p):
        excess = lfilter([0, *p[:2]], [1, p[2]], data["u"][:200])[100:] - (0.3 + 0.5 * z)
        counted = ~((ones == 1) & (excess > 0) | (ones == 0) & (excess < 0))
        return counted * excess * norm.pdf(z) / np.sqrt(share * (1 - share))

    fit = bi.ThreeStep().attach(plant.free("x"), UQ).fit(data)
    expected = least_squares(errors, [1, 0.5, -0.6]).x
    assert picked(fit.params, ["x.b[1]", "x.b[2]", "x.a[1]"]) == pytest.approx(expected, abs=3e-4)
    assert "every 100 samples" in str(fit)


def test_example_s():
    fit = bi.ThreeStep().attach(s_model(), UQ).fit(s_data(0, 20_000, period=500))
    assert fit.converged
    assert error(picked(fit.params, S_NAMES), S_TRUTH) < 6


def test_several_thresholds_an_unknown_noise_level_and_a_broken_last_period():
    plant, data = linear([-1, 0.3, 1.5], period=70, samples=20_011)
    fit = bi.ThreeStep().attach(plant.free("x", "v"), UQ).fit(data)
    assert dict(fit.params) == pytest.approx(dict(plant.params), abs=0.02)


@pytest.mark.parametrize(
    ("rows", "period"),
    [
        ([np.sin(2 * np.pi * np.arange(1000) / 12.5)], 25),
        ([1e9 + np.resize([0, 0, 0, 1, 0, 0, 0, 2], 100)], 8),
        ([np.resize([1, 2, 3], 100), 1e-9 * np.resize([1, 2, 2, 5], 100)], 12),
        ([np.ones(50)], 1),
        ([np.resize(np.arange(40), 100)], None),
        ([np.r_[np.resize([1, 2], 99), 7]], None),
        ([np.sin(np.arange(1000))], None),
    ],
)
def test_the_period_is_found(rows, period):
    assert shortest_period(np.array(rows, dtype=float)) == period


def test_an_input_that_does_not_repeat_is_refused_unless_the_period_is_given():
    plant, data = linear([0.3], period=100, samples=4000)
    noisy = {"u": data["u"] + 1e-3 * np.random.default_rng(1).standard_normal(4000), "q": data["q"]}
    with pytest.raises(bi.BlockidError, match=r"repeats at least 3 times.*RecursivePEM"):
        bi.ThreeStep().attach(plant.free("x"), UQ).fit(noisy)
    assert bi.ThreeStep(period=100).attach(plant.free("x"), UQ).fit(noisy).converged


def test_a_model_that_does_not_suit_is_refused_when_attached():
    bit = bi.Quantizer.binary(0.3)
    thermostat = bi.SignalGraph(
        {"u": bi.Input(), "e": bi.Sum("+-")("u", "q"), "x": bi.TransferFunction.unknown()("e"), "q": bit("x")}
    )
    for model, taps, reason in [
        (bi.plants.oe(), ["u", "y"], "'y' has no list of thresholds"),
        (bi.plants.box_jenkins(sensor=bit), UQ, "coloured"),
        (thermostat, UQ, "fed back"),
    ]:
        with pytest.raises(bi.BlockidError, match=f"{reason}.*PEM or RecursivePEM"):
            bi.ThreeStep().attach(model, taps)

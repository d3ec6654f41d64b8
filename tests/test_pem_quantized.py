"""PEM behind binary, coarse and saturating sensors."""

import numpy as np
import pytest
from scipy import stats
from test_pem import assert_near_truth, fitted, normal

import blockid as bi
from blockid import Free, Quantizer, SignalGraph
from blockid import TransferFunction as TF
from blockid.identify.likelihood import Observation, term


def behind(sensor, std=0.3):
    return SignalGraph.series(
        {
            "w": TF([0, 1, 0.5], [1, -0.6]),
            "v": bi.ARMANoise(std=std),
            "y": bi.Sum("++")("w", "v"),
            "q": sensor,
        }
    )


def level_model():
    blocks = {"level": bi.Constant(Free()), "v": bi.ARMANoise(std=1.0), "y": bi.Sum("++")("level", "v")}
    return SignalGraph(blocks | {"q": Quantizer.binary(1.0)("y")})


def test_a_constant_from_its_share_of_ones():
    fit = fitted(level_model(), {"q": np.arange(100) % 4 > 0}, ["q"])
    assert fit.params["level.value"] == pytest.approx(1.67449, abs=1e-5)
    assert fit.stderr["level.value"] == pytest.approx(np.sqrt(0.75 * 0.25 / 100) / stats.norm.pdf(0.67449), rel=1e-3)


def test_all_ones_have_no_finite_estimate():
    fit = fitted(level_model(), {"q": np.ones(100)}, ["q"])
    assert not fit.converged
    assert "no finite estimate" in str(fit)
    assert np.isnan(fit.stderr["level.value"])


@pytest.mark.parametrize(
    ("lower", "upper"),
    [(40, np.inf), (-np.inf, -40), (-np.inf, 3), (-0.5, 2), (-9, -8.5), (1, 1.0001), (-30, 0.1)],
)
def test_the_cell_likelihood_agrees_with_scipy_far_into_the_tails(lower, upper):
    result = term(Observation(0.0, 1.0, 0.0, 1.0, (lower, upper)))
    near, far = (-upper, -lower) if upper < 0 else (lower, upper)
    expected = stats.norm.logsf(near) + np.log1p(-np.exp(stats.norm.logsf(far) - stats.norm.logsf(near)))
    assert -result.cost == pytest.approx(expected, rel=1e-9)
    assert result.residual == pytest.approx(stats.truncnorm.mean(lower, upper), rel=1e-8)
    if lower == 40:
        assert -result.cost == pytest.approx(-804.608, abs=1e-3)


@pytest.mark.parametrize(
    ("sensor", "unknown"),
    [
        (Quantizer.binary(0.7), ["v"]),
        (Quantizer.binary(0.0), []),
        (Quantizer.binary(0.7, levels=(5, 0)), ["q.thresholds"]),
        (Quantizer([-1, 0.2, 1.5], levels=[-3, 0.1, 7, 20]), ["v", "q.thresholds[1]"]),
        (Quantizer(np.linspace(-8, 8, 4095)), ["v"]),
        (Quantizer.uniform(1.5, offset=0.2), ["v"]),
        (Quantizer.uniform(0.001, lower=-2, upper=2.0005), ["v"]),
        (bi.Saturation(-1, 1.5), ["v"]),
    ],
)
def test_each_kind_of_sensor_from_no_start(sensor, unknown):
    plant = behind(sensor)
    fit = fitted(plant.free("w", *unknown), plant.simulate({"u": normal(3000)}, seed=2), ["u", "q"])
    assert_near_truth(fit, plant)
    assert fit.stderr["w.a[1]"] < 0.02


def test_a_quantizer_with_no_noise_block_gets_noise_ahead_of_it():
    data = behind(Quantizer.binary(0.7)).simulate({"u": normal(4000)}, seed=0)
    fit = fitted(SignalGraph.series({"w": TF.unknown(2, 1), "q": Quantizer.binary(0.7)}), data, ["u", "q"])
    assert fit.noise_std["q"] == pytest.approx(0.3, rel=0.12)
    assert fit.params["w.b[1]"] == pytest.approx(1, rel=0.1)


def test_a_saturation_with_noise_after_it_is_part_of_the_plant():
    plant = SignalGraph.series({"w": TF([0, 1], [1, -0.6]), "y": bi.Saturation(-1, 1.5)})
    u = normal(2000)
    data = {"u": u, "y": plant.simulate({"u": u})["y"] + 0.05 * normal(2000, 1)}
    for names in (["w"], ["w", "y"]):
        assert_near_truth(fitted(plant.free(*names), data), plant)


def test_taps_of_mixed_kinds():
    plant = behind(Quantizer.binary(0.7)).replace({"z": TF([0, 1], [1, 0.5])("w")})
    data = dict(plant.simulate({"u": normal(2000)}, seed=0))
    data["z"] = data["z"] + 0.2 * normal(2000, 5)
    assert_near_truth(fitted(plant.free("w", "v", "z"), data, ["u", "q", "z"]), plant)


def test_a_reading_that_is_no_level_is_refused_with_its_index():
    readings = np.arange(100.0) % 2
    readings[41] = 0.5
    with pytest.raises(bi.BlockidError, match=r"'q' is 0.5 at sample 41.*levels \(0, 1\)"):
        fitted(level_model(), {"q": readings}, ["q"])


def test_threshold_zero_with_free_gain_and_noise_is_a_scale_ambiguity():
    plant = behind(Quantizer.binary(0.0))
    fit = fitted(plant.free("w", "v"), plant.simulate({"u": normal(3000)}, seed=0), ["u", "q"])
    assert "Scale ambiguity" in str(fit)
    assert_near_truth(fit, plant)


def test_noise_free_bits_are_separable():
    plant = behind(Quantizer.binary(0.7), std=0.0)
    fit = fitted(plant.free("w", "v"), plant.simulate({"u": normal(500)}), ["u", "q"])
    assert not fit.converged
    assert "separable" in str(fit)


def test_a_servo_shows_only_the_sum_of_its_two_dampings():
    plant = SignalGraph(
        {
            "u": bi.Input(),
            "drive": bi.Gain(10)("u"),
            "emf": bi.Gain(5)("speed"),
            "friction": bi.SmoothFriction(0, 1.5, 3, slopes=(20, 20, 20))("speed"),
            "torque": bi.Sum("+--")("drive", "emf", "friction"),
            "speed": TF([0, 0.01], [1, -1])("torque"),
        }
    )
    u = np.sin(np.pi * 0.01 * np.arange(2000))
    data = {"u": u, "speed": plant.simulate({"u": u})["speed"] + 0.05 * normal(2000)}
    fit = fitted(plant.free("drive", "emf", "friction.coulomb", "friction.viscous"), data, ["u", "speed"])
    assert "only the sum" in str(fit)
    assert np.isnan([fit.stderr["emf.k"], fit.stderr["friction.viscous"]]).all()
    assert fit.params["emf.k"] + fit.params["friction.viscous"] == pytest.approx(8, rel=0.03)
    assert fit.params["drive.k"] == pytest.approx(10, abs=4 * fit.stderr["drive.k"])


def test_the_exact_stribeck_curve_between_two_filters():
    plant = SignalGraph.series(
        {
            "x": TF([0, 1, 0.3], [1, 0.4, -0.2]),
            "m": bi.Stribeck(0.6, 1.0, 0.5, 0.4),
            "w": TF([0, 1, 0.5], [1, 0.3, 0.4]),
            "v": bi.ARMANoise(std=0.1),
            "y": bi.Sum("++")("w", "v"),
            "q": Quantizer([0.5]),
        }
    )
    fit = fitted(plant.free("x", "m", "w"), plant.simulate({"u": normal(5000)}, seed=0), ["u", "q"])
    assert_near_truth(fit, plant)
    assert fit.params["x.a[1]"] == pytest.approx(0.4, abs=0.005)
    assert "too large" in " ".join(fit.notes)

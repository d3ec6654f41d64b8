import math

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import blockid as bi

FOUR = (-1.5, -0.5, 0.5, 1.5)


def noise(samples, seed=0):
    return np.random.default_rng(seed).standard_normal(samples)


def sandwich_bound(samples, thresholds, std=0.1, free=()):
    plant, model = (bi.plants.example_s(std, thresholds, unknown=x) for x in (False, True))
    return bi.cramer_rao(plant, model.free(*free) if free else model, ["u", "q"], {"u": noise(samples)})


@pytest.mark.parametrize(
    ("samples", "thresholds", "std", "percent"),
    [
        *((n, (0.5,), 0.1, x) for n, x in ((2000, 10.0), (5000, 6.3), (20_000, 3.2))),
        *((n, FOUR, 0.1, x) for n, x in ((2000, 4.9), (5000, 3.1), (20_000, 1.6))),
        (5000, (0.0,), 0.1, 11.4),
        (20_000, (0.5,), 1.0, 10.1),
    ],
)
def test_the_sandwich_matches_bounds_computed_by_another_program(samples, thresholds, std, percent):
    assert 100 * sandwich_bound(samples, thresholds, std).relative == pytest.approx(percent, rel=0.05)


def test_a_threshold_at_zero_cannot_tell_gain_from_noise():
    bound = sandwich_bound(5000, (0.0,), free=["v"])
    lost = {name for name, error in bound.stderr.items() if error == math.inf}
    assert lost == {"v.std", "m.stribeck", "m.coulomb", "m.viscous"} and bound.relative == math.inf
    assert "Not identifiable" in str(bound)


@pytest.mark.parametrize("threshold", [1.0, 2.5])
def test_a_constant_behind_a_comparator_matches_the_closed_form(threshold):
    blocks = {"c": bi.Constant(1.0), "v": bi.ARMANoise(std=2.0), "y": bi.Sum("++")("c", "v")}
    plant = bi.SignalGraph(blocks | {"q": bi.Quantizer.binary(threshold)("y")})
    z = (threshold - 1) / 2
    expected = 2 * math.sqrt(norm.cdf(z) * norm.sf(z) / 1000) / norm.pdf(z)
    assert bi.cramer_rao(plant, plant.free("c"), ["q"], samples=1000, runs=50).stderr["c.value"] == pytest.approx(
        expected, rel=0.01
    )


def test_output_error_matches_the_filtered_regressors_and_experiments_add_up():
    plant, u = bi.SignalGraph.series({"y": bi.TransferFunction([0, 0.5], [1, -0.8])}), noise(500)
    slopes = np.array([lfilter([0, 1], [1, -0.8], u), lfilter([0, 0, -0.5], [1, -1.6, 0.64], u)])
    expected = 0.1**2 * np.linalg.inv(slopes @ slopes.T)
    for inputs, count in (({"u": u}, 1), ([{"u": u}] * 2, 2)):
        bound = bi.cramer_rao(plant, plant.free("y"), ["u", "y"], inputs, noise_std={"y": 0.1}, runs=20)
        rows = [list(bound.params).index(name) for name in ("y.b[1]", "y.a[1]")]
        assert np.allclose(bound.covariance[np.ix_(rows, rows)], expected / count, rtol=0.03, atol=0)


def test_an_autoregression_matches_the_textbook():
    plant = bi.SignalGraph({"y": bi.ARMANoise(ar=[1, -0.6], std=3.0)})
    errors = bi.cramer_rao(plant, plant.free("y"), ["y"], samples=5000).stderr
    assert errors == pytest.approx({"y.ar[1]": math.sqrt(0.64 / 5000), "y.std": 3 / math.sqrt(10_000)}, rel=0.02)


def test_traded_gains_are_pinned_as_a_fit_pins_them():
    plant = bi.plants.hammerstein([0, 2, 1], [0, 0.5], [1, -0.8], std=0.1)
    bound = bi.cramer_rao(plant, plant.free("m", "x"), ["u", "y"], {"u": noise(500)}, runs=3)
    assert bound.pinned == ["x.b[1]"]
    assert bound.params == pytest.approx({"m.coefficients[1]": 1, "m.coefficients[2]": 0.5, "x.a[1]": -0.8})


def test_mistakes_are_named():
    plant, inputs = bi.SignalGraph.series({"y": bi.TransferFunction([0, 0.5], [1, -0.8])}), {"u": noise(50)}
    with pytest.raises(bi.BlockidError, match="noise_std="):
        bi.cramer_rao(plant, plant.free("y"), ["u", "y"], inputs)
    with pytest.raises(bi.BlockidError, match="holds the plant"):
        other = plant.with_params({"y.b[1]": 2.0}).free("y.a")
        bi.cramer_rao(plant, other, ["u", "y"], inputs, noise_std={"y": 0.1})

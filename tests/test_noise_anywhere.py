"""PEM from no start, with noise in each place that it can sit."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import blockid as bi
from blockid import ARMANoise, Free, Input, Quantizer, SignalGraph, Sum
from blockid import TransferFunction as TF

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "noise_anywhere.py"))
Case, CASES, output_noise = BENCHMARK["Case"], BENCHMARK["CASES"], BENCHMARK["output_noise"]


def fitted(case, seed=0):
    data = case.record(seed, case.samples)
    return case.fit(case.model, data), data


def errors_of(case, fit):
    """In standard errors."""
    return np.array([(fit.params[name] - case.plant.params[name]) / fit.stderr[name] for name in fit.stderr])


def ahead_of(block, std=0.4):
    blocks = {"x": TF([0, 1], [1, -0.5])("u"), "d": ARMANoise(std=std), "z": Sum("++")("x", "d"), "f": block("z")}
    return blocks | {"v": ARMANoise(std=0.2), "y": Sum("++")("f", "v")}


def disturbed(std, delay=1, pole=0.6):
    blocks = {"d": ARMANoise(std=std), "force": Sum("++")("u", "d"), "w": TF([*[0] * delay, 1], [1, -pole])("force")}
    return blocks | {"v": ARMANoise(std=0.2), "y": Sum("++")("w", "v")}


COLOURED = output_noise(ARMANoise([1, -0.8], std=0.3))
KINDS = CASES | {
    "gaps behind a binary sensor": Case(COLOURED | {"q": Quantizer([0.7])("y")}, ["w"], ["q"], 3000, missing=0.3),
    "saturating sensor": Case(COLOURED | {"q": bi.Saturation(-1, 1)("y")}, ["w"], ["q"]),
    "noise ahead of friction": Case(ahead_of(bi.Stribeck(0.6, 1.0, 0.8, 0.4), 0.2), ["x.a", "f"], ["y"], 1000),
    "noise ahead of a hidden quantizer": Case(ahead_of(Quantizer([-0.5, 0.7])), ["x"], ["y"], 1000),
    "noise ahead of backlash": Case(ahead_of(bi.Backlash(1.0)), ["x", "f"], ["y"], 1000),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_identified_and_its_hidden_signals_have_honest_errors(name):
    case = KINDS[name]
    fit, data = fitted(case)
    assert fit.converged and fit.likelihood.startswith("Kalman filter")
    assert np.abs(errors_of(case, fit)).max() < 3.5
    for signal in {"w", "x", "z", "room", "speed"} & set(data):
        error, spread = (fit.signals[signal] - data[signal])[20:], fit.signal_std[signal][20:]
        assert np.mean(np.abs(error) <= 3.5 * spread) > 0.97
        if signal in ("z", "room", "speed"):
            assert 0.8 < np.sqrt(np.mean(error**2) / np.mean(spread**2)) < 1.2


@pytest.mark.parametrize(
    ("blocks", "tap", "likelihood"),
    [
        (COLOURED, "y", "prediction error"),
        (output_noise(ARMANoise(std=0.3)) | {"q": Quantizer([0.7])("y")}, "q", "cell likelihood"),
        (disturbed(0.3), "y", "Kalman filter"),
        (
            COLOURED | {"q": Quantizer([0.7])("y")},
            "q",
            "Kalman filter with moment matching at the cells (an approximation)",
        ),
        (
            disturbed(0.3) | {"f": bi.Abs()("w"), "y": Sum("++")("f", "v")},
            "y",
            "Kalman filter with statistical linearisation (an approximation)",
        ),
    ],
)
def test_the_simplest_right_likelihood_is_chosen_and_named(blocks, tap, likelihood):
    fit, _ = fitted(Case(blocks, ["w"], [tap], 600))
    assert fit.likelihood == likelihood
    assert ("simulated records" in " ".join(fit.notes)) == likelihood.endswith("(an approximation)")


def test_ignoring_noise_ahead_of_a_cube_biases_its_gain():
    blocks = {"d": ARMANoise(std=0.5), "z": Sum("++")("u", "d"), "y": bi.Polynomial([0, 0.5, 0, 1])("z")}
    case = Case(blocks, ["y"], ["y"], 5000)
    fit, data = fitted(case)
    # E[(u + d)^3] = u^3 + 3 std^2 u
    assert case.fit(case.plain, data).params["y.coefficients[1]"] == pytest.approx(0.5 + 0.75, abs=0.3)
    assert fit.params["y.coefficients[1]"] == pytest.approx(0.5, abs=0.1)


def test_the_bias_of_the_filter_is_removed(monkeypatch):
    blocks = {"x": TF([0, 1], [1, -0.5])("u"), "d": ARMANoise([1, -0.7], std=0.3), "z": Sum("++")("x", "d")}
    case = Case(blocks | {"f": bi.Polynomial([0, 1, 0, 0.3])("z"), "q": Quantizer([-1, 0, 1])("f")}, ["x"], ["q"])

    def bias():
        return np.mean([fitted(case, seed)[0].params["d.std"] for seed in range(4)]) / 0.3 - 1

    assert abs(bias()) < 0.04
    monkeypatch.setattr("blockid.identify.pem.remove_bias", lambda conclusion: None)
    assert bias() < -0.07


def test_a_fit_that_simulates_is_repeatable():
    case = CASES["AR noise, binary sensor"]
    assert fitted(case)[0].values == fitted(case)[0].values


def test_intervals_cover_behind_known_slow_noise():
    case = Case(output_noise(ARMANoise([1, -0.9], std=0.2)) | {"q": Quantizer([0.7])("y")}, ["w"], ["q"])
    fits = [case.fit(case.plant.free("w"), case.record(seed, 1500)) for seed in range(20)]
    assert 0.75 < np.std([errors_of(case, fit) for fit in fits]) < 1.3


def test_a_noise_that_is_not_there_comes_out_as_zero():
    case = Case(disturbed(1e-12), ["w"], ["y"])
    fits = [fitted(case, seed)[0] for seed in range(6)]
    assert all(fit.converged and fit.params["d.std"] < 0.06 for fit in fits)
    assert any(fit.params["d.std"] == 0 for fit in fits)


def test_the_zero_of_a_noise_is_reported_inside_the_unit_circle():
    fit, _ = fitted(Case(output_noise(ARMANoise([1], [1, 2.0], 0.2)), ["w"], ["y"], missing=0.2))
    assert [fit.params["v.ma[1]"], fit.params["v.std"]] == pytest.approx([0.5, 0.4], abs=0.06)


def test_gaps_in_noise_with_too_many_states_are_stepped_over():
    noise = ARMANoise([1, *[0] * 69, -0.5], std=0.3)
    fit, _ = fitted(Case(output_noise(noise), ["w"], ["y"], 1500, missing=0.02))
    assert fit.likelihood == "prediction error (an approximation)"
    assert fit.params["w.a[1]"] == pytest.approx(-0.6, abs=0.02)


def test_a_loop_that_is_not_drawn_leaves_the_bias_in_and_says_so():
    blocks = disturbed(0.3, pole=1.5) | {"q": Quantizer.uniform(0.5)("y")}
    loop = {"r": Input(), "u": Sum("+-")("r", "back"), "back": bi.Gain(1.2)("q")}
    data = SignalGraph(blocks | loop).simulate({"r": np.random.default_rng(0).standard_normal(3000)}, seed=0)
    fit = bi.PEM().attach(SignalGraph(blocks | {"u": Input()}).free("w", "d", "v"), ["u", "q"]).fit(data)
    assert "draw the loop" in " ".join(fit.notes)
    assert fit.params["w.a[1]"] == pytest.approx(-1.5, abs=0.05)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case(disturbed(0.3, delay=80), ["w"], ["y"]), r"block 'w', and the limit is 64"),
        (Case(ahead_of(Quantizer(np.linspace(-3, 3, 100))), ["x"], ["y"]), "through the quantizer 'f' unmeasured"),
        (Case(ahead_of(bi.Relay()), ["x"], ["f"]), "Tap 'f' is a switch"),
        (
            Case(disturbed(0.3) | {"z": TF([0, 0.5], [1, -0.8])("force")}, ["w", "z"], ["w", "z"], 300),
            "taps 'w', 'z' fix one another",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(case, message):
    with pytest.raises(bi.BlockidError, match=message):
        fitted(case)


def test_a_noise_of_size_zero_is_refused():
    model = SignalGraph({"u": Input(), "x": bi.Gain(Free())("u"), "v": ARMANoise(std=0.0), "y": Sum("++")("x", "v")})
    with pytest.raises(bi.BlockidError, match="ahead of tap 'y' has size 0"):
        bi.PEM().attach(model, ["u", "y"]).fit({"u": np.arange(50.0), "y": np.arange(50.0)})


def test_the_geared_motor_example_finds_its_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "geared_motor.py"))
    fit, truth = example["fit"], example["rig"].params
    assert fit.converged and (tmp_path / "motor.html").exists()
    for name, error in fit.stderr.items():
        assert abs(fit.params[name] - truth[name]) < 3 * error < 0.6 * truth[name]

"""PEM on plants with known answers."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from fitting import FIRST_ORDER, assert_near_truth, estimates, first_order, fitted, normal
from scipy.optimize import least_squares
from scipy.signal import lfilter

import blockid as bi
from blockid import Free, SignalGraph
from blockid import TransferFunction as TF
from blockid.identify import threads


@pytest.mark.parametrize("na", range(4))
@pytest.mark.parametrize("nb", range(1, 4))
@pytest.mark.parametrize("delay", range(4))
def test_every_order_and_delay_gives_the_true_impulse_response(na, nb, delay):
    b, a = [0] * delay + [0.7, -0.4, 0.25][:nb], np.atleast_1d(np.poly([0.8, -0.5, 0.3][:na]))
    u, impulse = normal(500), np.eye(1, 50)[0]
    fit = fitted(SignalGraph.series({"y": TF.unknown(nb, na, delay)}), {"u": u, "y": lfilter(b, a, u)})
    assert fit.converged
    np.testing.assert_allclose(fit.graph.simulate({"u": impulse})["y"], lfilter(b, a, impulse), atol=1e-9)


def test_extreme_units():
    u = normal(2000)
    fit = fitted(FIRST_ORDER, {"u": u * 1e-9, "y": first_order(u) * 1e6})
    assert estimates(fit, "y.a[1]", "y.b[1]") == pytest.approx([-0.8, 5e14], rel=1e-8)


def test_estimates_and_errors_agree_with_scipy():
    u = normal(2000)
    y = first_order(u) + 0.1 * normal(2000, 1)
    reference = least_squares(lambda p: lfilter([0, p[0]], [1, p[1]], u) - y, [0.4, -0.5], xtol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(reference.jac.T @ reference.jac)) * 2 * reference.cost / 1998)
    fit = fitted(FIRST_ORDER, {"u": u, "y": y})
    assert estimates(fit, "y.b[1]", "y.a[1]") == pytest.approx(reference.x, abs=0.02 * errors.min())
    assert list(fit.stderr.values()) == pytest.approx(errors, rel=1e-3)
    assert fit.noise_std["y"] == pytest.approx(np.sqrt(reference.cost / 1000), rel=1e-6)
    assert fit.stderr["y.a[0]"] == 0


def test_any_container_gives_identical_estimates_and_is_left_untouched():
    u = normal(300)
    y = first_order(u) + 0.1 * normal(300, 1)
    estimator, untouched = bi.PEM().attach(FIRST_ORDER, ["u", "y"]), np.array([u, y])
    expected = dict(estimator.fit({"u": u, "y": y}).params)

    def frozen(x):
        x = x.copy()
        x.flags.writeable = False
        return x

    for shaped in (list, lambda x: x[:, None], pd.Series, frozen, lambda x: x.repeat(2)[::2]):
        data = {"u": shaped(u), "y": shaped(y), "note": "never read"}
        estimator.fit({"u": y, "y": u})
        assert dict(estimator.fit(data).params) == expected
        np.testing.assert_array_equal([np.ravel(data["u"]), np.ravel(data["y"])], untouched)


def test_several_experiments_each_have_their_own_state():
    inputs = normal((2, 50))
    data = [{"u": u, "y": first_order(u, 0.9, start)} for u, start in zip(inputs, (10, -10), strict=True)]
    fit = fitted(FIRST_ORDER, data)
    assert estimates(fit, "y.a[1]", "y.b[1]") == pytest.approx([-0.9, 0.5], rel=1e-9)
    for record, signals, initial in zip(data, fit.signals, fit.initial, strict=True):
        np.testing.assert_allclose(signals["y"], record["y"], atol=1e-8)
        np.testing.assert_allclose(fit.graph.simulate(record, initial=initial)["y"], record["y"], atol=1e-8)
    joined = fitted(FIRST_ORDER, {tap: np.concatenate([record[tap] for record in data]) for tap in "uy"})
    assert estimates(joined, "y.a[1]", "y.b[1]") != pytest.approx([-0.9, 0.5], rel=0.01)


def test_gaps_are_left_out_and_counted():
    u = normal(2000)
    y = first_order(u)
    y[::10] = np.nan
    fit = fitted(FIRST_ORDER, {"u": u, "y": y})
    assert estimates(fit, "y.a[1]", "y.b[1]") == pytest.approx([-0.8, 0.5], rel=1e-9)
    assert fit.samples == 1800
    u[17] = np.nan
    with pytest.raises(bi.BlockidError, match="'u' is nan at sample 17"):
        fitted(FIRST_ORDER, {"u": u, "y": y})


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_an_operating_point_is_named_or_fitted(noise):
    u = normal(2000)
    data = {"u": u + 10, "y": first_order(u) + 100 + noise * normal(2000, 1)}
    fit = fitted(FIRST_ORDER, data)
    assert not fit.converged
    assert "offset" in str(fit.faults)
    blocks = {"x": TF.unknown(1, 1), "level": bi.Constant(Free()), "y": bi.Sum("++")("x", "level")}
    for model in (SignalGraph.series(blocks), bi.plants.oe(1, 1)):
        fit = fitted(model, data)
        assert fit.converged
        assert estimates(fit, "x.a[1]", "x.b[1]") == pytest.approx([-0.8, 0.5], rel=1e-8 + noise / 10)


def test_the_initial_state_is_estimated_only_where_needed():
    u = normal(2000)
    fit = fitted(FIRST_ORDER, {"u": u, "y": first_order(u, start=10)})
    assert estimates(fit, "y.a[1]", "y.b[1]") == pytest.approx([-0.8, 0.5], rel=1e-9)
    assert "initial state was estimated" in str(fit)
    assert "initial state" not in str(fitted(FIRST_ORDER, {"u": u, "y": first_order(u)}))


def test_a_long_delay_that_did_not_start_empty():
    u = normal(3200)
    y = lfilter([0] * 100 + [0.5], [1, -0.8], u)
    fit = fitted(SignalGraph.series({"y": TF.unknown(1, 1, delay=100)}), {"u": u[200:], "y": y[200:]})
    assert estimates(fit, "y.a[1]", "y.b[100]") == pytest.approx([-0.8, 0.5], rel=1e-6)


@pytest.mark.parametrize("taps", [("r", "y"), ("u", "y"), ("r", "u", "y")])
def test_an_unstable_plant_in_its_loop(taps):
    plant = SignalGraph(
        {
            "r": bi.Input(),
            "u": bi.Sum("+-")("r", "feedback"),
            "feedback": bi.Gain(0.6)("y"),
            "push": TF([0, 1])("u"),
            "e": bi.ARMANoise(std=0.05),
            "sum": bi.Sum("++")("push", "e"),
            "y": TF([1], [1, -1.1])("sum"),
        }
    )
    fit = fitted(plant.free("push", "y.a", "e"), plant.simulate({"r": normal(400)}, seed=0), taps)
    assert estimates(fit, "y.a[1]", "push.b[1]") == pytest.approx([-1.1, 1], rel=0.01)


def test_an_unstable_plant_with_measurement_noise_alone():
    blocks = {
        "r": bi.Input(),
        "u": bi.Sum("+-")("r", "k"),
        "k": bi.Gain(0.6)("y"),
        "y": TF([0, 1], [1, -1.1])("u"),
    }
    plant, r = SignalGraph(blocks), normal(400)
    data = {"r": r, "y": plant.simulate({"r": r})["y"] + 0.05 * normal(400, 1)}
    assert_near_truth(fitted(plant.free("y"), data, ["r", "y"]), plant)


def test_a_known_block_stays_bit_identical_and_poor_excitation_is_named():
    known = TF([0, 0.5], [1, -0.8])
    u = normal(500)
    model = SignalGraph.series({"f": bi.Polynomial.unknown(2, constant=False), "y": known})
    fit = fitted(model, {"u": u, "y": first_order(u + 0.3 * u**2)})
    assert fit.graph["f"].coefficients == pytest.approx([0, 1, 0.3], abs=1e-9)
    assert fit.graph["y"] == known("f")

    u = np.sign(u)
    cubic = model.replace({"f": bi.Polynomial.unknown(3, constant=False)})
    fit = fitted(cubic, {"u": u, "y": first_order(u + 0.3 * u**2) + 0.01 * normal(500, 1)})
    assert "Poor excitation" in str(fit)
    assert np.isnan([fit.stderr["f.coefficients[1]"], fit.stderr["f.coefficients[3]"]]).all()
    assert fit.stderr["f.coefficients[2]"] < 0.01


def test_feedback_round_a_nonlinearity():
    blocks = {
        "e": bi.Sum("+-")("u", "f"),
        "f": bi.Polynomial([0, 0, 0, 0.1])("x"),
        "x": TF([0, 1], [1, -0.5])("e"),
    }
    plant = SignalGraph({"u": bi.Input(), **blocks})
    fit = fitted(plant.free("f", "x"), plant.simulate({"u": 0.5 * normal(2000)}), ["u", "x"])
    assert dict(fit.params) == pytest.approx(dict(plant.params), abs=1e-8)


def noisy_loop():
    return SignalGraph(
        {
            "r": bi.Input(),
            "error": bi.Sum("+-")("r", "y"),
            "pi": TF([0.3, -0.2], [1, -1])("error"),
            "u": bi.Saturation(-2, 2)("pi"),
            "f": bi.Polynomial([0, 0.5, 0.1, 0.05])("u"),
            "w": TF([0, 1, 0.4], [1, -0.6])("f"),
            "v": bi.ARMANoise([1, -0.7], [1, 0.3], 0.1),
            "y": bi.Sum("++")("w", "v"),
        }
    )


@pytest.mark.parametrize("taps", [("r", "y"), ("u", "y")])
def test_hammerstein_with_coloured_noise_in_closed_loop(taps):
    plant = noisy_loop()
    data = plant.simulate({"r": 2 * normal(4000)}, seed=1)
    fit = fitted(plant.free("f", "w", "v"), data, taps)
    assert_near_truth(fit, plant)
    assert fit.pinned == ["w.b[1]"]
    for name in ("f", "w", "v"):
        assert np.std(fit.signals[name] - data[name]) < 0.02


def test_the_auxiliary_model_rebuilds_hidden_signals_from_the_taps():
    plant = noisy_loop()
    data = plant.simulate({"r": normal(1000)}, seed=1)
    auxiliary = bi.PEM().attach(plant.free("f", "w"), ["u", "y"]).auxiliary
    assert set(auxiliary) == {"u", "f", "w"}
    true = auxiliary.with_params({name: plant.params[name] for name in auxiliary.params})
    np.testing.assert_allclose(true.simulate(data)["w"], data["w"], atol=1e-12)


def test_two_inputs_and_two_outputs_are_weighted_by_their_noise():
    plant = SignalGraph(
        {
            "a": bi.Input(),
            "b": bi.Input(),
            "xa": TF([0, 1], [1, -0.7])("a"),
            "xb": TF([0.5, 0.2], [1, 0.4])("b"),
            "y": bi.Sum("+-")("xa", "xb"),
            "z": TF([0, 2], [1, -0.3])("xa"),
        }
    )
    data = dict(plant.simulate({"a": normal(2000), "b": normal(2000, 1)}))
    data |= {"y": data["y"] + normal(2000, 2), "z": data["z"] + 1e-3 * normal(2000, 3)}
    fit = fitted(plant.free("xa.a", "xb", "z"), data, ["a", "b", "y", "z"])
    assert_near_truth(fit, plant)
    assert fit.stderr["xa.a[1]"] < 1e-4
    assert dict(fit.noise_std) == pytest.approx({"y": 1, "z": 1e-3}, rel=0.06)


def test_the_robust_loss_shrugs_off_outliers():
    u = normal(2000)
    y = first_order(u) + 0.02 * normal(2000, 1)
    y[::23] += 30
    fit = fitted(FIRST_ORDER, {"u": u, "y": y}, loss="robust")
    assert estimates(fit, "y.a[1]", "y.b[1]") == pytest.approx([-0.8, 0.5], abs=2e-3)


def test_bounds_hold_and_are_reported():
    u = normal(500)
    fit = fitted(FIRST_ORDER.with_params({"y.a[1]": Free(min=-0.7)}), {"u": u, "y": first_order(u)})
    assert fit.params["y.a[1]"] == -0.7
    assert "y.a[1] is at its bound" in str(fit)
    assert fit.graph.free("y").params["y.a[1]"] == Free(min=-0.7)


def test_tied_parameters_are_one_unknown():
    stage = TF([0, 0.5], [1, Free(name="pole")])
    u = normal(500)
    fit = fitted(SignalGraph.series({"x": stage, "y": stage}), {"u": u, "y": first_order(first_order(u))})
    assert estimates(fit, "x.a[1]", "y.a[1]") == pytest.approx([-0.8, -0.8])


def sandwich_data(samples=3000):
    plant = SignalGraph.series(
        {
            "x": TF([0, 1, -1.4], [1, -1.2, 0.9]),
            "m": bi.Polynomial([0, 1, 0.2, -0.05]),
            "y": TF([0, 1, 0.5], [1, 0.3, 0.4]),
        }
    )
    u = normal(samples)
    return plant, {"u": u, "y": plant.simulate({"u": u})["y"] + 0.05 * normal(samples, 1)}


def test_a_fit_depends_on_neither_cores_nor_block_order_nor_units(monkeypatch):
    plant, data = sandwich_data()
    model = plant.free("x", "m", "y")
    fit = fitted(model, data)
    assert_near_truth(fit, plant)
    assert fit.pinned == ["x.b[1]", "y.b[1]"]
    assert dict(fitted(SignalGraph(dict(reversed(model.blocks.items()))), data).params) == dict(fit.params)
    other = fitted(model, {"u": 1e4 * data["u"], "y": 1e-3 * data["y"]})
    for name in ("x.a[1]", "x.b[2]", "y.a[2]"):
        assert other.params[name] == pytest.approx(fit.params[name], abs=0.05 * fit.stderr[name])
    for cores in (1, 3):
        monkeypatch.setattr(threads, "core_count", lambda cores=cores: cores)
        assert dict(fitted(model, data).params) == dict(fit.params)


def test_an_offset_between_two_curves_is_pinned():
    plant = SignalGraph.series(
        {"f": bi.Polynomial([0, 1, 0.3]), "x": TF([0, 1], [1, -0.5]), "y": bi.Polynomial([1, 1, 0.1])}
    )
    u = normal(2000)
    data = {"u": u, "y": plant.simulate({"u": u})["y"] + 0.01 * normal(2000, 1)}
    fit = fitted(plant.free("f", "f.coefficients[0]", "x", "y"), data)
    assert "only up to an offset" in " ".join(fit.notes)
    assert np.isfinite(list(fit.stderr.values())).all()
    assert fit.noise_std["y"] == pytest.approx(0.01, rel=0.05)


def test_a_fit_survives_saving_pickling_and_copying(tmp_path):
    plant, data = sandwich_data(500)
    fit = fitted(plant.free("x", "m", "y"), data)
    fit.save(tmp_path / "fit.json")
    for other in (bi.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        assert (str(other), other.graph, other.model) == (str(fit), fit.graph, fit.model)
        np.testing.assert_array_equal(other.covariance, fit.covariance)
        assert other.history == fit.history
        assert other.reconstruct(data) == fit.reconstruct(data)


def test_a_model_that_explains_nothing_says_so():
    fit = fitted(FIRST_ORDER, {"u": normal(1000), "y": normal(1000, 1)})
    assert not fit.converged
    assert "explains" in str(fit)


@pytest.mark.parametrize(
    ("taps", "data", "message"),
    [
        (["u", "yy"], None, "Did you mean 'y'"),
        (["y"], None, "Input 'u'"),
        (["u"], None, "No tap"),
        (["u", "y"], {"u": [], "y": []}, "no readings"),
        (["u", "y"], {"u": [1, 2], "y": [1, 3]}, "Record longer"),
        (["u", "y"], {"u": normal(50), "y": np.ones(50)}, "throughout"),
        (["u", "y"], {"u": normal(50), "y": np.r_[normal(49), np.inf]}, "inf at sample 49"),
        (["u", "y"], {"u": normal(50), "y": normal(49)}, "differ in length"),
        (["u", "y"], {"u": normal(50)}, "no column 'y'"),
        (["u", "y"], [], "empty"),
    ],
)
def test_bad_taps_and_data_are_refused(taps, data, message):
    with pytest.raises(bi.BlockidError, match=message):
        fitted(FIRST_ORDER, data, taps)


def test_a_mistyped_tap_is_refused_when_attached():
    with pytest.raises(bi.BlockidError, match=r"'ouput'.*Did you mean 'output'"):
        bi.PEM().attach(SignalGraph.series({"output": TF.unknown(1, 1)}), ["u", "ouput"])


def test_box_jenkins_on_the_gas_furnace(measured):
    record = bi.read(measured / "gas_furnace" / "gas_furnace.csv")
    u, y = (record[name] - record[name].mean() for name in ("InputGasRate", "CO2"))
    blocks = {
        "x": TF.unknown(nb=3, na=1, delay=3),
        "v": bi.ARMANoise.unknown(ar=2),
        "y": bi.Sum("++")("x", "v"),
    }
    fit = fitted(SignalGraph.series(blocks), {"u": u, "y": y})
    assert fit.converged
    found = estimates(fit, "x.b[3]", "x.b[4]", "x.b[5]", "x.a[1]", "v.ar[1]", "v.ar[2]")
    assert found == pytest.approx([-0.53, -0.38, -0.52, -0.55, -1.53, 0.63], abs=0.05)

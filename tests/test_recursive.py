"""The recursive identifiers on graphs beyond the papers' examples."""

import numpy as np
import pytest
from papers import (
    GRADIENT,
    H_NAMES,
    H_TRUTH,
    S_NAMES,
    S_TRUTH,
    error,
    h_data,
    h_model,
    picked,
    s_data,
    s_model,
    unselected_plant,
    updated,
)

import blockid as bi
from blockid import TransferFunction, plants

UY, UQ = ["u", "y"], ["u", "q"]
B, A = [0, 1, 0.5], [1, -1.2, 0.5]
U = np.random.default_rng(0).standard_normal(20_000)


def disturbed(after):
    """Process noise ahead of a linear block, and measurement noise behind what comes after it."""
    blocks = {"u": bi.Input(), "d": bi.ARMANoise(std=0.3), "s": bi.Sum("++")("u", "d")}
    blocks |= {"x": TransferFunction([0, 1], [1, -0.5])("s"), "m": after("x")}
    return bi.SignalGraph(blocks | {"v": bi.ARMANoise(std=0.3), "y": bi.Sum("++")("m", "v")})


THERMOSTAT = {
    "u": bi.Input(),
    "s": bi.Sum("+-")("u", "q"),
    "x": TransferFunction([0, 0.5], [1, -0.8])("s"),
    "v": bi.ARMANoise([1, -0.7], std=0.3),
    "y": bi.Sum("++")("x", "v"),
    "q": bi.Quantizer.binary(0.3)("y"),
}
GRAPHS = {
    "Box-Jenkins": (plants.box_jenkins(B, A, [1, -0.8], [1, 0.4], std=0.3), "x v", UY),
    "Wiener": (plants.wiener(B, A, [0, 1, 0.2, 0.05], std=0.3), "x m v", UY),
    "feedback": (plants.nonlinear_feedback([0, 0.3, 0.1], [1, -1, 0.4], [0, 0, 0, 0.03], std=0.05), "x m v", UY),
    "encoder": (plants.oe(B, A, std=0.2, sensor=bi.Quantizer.uniform(1.0)), "x v", UQ),
    "saturating sensor": (plants.oe(B, A, std=0.2, sensor=bi.Saturation(-2, 2)), "x v", UQ),
    "Kalman: two noises": (disturbed(bi.Gain(1.0)), "x v d", UY),
    "Kalman: noise ahead of a curve": (disturbed(bi.Polynomial([0, 1, 0.1])), "x.a m v", UY),
    "Kalman: thermostat": (bi.SignalGraph(THERMOSTAT), "x v", UQ),
}


def assert_near(fit, plant, errors=4):
    assert fit.converged, fit
    for name, spread in fit.stderr.items():
        assert abs(fit.params[name] - plant.params[name]) < errors * spread, name


@pytest.mark.parametrize("name", GRAPHS)
def test_recursive_pem_runs_on_any_graph(name):
    plant, unknown, taps = GRAPHS[name]
    model, data = plant.free(*unknown.split()), plant.simulate({"u": U}, seed=1)
    fit = bi.RecursivePEM(warmup=1000).attach(model, taps).fit(data)
    assert_near(fit, plant)
    assert ("Kalman" in fit.likelihood) == ("Kalman" in name)


def test_recursive_pem_filters_through_gaps_in_coloured_noise(tmp_path):
    plant = plants.armax(B, A, [1, 0.6], std=1.0)
    y = np.where(np.random.default_rng(1).random(len(U)) < 0.2, np.nan, plant.simulate({"u": U}, seed=1)["y"])
    data = bi.Record({"u": U, "y": y})
    estimator = updated(bi.RecursivePEM(warmup=1000), plant.free("x.b", "y.a", "v"), UY, data[:2000])
    estimator.save(tmp_path / "estimator.json")
    resumed = bi.load(tmp_path / "estimator.json")
    resumed.update(data[2000:])
    fit = estimator.fit(data)
    assert_near(fit, plant)
    assert resumed.params == fit.params


def test_a_part_of_a_curve_that_the_warm_up_never_reached_is_learnt_later():
    plant = plants.hammerstein(bi.PiecewiseLinear([-2, -1, 0, 1, 2], [-1, -0.8, 0, 1, 1.1]), B, A, std=0.1)
    u = np.random.default_rng(0).uniform(-1, 1, 6000) * np.repeat([0.9, 2.0], [2000, 4000])
    fit = bi.RecursivePEM(warmup=1000).attach(plant.free("m", "x"), UY).fit(plant.simulate({"u": u}, seed=0))
    assert_near(fit, plant)


@pytest.mark.parametrize(
    "curve",
    [
        bi.Polynomial([0, 0, 0.5, 0.2]),
        bi.Polynomial([0.3, 1, 0, 0.2]),
        bi.Spline([-2, -1, 0, 1, 2], [-1, -0.8, 0, 1, 1.1]),
    ],
    ids=["no linear term", "a constant and no square", "spline"],
)
def test_rls_recovers_the_blocks_when_a_coefficient_is_zero(curve):
    plant = plants.hammerstein_car(curve, B, A, std=0.1)
    entries = [name for name in plant.params if name.startswith(("m.coefficients", "m.values"))]
    model, data = plant.free(*entries, "x.b", "y.a", "v"), plant.simulate({"u": U[:5000]}, seed=1)
    assert_near(bi.RLS().attach(model, UY).fit(data), plant)


def test_rls_is_least_squares_over_the_rows_that_no_gap_touches():
    plant = plants.arx(B, A, std=0.5)
    u, y = U[:2000], plant.simulate({"u": U[:2000]}, seed=1)["y"].copy()
    y[np.random.default_rng(1).random(2000) < 0.05] = np.nan
    rows = np.c_[u[1:-1], u[:-2], -y[1:-1], -y[:-2], y[2:]]
    rows = rows[~np.isnan(rows).any(axis=1)]
    estimator = updated(bi.RLS(), plant.free("x.b", "y.a"), UY, {"u": u, "y": y})
    expected = np.linalg.lstsq(rows[:, :4], rows[:, 4])[0]
    assert picked(estimator.params, ["x.b[1]", "x.b[2]", "y.a[1]", "y.a[2]"]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("samples", "forgetting", "prior"), [(3000, 0.995, 1e-6), (400, 0.9999, 1e-4)])
def test_rls_with_many_parameters_and_forgetting_is_weighted_least_squares(samples, forgetting, prior):
    u, e = U[:samples], U[samples : 2 * samples]
    y = np.convolve(u, 0.9 ** np.arange(21))[:samples] + e
    rows = np.column_stack([u[20 - lag : samples - lag] for lag in range(21)])
    weights = np.sqrt(forgetting ** np.arange(len(rows)))[::-1]
    expected = np.linalg.lstsq(rows * weights[:, None], y[20:] * weights)[0]
    estimator = updated(bi.RLS(forgetting=forgetting), plants.fir(21, delay=0, offset=False), UY, {"u": u, "y": y})
    assert list(estimator.theta.values()) == pytest.approx(expected, abs=prior)


def test_rgels_finds_the_colour_of_the_noise():
    fit = bi.RGELS().attach(h_model([-0.6], [0.4]), UY).fit(h_data(0, 30_000, 0.5, [-0.6], [0.4]))
    assert error(picked(fit.params, [*H_NAMES, "v.ar[1]", "v.ma[1]"]), [*H_TRUTH, -0.6, 0.4]) < 1.5


@pytest.mark.parametrize("identifier", [bi.InternalIteration(), bi.RecursivePEM()], ids=repr)
def test_other_units_on_example_s(identifier):
    """The input is in thousandths, and the output in thousands."""
    data, plant = s_data(3, 20_000), plants.example_s(100.0, [500.0])
    plant = plant.replace({"m": bi.SmoothFriction(1e3, 600, 0.4, (5e-3, 1e-3, 5e-3))("x")})
    scaled = updated(identifier, plant.free("x.a", "x.b[2]", "m", "w.a", "w.b[2]"), UQ, data | {"u": 1e3 * data["u"]})
    estimate = picked(scaled.params, S_NAMES) / [1, 1, 1, 1e3, 1e3, 1, 1, 1, 1]
    assert error(estimate, picked(updated(identifier, s_model(), UQ, data).params, S_NAMES)) < 0.5
    assert error(estimate, S_TRUTH) < 25


def test_bounds_hold_at_every_sample():
    plant = plants.oe(B, A, std=0.3)
    model = plant.free("x").with_params({"x.b[2]": bi.Free(min=0.6, max=2)})
    for identifier in (bi.RecursivePEM(warmup=200), bi.MISG(warmup=200)):
        fit = identifier.attach(model, UY).fit(plant.simulate({"u": U[:1500]}, seed=0))
        assert fit.history["x.b[2]"].min() == 0.6


def test_a_method_that_stalls_says_so():
    truth = unselected_plant(0)
    fit = bi.InternalIteration(**GRADIENT).attach(s_model(boxed=True), UQ).fit(s_data(0, 5000, truth))
    assert error(picked(fit.params, S_NAMES), truth) > 30
    assert not fit.converged
    assert "not at the optimum" in fit.faults[0]


def test_a_wrong_valley_is_not_converged():
    """Behind a square, a start with the wrong poles settles where no single step helps."""
    plant = plants.wiener([0, 1], [1, -1.4, 0.8], [0, 0, 1], std=0.1)
    model = plant.with_params({"x.a[1]": bi.Free(1.4), "x.a[2]": bi.Free(0.8), "v.std": bi.Free()})
    fit = bi.RecursivePEM(warmup=0, covariance=1e-4).attach(model, UY).fit(plant.simulate({"u": U[:4000]}, seed=0))
    assert fit.params["x.a[1]"] > 0
    assert not fit.converged


@pytest.mark.parametrize(
    ("identifier", "model", "taps", "message"),
    [
        (bi.RLS(), h_model([0.1], [0.1]), UY, "colour of the noise is unknown. Use RGELS, RecursivePEM"),
        (bi.RLS(), plants.oe(), UY, "feeds back a signal that is not measured. Use RecursivePEM"),
        (bi.RGELS(), plants.wiener(a=0), UY, "inside a nonlinear function"),
        (bi.RLS(), s_model(), UQ, "'q' is quantized"),
        (bi.RGELS(), disturbed(bi.Gain(1.0)).free("x"), UY, "noise cannot be worked out"),
        (bi.SG(regressor="key-term"), plants.sandwich(), UY, "key terms.*RecursivePEM"),
        (bi.RecursivePEM(), plants.oe(B, A, std=1.0).free("v"), UY, "nothing to follow.*PEM"),
    ],
)
def test_an_unsuitable_graph_is_refused_when_attached(identifier, model, taps, message):
    with pytest.raises(bi.BlockidError, match=message):
        identifier.attach(model, taps)


def test_key_terms_are_kept_only_where_they_lead_to_the_optimum():
    """For output error, theory asks that 1 / A be positive real. It is for the first plant and not for the second."""
    for a, kept in (([1, -0.5, 0.1], True), ([1, -1.7, 0.8], False)):
        plant = plants.oe(B, a, std=0.3)
        data = plant.simulate({"u": U[:1000]}, seed=0)
        automatic, keyed = (
            updated(bi.AuxiliaryRLS(warmup=500, regressor=x), plant.free("x"), UY, data) for x in ("auto", "key-term")
        )
        assert (automatic.params == keyed.params) == kept


def test_the_default_does_not_walk_away_from_a_good_start():
    truth = unselected_plant(14)
    estimator = updated(bi.InternalIteration(), s_model(), UQ, s_data(14, 20_000, truth))
    assert error(picked(estimator.params, S_NAMES), truth) < 15


def test_rls_places_the_knots_of_a_curve_from_its_warm_up():
    u = U[:2000]
    y = np.convolve(np.tanh(2 * u), 0.8 ** np.arange(200))[:1999]
    model = plants.hammerstein_car(bi.Spline.unknown(knots=10), b=1, a=1)
    fit = bi.RLS().attach(model, UY).fit({"u": u, "y": np.r_[0, y] + 0.01 * U[2000:4000]})
    assert fit.params["y.a[1]"] == pytest.approx(-0.8, abs=0.005)
    assert fit.compare().fit_percent > 95

import numpy as np
import pytest
from scipy.signal import lfilter

import blockid as bi

U, OTHER, NOISE = np.random.default_rng(2).standard_normal((3, 400))
SMALL = {"max_order": 2, "max_degree": 3, "max_noise_order": 0, "jobs": 1}


def lag(signal, delay=3, pole=0.7):
    return lfilter([0] * delay + [1 - pole], [1, -pole], signal)


def bent(x):
    return x + 0.6 * x**2


def looped(u):
    x = np.zeros(len(u))
    for k in range(3, len(u)):
        x[k] = 0.6 * x[k - 1] + 0.4 * (u[k - 3] - 0.1 * x[k - 3] ** 3)
    return x


def found(ranking, *columns):
    return tuple(ranking[0].details[name] for name in columns)


PLANTS = {
    "hammerstein": lambda u: lag(bent(u)),
    "wiener": lambda u: bent(lag(u)),
    "sandwich": lambda u: lag(bent(lag(u)), 0, -0.5),
    "feedback": looped,
}


@pytest.mark.parametrize(
    ("kind", "rival"),
    [("hammerstein", "wiener"), ("wiener", "linear"), ("sandwich", "linear"), ("feedback", "linear")],
)
def test_the_first_choice_is_the_plant(kind, rival):
    plant = PLANTS[kind]
    ranking = bi.search({"u": U, "y": plant(U) + 0.01 * NOISE}, structures=[kind, rival], **SMALL)
    assert found(ranking, "structure", "delay", "nb", "na") == (kind, 3, 1, 1)
    assert rival in set(ranking.to_frame()["structure"])
    assert np.std(ranking.best.graph.simulate({"u": OTHER}, noise=False)["y"] - plant(OTHER)) < 0.005


def test_a_linear_plant_gets_no_curve_and_its_noise_a_colour():
    data = {"u": U, "y": lag(U) + lfilter([0.02], [1, -0.8], NOISE)}
    ranking = bi.search(data, structures=["linear", "hammerstein"], **SMALL | {"max_noise_order": 2})
    assert found(ranking, "structure", "delay", "nb", "na", "ar", "ma") == ("linear", 3, 1, 1, 1, 0)


def test_a_curve_that_no_polynomial_follows_gets_a_spline():
    ranking = bi.search({"u": U, "y": lag(np.tanh(3 * U)) + 0.01 * NOISE}, structures="hammerstein", **SMALL)
    assert found(ranking, "knots") >= (6,)
    assert ranking[0].rmse < 0.02


def test_two_inputs_far_from_zero_with_gaps_and_awkward_names():
    y = 300 + lag(U, 2) - 2 * lag(OTHER, 6, 0.3) + 0.01 * NOISE
    y[50::17] = np.nan
    data = {"x": 40 + U, "flow [l/s]": OTHER, "temp.": y}
    ranking = bi.search(data, ["x", "flow [l/s]"], "temp.", structures="linear", **SMALL)
    assert found(ranking, "delay", "nb", "na") == ((2, 6), (1, 1), (1, 1))
    assert ranking.best.compare(data, skip=20).rmse < 0.012


def test_noise_free_experiments_give_the_smallest_model_exactly():
    data = [{"u": u[50:], "y": lag(u)[50:]} for u in (U, OTHER)]
    ranking = bi.search(data, structures="linear", **SMALL)
    assert found(ranking, "delay", "nb", "na") == (3, 1, 1)
    assert ranking.best.params["x.a[1]"] == pytest.approx(-0.7, abs=1e-7)


def test_a_long_record_is_searched_where_it_moves_and_fitted_whole():
    u = np.concatenate([np.zeros(1600), U])
    y = lag(u) + 0.01 * np.random.default_rng(0).standard_normal(2000)
    ranking = bi.search({"u": u, "y": y}, structures="linear", max_samples=300, **SMALL)
    assert found(ranking, "delay", "nb", "na") == (3, 1, 1)
    assert ranking.best.samples == 2000


def test_with_validation_a_model_also_stands_without_its_noise_colour():
    data = {"u": U, "y": lag(U) + lfilter([0.02], [1, -0.8], NOISE)}
    frame = bi.search(data, structures="linear", validation=0.25, **SMALL | {"max_noise_order": 1}).to_frame()
    assert {"linear: nb=1 na=1 delay=3", "linear: nb=1 na=1 delay=3, noise ar=1 ma=0"} <= set(frame["model"])
    assert frame["rmse"].is_monotonic_increasing


def test_an_integrator_is_reduced_to_its_one_pole():
    ranking = bi.search({"u": U, "y": np.cumsum(U) + 0.05 * NOISE}, structures="linear", jobs=1)
    assert ranking[0].name == "linear: nb=1 na=1"


def test_a_short_record_gets_a_small_model():
    ranking = bi.search({"u": U[:30], "y": (lag(U, 1) + 0.01 * NOISE)[:30]}, structures="linear", jobs=1)
    assert found(ranking, "na", "ar", "ma") == (1, 0, 0)
    assert ranking.best.params["x.a[1]"] == pytest.approx(-0.7, abs=0.03)


def test_an_unrelated_input_is_no_success():
    assert not bi.search({"u": U, "y": NOISE}, structures="linear", **SMALL).best.converged


def test_the_gas_furnace_gets_the_model_of_box_and_jenkins(measured):
    data = bi.read(measured / "gas_furnace" / "gas_furnace.csv")
    ranking = bi.search(data, "InputGasRate", "CO2", structures="linear", jobs=1)
    assert found(ranking, "delay", "nb", "na", "ar", "ma") == (3, 3, 1, 2, 0)
    names = ["x.b[3]", "x.b[4]", "x.b[5]", "x.a[1]", "v.ar[1]", "v.ar[2]"]
    assert [ranking.best.params[x] for x in names] == pytest.approx([-0.53, -0.38, -0.52, -0.55, -1.53, 0.63], abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structures": "weiner"}, "Did you mean 'wiener'"),
        ({"structures": []}, "no structure"),
        ({"identifier": bi.RLS()}, "use rank"),
        ({"max_order": 0}, "max_order is 0"),
        ({"max_delay": 2.5}, "max_delay is 2.5"),
        ({"validation": 0.99}, "4 readings"),
        ({"validation": {"u": U}}, "no column 'y'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bi.BlockidError, match=message):
        bi.search({"u": U, "y": lag(U)}, **options)

"""The papers' methods against check values and tables from a separate implementation of their equations."""

import numpy as np
import pytest
from papers import (
    AS_PUBLISHED,
    GRADIENT,
    H_NAMES,
    H_PRODUCTS,
    H_THETA,
    H_TRUTH,
    S_NAMES,
    S_TRUTH,
    draws,
    error,
    h_data,
    h_model,
    picked,
    s_data,
    s_model,
    stribeck_plant,
    updated,
)

import blockid as bi

UY, UQ = ["u", "y"], ["u", "q"]

AT_200_SAMPLES = {
    bi.SG(**GRADIENT): "-0.01181 -0.13280 0.12332 0.25640 0.24340 0.24952 -0.02759 0.04477 0.03156",
    bi.MISG(**GRADIENT): "0.08931 0.12862 0.07895 0.29646 0.02117 0.48874 0.04826 0.14129 -0.01928",
    bi.FilteredMISG(**GRADIENT): "0.03290 0.10823 0.03431 0.32162 0.02820 0.47696 0.03732 0.11919 0.00046",
    bi.InternalIteration(**GRADIENT, smoothing=1): (
        "0.14078 0.12707 0.14278 0.29280 0.01591 0.47690 0.05949 0.15629 -0.03901"
    ),
    bi.InternalIteration(**GRADIENT): "0.18933 0.06125 0.34251 0.23992 0.02564 0.52911 0.11252 0.14009 -0.07353",
    bi.RecursivePEM(**AS_PUBLISHED, annealing=(1, 200)): (
        "0.30354 -0.26824 0.25488 0.56255 0.82580 0.31227 0.04676 0.37475 0.31487"
    ),
}


@pytest.fixture(scope="module")
def boxed():
    return s_model(boxed=True)


@pytest.mark.parametrize("identifier", AT_200_SAMPLES, ids=lambda x: type(x).__name__)
def test_check_values_on_example_s(identifier, boxed):
    estimate = picked(updated(identifier, boxed, UQ, s_data(0, 200)).params, S_NAMES)
    assert estimate == pytest.approx(np.array(AT_200_SAMPLES[identifier].split(), float), abs=1e-5)


def test_check_value_of_maximum_likelihood():
    fit = bi.PEM(initial="rest").attach(s_model(), UQ).fit(s_data(0, 2000))
    expected = [0.3987, -0.1996, 0.2988, 1.1103, 0.5076, 0.4090, 0.2797, 0.3828, 0.4778]
    assert picked(fit.params, S_NAMES) == pytest.approx(expected, abs=0.002)


def test_check_value_on_example_h1():
    theta = updated(bi.RLS(warmup=0), h_model(), UY, h_data(0, 3000)).theta
    expected = [-1.35022, 0.75034, 0.99624, 0.50204, 0.20143, 1.66160, 0.83800, 0.34276]
    assert picked(theta, H_PRODUCTS) == pytest.approx(expected, abs=1e-5)


def plain_rgels(u, y, factor):
    theta, covariance = np.zeros(10), 1e6 * np.eye(10)
    basis, y = np.pad(np.c_[u, u**2, u**3], ((2, 0), (0, 0))), np.pad(y, (2, 0))
    coloured = white = 0.0
    for t in range(2, len(y)):
        phi = np.r_[-y[t - 1], -y[t - 2], basis[t - 1], basis[t - 2], -coloured, white]
        gain = covariance @ phi / (factor + phi @ covariance @ phi)
        theta = theta + gain * (y[t] - phi @ theta)
        covariance = (covariance - np.outer(gain, phi @ covariance)) / factor
        covariance, factor = (covariance + covariance.T) / 2, 0.99 * factor + 0.01
        coloured, white = y[t] - phi[:8] @ theta[:8], y[t] - phi @ theta
    return theta


@pytest.mark.parametrize(("seed", "startup"), [(0, 1), (1, 1), (2, 1), (0, 0.95)])
def test_rgels_equals_a_plain_loop(seed, startup):
    data = h_data(seed, 400, 0.5, [-0.6], [0.4])
    theta = updated(bi.RGELS(warmup=0, startup=startup), h_model([-0.6], [0.4]), UY, data).theta
    expected = plain_rgels(data["u"], data["y"], startup)
    assert picked(theta, [*H_PRODUCTS, "v.ar[1]", "v.ma[1]"]) == pytest.approx(
        expected, abs=1e-3 if startup < 1 else 1e-4
    )


@pytest.mark.parametrize(
    ("std", "ratio", "table"), [(0.5, 10.96, (0.75, 0.66, 0.71)), (1.5, 32.87, (2.21, 1.98, 2.13))]
)
def test_table_of_example_h1(std, ratio, table):
    model, errors, ratios = h_model(), [], []
    for seed in range(50):
        data = h_data(seed, 3000, std)
        runs = [updated(bi.RLS(warmup=0, recovery=x), model, UY, data) for x in ("average", "svd")]
        products = error(picked(runs[0].theta, H_PRODUCTS), H_THETA)
        errors.append([products, *(error(picked(x.params, H_NAMES), H_TRUTH) for x in runs)])
        ratios.append(100 * np.std(data["y"] - data["clean"]) / np.std(data["clean"]))
    assert np.median(errors, axis=0) == pytest.approx(table, abs=0.01)
    assert np.median(ratios) == pytest.approx(ratio, rel=0.03)


def test_table_of_example_h2():
    colour, noise = ([0.5, 0.3], [-0.4]), ["v.ar[1]", "v.ar[2]", "v.ma[1]"]
    model, identifier = h_model(*colour), bi.RGELS(warmup=0, startup=1)
    runs = (updated(identifier, model, UY, h_data(seed, 500, 0.5, *colour)) for seed in range(50))
    errors = [error(picked(x.theta, H_PRODUCTS + noise), [*H_THETA, 0.5, 0.3, -0.4]) for x in runs]
    assert np.percentile(errors, [50, 90]) == pytest.approx([7.64, 22.81], abs=0.02)


@pytest.mark.parametrize(
    ("identifier", "median"),
    [
        (bi.SG(**GRADIENT), 55.6),
        (bi.MISG(**GRADIENT), 37.0),
        (bi.InternalIteration(**GRADIENT, smoothing=1, innovation="sign"), 45.1),
        (bi.InternalIteration(**GRADIENT | {"gain": 100}, smoothing=1, innovation="raw"), 81.6),
        (bi.RecursivePEM(**AS_PUBLISHED, annealing=(1, 200)), 4.7),
    ],
)
def test_table_of_example_s_at_5000_samples(identifier, median, boxed):
    runs = (updated(identifier, boxed, UQ, s_data(seed, 5000)) for seed in range(50))
    assert np.median([error(picked(x.params, S_NAMES), S_TRUTH) for x in runs]) == pytest.approx(median, rel=0.05)


@pytest.mark.parametrize("identifier", [bi.MISG(), bi.FilteredMISG(), bi.InternalIteration()], ids=repr)
def test_gradient_methods_need_no_arguments_on_example_s(identifier):
    estimator = updated(identifier, s_model(), UQ, s_data(0, 100_000))
    assert error(picked(estimator.params, S_NAMES), S_TRUTH) < 15


def test_recursive_pem_rebuilds_the_friction_from_one_bit():
    data = s_data(0, 100_000)
    fit = bi.RecursivePEM().attach(s_model(), UQ).fit(data)
    assert fit.converged
    assert error(picked(fit.params, S_NAMES), S_TRUTH) < 2
    assert error(fit.signals["m"], data["m"]) < 5


def test_recursive_pem_places_a_jump():
    plant = stribeck_plant()
    model = plant.free("x", "m", "w")
    data = plant.simulate({"u": draws(20, 100_000)[0]}, seed=20)
    estimate, names = updated(bi.RecursivePEM(), model, UQ, data).params, model.layout.unknown_names()
    assert error(picked(estimate, names), picked(plant.params, names)) < 2
    assert estimate["x.a[1]"] == pytest.approx(0.4, abs=0.002)

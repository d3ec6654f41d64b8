"""What the tests of batch fits share."""

import numpy as np
from scipy.signal import lfilter

import blockid as bi

FIRST_ORDER = bi.SignalGraph.series({"y": bi.TransferFunction.unknown(nb=1, na=1)})


def normal(samples, seed=0):
    return np.random.default_rng(seed).standard_normal(samples)


def first_order(u, pole=0.8, start=0.0):
    return lfilter([0, 0.5], [1, -pole], u, zi=[start])[0]


def fitted(model, data, taps=("u", "y"), **options):
    return bi.PEM(**options).attach(model, taps).fit(data)


def estimates(fit, *names):
    return [fit.params[name] for name in names]


def assert_near_truth(fit, plant, sigmas=4.5):
    assert fit.converged, fit
    for name, error in fit.stderr.items():
        assert abs(fit.params[name] - plant.params[name]) < sigmas * error, (name, fit)

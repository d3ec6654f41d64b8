"""The papers' examples with the random numbers, starts and constants that their check values were made with."""

import numpy as np
from scipy.signal import lfilter

import blockid as bi
from blockid import plants

S_NAMES = ["x.a[1]", "x.a[2]", "x.b[2]", "m.stribeck", "m.coulomb", "m.viscous", "w.a[1]", "w.a[2]", "w.b[2]"]
S_TRUTH = np.array([0.4, -0.2, 0.3, 1.0, 0.6, 0.4, 0.3, 0.4, 0.5])
H_NAMES = ["y.a[1]", "y.a[2]", "x.b[2]", "m.coefficients[1]", "m.coefficients[2]", "m.coefficients[3]"]
H_TRUTH = np.array([-1.35, 0.75, 1.68, 1.0, 0.5, 0.2])
H_PRODUCTS = [*H_NAMES[:2], *H_NAMES[3:], *(f"x.b[2] * {name}" for name in H_NAMES[3:])]
H_THETA = np.array([-1.35, 0.75, 1.0, 0.5, 0.2, 1.68, 0.84, 0.336])

AS_PUBLISHED = {"warmup": 0, "reflection": 0.95}
GRADIENT = AS_PUBLISHED | {"gain": 300, "energy": 10_000}


def draws(seed, samples):
    return np.random.default_rng(seed).standard_normal((samples, 2)).T


def h_data(seed, samples, std=0.5, ar=(), ma=()):
    u, e = draws(seed, samples)
    a = [1, -1.35, 0.75]
    clean = lfilter([0, 1, 1.68], a, u + 0.5 * u**2 + 0.2 * u**3)
    return {"u": u, "y": clean + lfilter([1, *ma], np.convolve(a, [1, *ar]), std * e), "clean": clean}


def h_model(ar=(), ma=()):
    return plants.example_h2(0.5, [1, *ar], [1, *ma], unknown=True)


def s_data(seed, samples, p=S_TRUTH, period=None):
    if period:
        random = np.random.default_rng(seed)
        u, e = np.resize(random.standard_normal(period), samples), random.standard_normal(samples)
    else:
        u, e = draws(seed, samples)
    x = lfilter([0, 1, p[2]], [1, *p[:2]], u)
    m = p[3] * (np.tanh(5 * x) - np.tanh(x)) + p[4] * np.tanh(5 * x) + p[5] * x
    y = lfilter([0, 1, p[8]], [1, *p[6:8]], m) + 0.1 * e
    return {"u": u, "m": m, "y": y, "q": 1.0 * (y > 0.5)}


def s_model(boxed=False):
    """`boxed` adds the cold start and the bounds of the reconstruction."""
    model = plants.example_s(unknown=True)
    pole, zero, level = bi.Free(0), bi.Free(0, -2, 2), bi.Free(0.1, 0, 5)
    box = [pole, pole, zero, level, level, bi.Free(0.1, 0.05, 5), pole, pole, zero]
    return model.with_params(dict(zip(S_NAMES, box, strict=True))) if boxed else model


def stribeck_plant():
    return plants.example_s().replace({"m": bi.Stribeck(coulomb=0.6, static=1.0, velocity=0.5, viscous=0.4)("x")})


def unselected_plant(seed):
    random = np.random.default_rng([seed, 1])
    low, high = [-0.7, -0.4, -0.8, 0.7, 0.3, 0.2, -0.7, -0.4, -0.8], [0.7, 0.6, 0.8, 1.2, 0.7, 0.6, 0.7, 0.6, 0.8]
    while True:
        p = random.uniform(low, high)
        if abs(p[0]) <= 0.8 * (1 + p[1]) and abs(p[6]) <= 0.8 * (1 + p[7]):
            return p


def error(estimate, truth):
    """In percent of the length of the true vector."""
    return 100 * np.linalg.norm(np.subtract(estimate, truth)) / np.linalg.norm(truth)


def picked(params, names):
    return np.array([params[name] for name in names])


def updated(identifier, model, taps, data):
    estimator = identifier.attach(model, taps)
    estimator.update(data)
    return estimator

"""Recursive least squares on ARX models. The answer is the last estimate; slow peers get only the first samples."""

from functools import partial

import numpy as np

from . import sandwich
from .case import Case

SAMPLES = 500_000


def record(order):
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    u, e = random.standard_normal((2, SAMPLES))
    a, b = [1, *random.uniform(-1, 1, order) / order], [0, *random.standard_normal(order)]
    return {"u": u, "y": lfilter(b, a, u) + lfilter([0.01], a, e), "order": order}


def counted(work, samples):
    work.count = samples
    return work


def regressors(u, y, order, samples):
    """Peers are handed these ready-made. blockid and the numba loop build their own."""
    from .by_hand import lags

    return lags((u[:samples], order), (-y[:samples], order)).T.copy()


def blockid(u, y, order, singly=False):
    import blockid as bi

    model = bi.plants.arx(order, order, offset=False)
    samples = [{"u": a, "y": b} for a, b in zip(u[:5000].tolist(), y[:5000].tolist(), strict=True)]

    def work():
        estimator = bi.RLS().attach(model, ["u", "y"])
        for sample in samples if singly else [{"u": u, "y": y}]:
            estimator.update(sample)
        estimates = estimator.params
        return [estimates[f"{field}[{lag}]"] for field in ("x.b", "y.a") for lag in range(1, order + 1)]

    return counted(work, len(samples) if singly else len(u))


def numba(u, y, order):
    """The size is a constant, and nothing is allocated or checked for a sample."""
    from numba import njit

    size = 2 * order

    @njit(fastmath=True, error_model="numpy")
    def run(u, y):
        theta, covariance, phi, gain = np.zeros(size), 1e6 * np.eye(size), np.zeros(size), np.zeros(size)
        for k in range(order, len(y)):
            for i in range(order):
                phi[i], phi[order + i] = u[k - 1 - i], -y[k - 1 - i]
            error, leverage = y[k], 1.0
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += covariance[i, j] * phi[j]
                gain[i] = total
                leverage += total * phi[i]
                error -= theta[i] * phi[i]
            share = 1 / leverage
            for i in range(size):
                scaled = gain[i] * share
                theta[i] += scaled * error
                for j in range(size):
                    covariance[i, j] -= scaled * gain[j]
        return theta

    return counted(lambda: run(u, y), len(u))


def padasip(u, y, order):
    from padasip.filters import FilterRLS

    rows = regressors(u, y, order, 5000)

    def work():
        estimator = FilterRLS(2 * order, mu=1.0, eps=1e-6, w="zeros")
        for reading, row in zip(y, rows, strict=False):
            estimator.adapt(reading, row)
        return estimator.w

    return counted(work, len(rows))


def jaxonomy(u, y, order):
    import jax.numpy as jnp
    import jaxonomy as jx
    from jaxonomy import library

    rows, builder = jnp.asarray(regressors(u, y, order, 50_000)), jx.DiagramBuilder()
    estimator = builder.add(library.RecursiveLeastSquares(1.0, 2 * order, P_0=1e6 * np.eye(2 * order)))
    for values, port in zip((rows, y[: len(rows)]), estimator.input_ports, strict=True):
        builder.connect(builder.add(sandwich.jaxonomy_source(values)).output_ports[0], port)
    run = sandwich.jaxonomy_run(builder.build(), estimator.output_ports[0], len(rows))
    return counted(lambda: run()[-1], len(rows))


def case(name, title, order, contenders, targets):
    return Case(name, title, partial(record, order), contenders, targets, tolerance=0.02, per="sample")


WHOLE = {"blockid": blockid, "numba": numba, "Jaxonomy": jaxonomy, "padasip": padasip}
SINGLY = {"blockid": partial(blockid, singly=True), "padasip": padasip}
CASES = [
    case("rls-8", "RLS over a record, 8 parameters", 4, WHOLE, {"numba": 1 / 1.5, "Jaxonomy": 30}),
    case("rls-32", "RLS over a record, 32 parameters", 16, WHOLE, {"numba": 1 / 1.5, "Jaxonomy": 10}),
    case("rls-step", "RLS, one sample a call, 8 parameters", 4, SINGLY, {}),
]

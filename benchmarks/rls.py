"""RLS through the graph, beside padasip and a hand-written numba loop, on ARX models.

Usage: python benchmarks/rls.py. Another script can call `compare(parameters)`. Needs padasip.
"""

import time

import numba
import numpy as np
import padasip
from scipy.signal import lfilter

import blockid as bi

SAMPLES, SINGLES, ROUNDS = 1_000_000, 3000, 5


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def step(theta, covariance, phi, gain, reading):
    size, error, leverage = len(theta), reading, 1.0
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


def hand_written(size):
    """What an expert would write: the size is a constant, and nothing is allocated or checked for a sample."""
    order = size // 2

    @numba.njit(fastmath=True, error_model="numpy")
    def run(u, y):
        theta, covariance, phi, gain = np.zeros(size), 1e6 * np.eye(size), np.zeros(size), np.zeros(size)
        for k in range(order, len(y)):
            for i in range(order):
                phi[i], phi[order + i] = u[k - 1 - i], -y[k - 1 - i]
            step(theta, covariance, phi, gain, y[k])
        return theta

    return run


def record(order):
    random = np.random.default_rng(0)
    u, e = random.standard_normal((2, SAMPLES))
    a, b = [1, *random.uniform(-1, 1, order) / order], [0, *random.standard_normal(order)]
    return u, lfilter(b, a, u) + lfilter([0.1], a, e)


def fastest(jobs):
    """The least CPU time of each job, taking turns, and what each returned."""
    seconds, results = dict.fromkeys(jobs, np.inf), {}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            started = time.process_time()
            results[name] = job()
            seconds[name] = min(seconds[name], time.process_time() - started)
    return seconds, results


def compare(parameters):
    """Nanoseconds for each sample, by contender. All are checked to give the same estimate."""
    order = parameters // 2
    u, y = record(order)
    model, by_hand = bi.plants.arx(order, order, offset=False), hand_written(parameters)
    names = [f"{field}[{lag}]" for field in ("x.b", "y.a") for lag in range(1, order + 1)]
    # padasip is handed its regressors ready-made. The others build theirs.
    rows = np.column_stack([x[order - lag :][:SINGLES] for x in (u, -y) for lag in range(1, order + 1)])
    readings = y[order:][:SINGLES]
    samples = [{"u": a, "y": b} for a, b in zip(u[:SINGLES].tolist(), y[:SINGLES].tolist(), strict=True)]
    online, theirs = bi.RLS().attach(model, ["u", "y"]), padasip.filters.FilterRLS(parameters, mu=1.0, w="zeros")
    fresh = [bi.RLS().attach(model, ["u", "y"]) for _ in range(ROUNDS)]

    def ours_over_record():
        estimator = fresh.pop()
        estimator.update({"u": u, "y": y})
        return estimator.params

    def theirs_over_record():
        other = padasip.filters.FilterRLS(parameters, mu=1.0, eps=1e-6, w="zeros")
        other.run(readings, rows)
        return other.w

    def ours_singly():
        for sample in samples:
            online.update(sample)

    def theirs_singly():
        for reading, row in zip(readings, rows, strict=True):
            theirs.adapt(reading, row)

    jobs = {
        "blockid, record": (ours_over_record, SAMPLES),
        "blockid, fit": (lambda: online.fit({"u": u, "y": y}), SAMPLES),
        "numba, record": (lambda: by_hand(u, y), SAMPLES),
        "padasip, record": (theirs_over_record, SINGLES),
        "blockid, single": (ours_singly, SINGLES),
        "padasip, single": (theirs_singly, SINGLES),
    }
    seconds, results = fastest({name: job for name, (job, _) in jobs.items()})
    ours = [results["blockid, record"][name] for name in names]
    np.testing.assert_allclose(ours, results["numba, record"], atol=1e-5)
    early = by_hand(u[: SINGLES + order], y[: SINGLES + order])
    np.testing.assert_allclose(results["padasip, record"], early, atol=1e-5)
    return {name: 1e9 * seconds[name] / count for name, (_, count) in jobs.items()}


if __name__ == "__main__":
    for size in (8, 32):
        ns = compare(size)
        print(f"{size} parameters, ns for each sample: " + "; ".join(f"{name} {x:,.0f}" for name, x in ns.items()))
        print(
            f"  over a record {ns['padasip, record'] / ns['blockid, record']:.0f}x as fast as padasip, "
            f"and {ns['blockid, record'] / ns['numba, record']:.2f}x the time of numba; "
            f"in single calls {ns['padasip, single'] / ns['blockid, single']:.1f}x as fast as padasip"
        )

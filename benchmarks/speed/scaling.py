"""Long records and large graphs. Where there is no peer, a case is compared with a smaller one of its kind."""

from functools import partial

import numpy as np

from . import fits, sandwich
from .case import Case


def simulating(blocks):
    def contender(u):
        import blockid as bi

        plant = bi.SignalGraph.series(blocks(bi))
        return lambda: plant.simulate({"u": u}, taps=["y"])["y"]

    return contender


def delayed(samples):
    return simulating(lambda bi: {"x": bi.Delay(samples), "y": bi.TransferFunction(*sandwich.FIRST)})


def taps(count):
    return np.sinc(np.arange(count) / 10 + 0.05)


def fir_lfilter(u):
    from scipy.signal import lfilter

    return lambda: lfilter(taps(500), 1, u)


def ladder(bi):
    """500 blocks: a lag and a saturation in turn."""
    lag, limit = bi.TransferFunction([0.9], [1, -0.1]), bi.Saturation(-2, 2)
    return {f"block {n}": limit if n % 2 else lag for n in range(499)} | {"y": bi.Gain(1.5)}


def ladder_lfilter(u):
    from scipy.signal import lfilter

    def work(x=u):
        for _ in range(249):
            x = np.clip(lfilter([0.9], [1, -0.1], x), -2, 2)
        return 1.5 * lfilter([0.9], [1, -0.1], x)

    return work


def with_output(contender, samples):
    u = fits.excitation(samples)["u"]
    return {"u": u, "y": contender(u)() + 0.01 * np.random.default_rng(1).standard_normal(samples)}


def fitting(blocks, *unknown):
    def contender(**data):
        import blockid as bi

        model = bi.SignalGraph.series(blocks(bi)).free(*unknown)
        estimator = bi.PEM().attach(model, ["u", "y"])
        return lambda: list(map(estimator.fit(data).params.get, model.layout.unknown_names()))

    return contender


def fir(count):
    return lambda bi: {"y": bi.TransferFunction(taps(count))}


def fir_least_squares(count, u, y):
    from scipy.linalg import solve

    def work():
        rows = np.lib.stride_tricks.sliding_window_view(np.pad(u, (count - 1, 0)), count)[:, ::-1].copy()
        return solve(rows.T @ rows, rows.T @ y, assume_a="pos")

    return work


def fir_fit(count, samples, name=""):
    data = partial(with_output, simulating(fir(count)), samples)
    contenders = {"blockid": fitting(fir(count), "y"), "scipy": partial(fir_least_squares, count)}
    title = f"Fit {count} free taps, {samples:,} samples ({16 * samples / 1e6:g} MB of data)"
    return Case(name or f"fit-fir-{count}", title, data, contenders, tolerance=1e-3, memory=True)


def shortened(contender, samples):
    return lambda kind, u, y: contender(kind, u=u[:samples], y=y[:samples])


def many_graphs(count):
    def contender(u):
        import blockid as bi

        def work():
            for n in range(count):
                block = bi.Polynomial([float(bit) / 2 for bit in f"{n + 2**13:b}"])
                bi.SignalGraph.series({"y": block}).simulate({"u": u})
            return np.zeros(count)

        bi.SignalGraph.series({"y": bi.Abs()}).simulate({"u": u})
        return work

    return contender


CASES = [
    Case(
        "delay",
        "A delay of 10,000 samples",
        partial(fits.excitation, 10**6),
        {"blockid": delayed(10_000), "a delay of 1": delayed(1)},
        {"a delay of 1": 0.8},
        None,
        "sample",
    ),
    Case(
        "fir",
        "A filter of 500 taps",
        partial(fits.excitation, 10**5),
        {"blockid": simulating(fir(500)), "lfilter": fir_lfilter},
        per="sample",
    ),
    Case(
        "ladder",
        "500 blocks",
        partial(fits.excitation, 20_000),
        {"blockid": simulating(ladder), "lfilter": ladder_lfilter},
        per="sample",
    ),
    fir_fit(200, 10_000),
    fir_fit(500, 10_000),
    fir_fit(200, 500_000, "fit-fir-long"),
    Case(
        "fit-ladder",
        "Fit the first and last of 500 blocks, 5,000 samples",
        partial(with_output, ladder_lfilter, 5000),
        {"blockid": fitting(ladder, "block 0.a", "y")},
    ),
    Case(
        "fit-long",
        "Box-Jenkins, 10,000,000 samples (160 MB of data)",
        partial(fits.linear_record, "box_jenkins", 10**7),
        {"blockid": fits.linear_blockid, "a tenth of them": shortened(fits.linear_blockid, 10**6)},
        {"a tenth of them": 0.09},
        tolerance=0.01,
        memory=True,
    ),
    Case(
        "many-graphs",
        "Build and run 5,000 different graphs",
        partial(fits.excitation, 10),
        {"blockid": many_graphs(5000), "500 of them": many_graphs(500)},
        per="graph",
        tolerance=None,
        memory=True,
    ),
]

"""Batch fits from no starting values. The answers are the estimates, or what is left of the output."""

from functools import partial
from itertools import islice

import numpy as np

from . import by_hand
from .case import Case

B, A, AR, MA = [0, 1, 0.5], [1, -1.5, 0.7], [1, -0.8], [1, 0.5]
NAMES = {
    "armax": ["x.b[1]", "x.b[2]", "y.a[1]", "y.a[2]", "v.ma[1]"],
    "oe": ["x.b[1]", "x.b[2]", "x.a[1]", "x.a[2]"],
    "box_jenkins": ["x.b[1]", "x.b[2]", "x.a[1]", "x.a[2]", "v.ma[1]", "v.ar[1]"],
    "arx": ["x.b[1]", "x.b[2]", "y.a[1]", "y.a[2]"],
}
TITLES = {"arx": "ARX", "armax": "ARMAX", "oe": "Output error", "box_jenkins": "Box-Jenkins"}
PLANTS, NOISE = 4, 0.01


def excitation(samples):
    return {"u": np.random.default_rng(0).standard_normal(samples)}


def linear_record(kind, samples):
    import blockid as bi

    noise = {"armax": [MA], "box_jenkins": [AR, MA]}.get(kind, [])
    plant = getattr(bi.plants, kind)(B, A, *noise, std=0.5)
    return {
        "kind": kind,
        **plant.simulate(excitation(samples), seed=0, taps=["u", "y"]),
    }


def linear_blockid(kind, **data):
    import blockid as bi

    estimator = bi.PEM().attach(getattr(bi.plants, kind)(offset=False), ["u", "y"])

    def work():
        fit = estimator.fit(data)
        assert fit.converged and all(fit.stderr.values())
        return [fit.params[name] for name in NAMES[kind]]

    return work


def linear_scipy(kind, u, y):
    return lambda: getattr(by_hand, kind)(u, y)[0]


def linear_pysib(kind, u, y):
    import pysib

    return {
        "arx": lambda: pysib.arx(u, y, 2, 2, 1)[0][[2, 3, 0, 1]],
        "armax": lambda: pysib.armax(u, y, 2, 2, 1, 1)[0][[2, 3, 0, 1, 4]],
        "oe": lambda: pysib.oe(u, y, 2, 2, 1)[0],
        "box_jenkins": lambda: pysib.bj(u, y, 2, 1, 1, 2, 1)[0][[0, 1, 4, 5, 2, 3]],
    }[kind]


def linear_sippy(kind, u, y):
    from sippy_unipi import system_identification

    method, orders = {
        "arx": ("ARX", [2, 2, 0]),
        "armax": ("ARMAX", [2, 2, 1, 0]),
        "oe": ("OE", [2, 2, 0]),
        "box_jenkins": ("BJ", [2, 1, 1, 2, 0]),
    }[kind]

    def work():
        plant = system_identification(y, u, method, **{f"{method}_orders": orders}).G
        return [*plant.num[0][0][:2], *plant.den[0][0][1:3]]

    return work


def arx_sysidentpy(kind, u, y):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def work():
        options = {"order_selection": False, "n_terms": 4, "ylag": 2, "xlag": 2}
        model = FROLS(basis_function=Polynomial(degree=1), estimator=LeastSquares(), **options)
        model.fit(X=u[:, None], y=y[:, None])
        terms = dict(zip(model.final_model.ravel(), model.theta.ravel(), strict=True))
        return [terms[2001], terms[2002], -terms[1001], -terms[1002]]

    return work


def linear_case(kind, samples, peers):
    contenders = {"blockid": linear_blockid, "scipy": linear_scipy} | peers
    targets = {"scipy": 1, "SIPPY": 20, "pysib": 20} if samples == 10_000 and kind != "arx" else {}
    name = kind.replace("_", "-") + {500: "-small", 10_000: "", 1_000_000: "-large"}[samples]
    title = f"{TITLES[kind]}, {samples:,} samples"
    return Case(name, title, partial(linear_record, kind, samples), contenders, targets, tolerance=2 / samples**0.5)


def sandwich_records():
    """Random plants: two resonances round a cubic. `restarts` is what scipy needs to fit them all."""
    from scipy.signal import lfilter

    random = np.random.default_rng(8)

    def resonance(x):
        radius, angle, zero = random.uniform([0.5, 0.2, -1.5], [0.95, 2.5, 1.5])
        x = lfilter([0, 1, zero], [1, -2 * radius * np.cos(angle), radius**2], x)
        return x / x.std()

    inputs = random.standard_normal((PLANTS, 20_000))
    cubics = random.standard_normal((PLANTS, 4)) * [0.25, 0.5, 1, 0]
    clean = [resonance(np.polyval(cubic, resonance(u))) for u, cubic in zip(inputs, cubics, strict=True)]
    outputs = clean + NOISE * random.standard_normal(inputs.shape)
    attempts = map(by_hand.wiener_hammerstein, inputs, outputs)
    restarts = max(next(n for n, error in enumerate(errors, 1) if error < 1.05 * NOISE) for errors in attempts)
    return {"inputs": inputs, "outputs": outputs, "restarts": restarts}


def sandwich_blockid(inputs, outputs, restarts):
    import blockid as bi

    estimator = bi.PEM().attach(bi.plants.wiener_hammerstein(offset=False), ["u", "y"])
    return lambda: [estimator.fit({"u": u, "y": y}).params["v.std"] for u, y in zip(inputs, outputs, strict=True)]


def sandwich_scipy(inputs, outputs, restarts):
    return lambda: [min(islice(errors, restarts)) for errors in map(by_hand.wiener_hammerstein, inputs, outputs)]


def jax_sysid_model(states, step, output, start, **loss):
    import jax
    from jax_sysid.models import Model

    jax.config.update("jax_enable_x64", True)
    model = Model(states, 1, 1, state_fcn=jax.jit(step), output_fcn=jax.jit(output))
    model.init(params=[np.array(start, dtype=float)])
    model.loss(rho_x0=0, rho_th=0, train_x0=False, **loss)
    model.optimization(adam_epochs=0, lbfgs_epochs=1000, iprint=-1)
    return model


def sandwich_jax_sysid(inputs, outputs, restarts):
    import jax.numpy as jnp

    def step(x, u, parameters):
        p = parameters[0]
        m = x[0] * (p[3] + x[0] * (p[4] + x[0] * p[5]))
        first = [x[1] + u[0] - p[1] * x[0], p[0] * u[0] - p[2] * x[0]]
        return jnp.array([*first, x[3] + m - p[7] * x[2], p[6] * m - p[8] * x[2]])

    def error(u, y):
        model = jax_sysid_model(4, step, lambda x, u, p: x[2:3], 0.1 * np.random.default_rng(0).standard_normal(9))
        model.fit(y, u)
        return np.std(model.predict(np.zeros(4), u[:, None])[0][:, 0] - y)

    return lambda: list(map(error, inputs, outputs))


def binary_record():
    import blockid as bi

    plant = bi.plants.oe(B, A, std=1.0, sensor=bi.Quantizer.binary(0.5))
    return dict(plant.simulate(excitation(10_000), seed=0, taps=["u", "q"]))


def binary_blockid(**data):
    import blockid as bi

    model = bi.plants.oe(std=1.0, offset=False, sensor=bi.Quantizer.binary(0.5))
    estimator = bi.PEM().attach(model, ["u", "q"])

    def work():
        fit = estimator.fit(data)
        return [fit.params[name] for name in NAMES["oe"]]

    return work


def binary_jax_sysid(u, q):
    import jax.numpy as jnp
    from jax.scipy.special import log_ndtr

    def step(x, u, parameters):
        p = parameters[0]
        return jnp.array([x[1] + p[0] * u[0] - p[2] * x[0], p[1] * u[0] - p[3] * x[0]])

    def loss(predicted, read):
        return -jnp.mean(log_ndtr((2 * read - 1) * (predicted - 0.5)))

    def work():
        model = jax_sysid_model(2, step, lambda x, u, p: x[:1], [0.1, 0.1, 0, 0], output_loss=loss)
        model.fit(q, u)
        return model.params[0]

    return work


TOOLBOXES = {"SIPPY": linear_sippy, "pysib": linear_pysib}
CASES = [
    linear_case("arx", 10_000, TOOLBOXES | {"SysIdentPy": arx_sysidentpy}),
    linear_case("armax", 500, TOOLBOXES),
    linear_case("armax", 10_000, TOOLBOXES),
    linear_case("oe", 10_000, TOOLBOXES),
    linear_case("box_jenkins", 10_000, TOOLBOXES),
    linear_case("box_jenkins", 1_000_000, {}),
    Case(
        "wiener-hammerstein",
        f"{PLANTS} Wiener-Hammerstein plants, 20,000 samples each",
        sandwich_records,
        {"blockid": sandwich_blockid, "scipy": sandwich_scipy, "jax-sysid": sandwich_jax_sysid},
        {"scipy": 2, "jax-sysid": 10},
        tolerance=0.05,
    ),
    Case(
        "binary",
        "Second-order plant behind a binary sensor, 10,000 samples",
        binary_record,
        {
            "blockid": binary_blockid,
            "scipy": lambda u, q: lambda: by_hand.binary(u, q, 0.5)[0],
            "jax-sysid": binary_jax_sysid,
        },
        {"scipy": 2, "jax-sysid": 10},
        tolerance=0.01,
    ),
]

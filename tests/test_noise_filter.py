"""The traced Kalman filter against statsmodels, closed forms and plain sampling."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

import blockid as bi
from blockid import ARMANoise, Input, Quantizer, SignalGraph, Sum
from blockid import TransferFunction as TF
from blockid.graph.compiler import Program, compile_program
from blockid.identify.kalman import kalman_filter
from blockid.identify.taps import Taps

DISTURBED = {
    "u": Input(),
    "d": ARMANoise(std=0.5),
    "force": Sum("++")("u", "d"),
    "x": TF([0, 0.8], [1, -0.7])("force"),
    "v": ARMANoise(std=0.4),
    "y": Sum("++")("x", "v"),
}
TWO_TAPS = DISTURBED | {"w": TF([0, 0.5], [1, -0.8])("x"), "n": ARMANoise(std=0.2), "z": Sum("++")("w", "n")}
LOOP = DISTURBED | {"force": Sum("++-")("u", "d", "y"), "x": TF([0, 0.8], [1, -1.1])("force")}
COLOURED = DISTURBED | {"d": bi.Constant(0.0), "v": ARMANoise([1, -0.9], [1, 0.4], 0.3)}


def record(blocks, taps, missing=0.0, samples=500, seed=0):
    random = np.random.default_rng(seed)
    data = dict(SignalGraph(blocks).simulate({"u": random.standard_normal(samples)}, seed=seed))
    return data | {tap: np.where(random.random(samples) < missing, np.nan, data[tap]) for tap in taps}


def fitted(blocks, taps, data):
    unknown = [key for key, block in blocks.items() if isinstance(block, TF | ARMANoise)]
    return bi.PEM(initial="rest").attach(SignalGraph(blocks).free(*unknown), ["u", *taps]).fit(data)


def reference(readings, drive, transition, design, shocks, sensors, first=0.0):
    """x[k+1] = transition x + drive + shocks e, y = design x + sensors e', with x[0] = first e."""
    size = len(transition)
    model = KalmanFilter(len(readings), size, k_posdef=1, tolerance=0)
    model.bind(np.column_stack(readings))
    model["transition"], model["design"], model["state_intercept"] = transition, design, np.array(drive)
    model["selection"], model["state_cov"], model["obs_cov"] = np.c_[shocks], [[1.0]], np.diag(sensors) ** 2
    model.initialize_known(np.zeros(size), np.outer(first, first) * np.ones((size, size)))
    return model.filter()


def first_order(p, data, feedback=0.0):
    b, drive = p["x.b[1]"], data["u"] - (data["y"] if feedback else 0)
    return reference([data["y"]], [b * drive], [[-p["x.a[1]"]]], [[1.0]], [b * p["d.std"]], [p["v.std"]])


def two_taps(p, data):
    b, transition = p["x.b[1]"], [[-p["x.a[1]"], 0], [p["w.b[1]"], -p["w.a[1]"]]]
    readings, drive = [data["y"], data["z"]], [b * data["u"], 0 * data["u"]]
    return reference(readings, drive, transition, np.eye(2), [b * p["d.std"], 0], [p["v.std"], p["n.std"]])


def coloured(p, data):
    transition = [[-p["x.a[1]"], 0, 0], [0, -p["v.ar[1]"], 1], [0, 0, 0]]
    drive, shocks = np.outer([p["x.b[1]"], 0, 0], data["u"]), p["v.std"] * np.array([0, 1, p["v.ma[1]"]])
    return reference([data["y"]], drive, transition, [[1.0, 1, 0]], shocks, [0.0], first=shocks)


@pytest.mark.parametrize(
    ("blocks", "taps", "missing", "independent", "unscored"),
    [
        pytest.param(DISTURBED, ["y"], 0.0, first_order, 1, id="two sources"),
        pytest.param(DISTURBED, ["y"], 0.3, first_order, 1, id="two sources with gaps"),
        pytest.param(LOOP, ["y"], 0.0, lambda p, data: first_order(p, data, 1.0), 1, id="unstable plant in a loop"),
        pytest.param(TWO_TAPS, ["y", "z"], 0.2, two_taps, 2, id="two taps with gaps"),
        pytest.param(COLOURED, ["y"], 0.3, coloured, 0, id="coloured noise with gaps"),
    ],
)
def test_the_likelihood_is_that_of_statsmodels_and_at_its_maximum(blocks, taps, missing, independent, unscored):
    data = record(blocks, taps, missing)
    fit = fitted(blocks, taps, data)

    def likelihood(changes):
        return independent({**fit.params, **changes}, data).llf_obs[unscored:].sum()

    assert fit.converged and fit.likelihood == "Kalman filter"
    assert fit.log_likelihood == pytest.approx(likelihood({}), abs=1e-8, rel=0)
    for name, error in fit.stderr.items():
        assert all(likelihood({name: fit.params[name] + step * error}) < fit.log_likelihood for step in (-0.05, 0.05))


def test_hidden_signals_and_their_errors_are_those_of_statsmodels():
    data = record(TWO_TAPS, ["y", "z"], missing=0.2, samples=2000)
    fit = fitted(TWO_TAPS, ["y", "z"], data)
    other = two_taps(fit.params, data)
    for row, name in enumerate("xw"):
        np.testing.assert_allclose(fit.signals[name], other.filtered_state[row], atol=1e-9)
        # The estimates add a little to the variance that the filter leaves.
        ratio = fit.signal_std[name][2:] / np.sqrt(other.filtered_state_cov[row, row, 2:])
        assert ratio.min() >= 1 - 1e-9 and 1.0005 < ratio.mean() < 1.02
    assert not fit.signal_std["u"].any()


def test_without_hidden_noise_the_error_of_a_signal_is_that_of_the_estimates():
    plant = SignalGraph({"u": Input(), "x": bi.Gain(2.0)("u"), "v": ARMANoise(std=0.5), "y": Sum("++")("x", "v")})
    data = plant.simulate({"u": np.linspace(-1, 1, 200)}, seed=0)
    fit = bi.PEM().attach(plant.free("x", "v"), ["u", "y"]).fit([data, data])
    assert len(fit.signal_std) == 2
    np.testing.assert_allclose(fit.signal_std[1]["x"], np.abs(data["u"]) * fit.stderr["x.k"], rtol=1e-6)


def moments(block, means, spreads):
    """What the filter makes of a block's output for independent normal inputs, with no reading to go by."""
    blocks = {}
    for i, (mean, spread) in enumerate(zip(means, spreads, strict=True)):
        blocks |= {f"m{i}": bi.Constant(mean), f"d{i}": ARMANoise(std=spread), f"z{i}": Sum("++")(f"m{i}", f"d{i}")}
    blocks |= {"f": block(*(f"z{i}" for i in range(len(means)))), "c": bi.Constant(bi.Free(0.0))}
    taps = Taps(SignalGraph(blocks | {"v": ARMANoise(std=1.0), "y": Sum("+++")("f", "c", "v")}), ["y"])
    step, values = kalman_filter(taps.graph, taps.sensors, None, gaps=True), taps.graph.layout.values
    kernel = compile_program(Program(len(values), step.states, step.updates, [step.signals["f"], step.spreads["f"]]))
    states = kernel.initial_states(np.zeros((1, len(step.states))))
    return kernel.run(np.array([values]), states, [np.full(1, np.nan)] * 2, 1).outputs[:, 0, 0]


@pytest.mark.parametrize(
    ("block", "tolerance"),
    [
        (bi.Polynomial([0.1, 1, -0.4, 0.3]), 1e-4),
        (bi.Saturation(-0.2, 0.6), 1e-4),
        (bi.DeadZone(-0.2, 0.6), 1e-4),
        (bi.Abs(), 1e-4),
        (Quantizer([-0.3, 0.1, 0.9], levels=[-2, 0, 1, 5]), 1e-4),
        (bi.Stribeck(0.6, 1.0, 0.8, 0.4), 2e-3),
        (Quantizer.uniform(0.4), 1e-4),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_curve_gives_the_mean_and_variance_of_its_output(block, tolerance):
    draws = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000, 0.3, 0.5)
    output = SignalGraph.series({"f": block}).simulate({"u": draws})["f"]
    assert moments(block, [0.3], [0.5]) == pytest.approx([output.mean(), output.std()], rel=tolerance, abs=tolerance)


def test_a_function_of_several_uncertain_values():
    block = bi.Function(lambda a, b: a * b + a * a)
    mean, spread = moments(block, [1.0, 2.0], [0.3, 0.2])
    assert mean == pytest.approx(2 + 1 + 0.3**2)
    assert spread**2 == pytest.approx((4 * 0.3) ** 2 + 2 * 0.3**4 + 0.2**2 + (0.3 * 0.2) ** 2, rel=3e-3)

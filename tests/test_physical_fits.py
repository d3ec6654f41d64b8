"""Physical blocks and the user's equations, recovered from no starting values."""

import numpy as np
import pytest
from physical_plants import NAMES, trial

import blockid as bi

PEM = bi.PEM(progress=False)
UNITS = {"plain": (1.0, 1.0, 1.0), "small": (1e3, 1e-4, 1e-3), "large": (1e-3, 1e5, 60.0)}


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("name", NAMES)
def test_a_rig_is_recovered_in_any_units(name, units):
    plant, fit, error = trial(name, *UNITS[units], seed=list(UNITS).index(units))
    assert fit.converged
    assert error < 0.3
    if name != "state space":  # Its canonical form has other entries.
        found = {x: value for x, value in fit.params.items() if x in fit.stderr}
        lags = sorted(x for x in found if "time_constants" in x)
        found |= dict(zip(lags, sorted((found[x] for x in lags), reverse=True), strict=True))
        for x, value in found.items():
            assert value == pytest.approx(plant.params[x], rel=0.01, abs=5 * np.nan_to_num(fit.stderr[x])), x


def measured_run(plant, seed=0, samples=1000):
    random = np.random.default_rng(seed)
    u = random.uniform(-1, 1, samples // 10).repeat(10)
    y = plant.simulate({"u": u})["y"]
    return {"u": u, "y": y + 0.01 * y.std() * random.standard_normal(samples)}


def test_a_parameter_is_shared_between_an_ode_and_a_block():
    def lag(x, u, time):
        return (np.tanh(u) - x[0]) / time

    def rig(time, gain):
        blocks = {"x": bi.ODE(lag, 1, {"time": time}), "y": bi.ProcessModel(gain, [time])}
        return bi.SignalGraph.series(blocks, dt=1e-4)

    fit = PEM.attach(rig(bi.Free(name="time"), bi.Free()), ["u", "y"]).fit(measured_run(rig(8e-4, -300.0)))
    assert fit.params["x.time"] == fit.params["y.time_constants[0]"] == pytest.approx(8e-4, rel=0.01)
    assert fit.stderr["x.time"] == fit.stderr["y.time_constants[0]"] < 8e-6
    assert fit.params["y.gain"] == pytest.approx(-300, rel=0.01)


@pytest.mark.parametrize("lower", [bi.Free(), 0.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_dead_zone_that_is_not_there_stays_a_valid_block(lower, seed):
    data = measured_run(bi.SignalGraph.series({"y": bi.Polynomial([0.05, 1, 0, -0.2])}), seed)
    model = bi.SignalGraph.series({"m": bi.DeadZone(lower, bi.Free()), "y": bi.Gain(bi.Free())})
    fit = PEM.attach(model, ["u", "y"]).fit(data)
    assert fit.graph["m"].lower <= fit.graph["m"].upper
    assert np.allclose(fit.graph.simulate({"u": data["u"]})["y"], fit.compare().simulated["y"])


@pytest.mark.parametrize("factor", [2, 4])
def test_oversampling_removes_an_alias(factor):
    # The 10th harmonic of |sin| has amplitude 4 / (99 pi), and here folds down to 20 cycles in the record.
    u = np.sin(2 * np.pi * 0.098 * np.arange(1100))
    graph = bi.SignalGraph.series({"y": bi.Abs()})
    sampled, between = (
        np.abs(np.fft.rfft(x.simulate({"u": u})["y"][100:])) / 500
        for x in (graph, bi.plants.oversample(graph, "y", factor))
    )
    assert sampled[20] == pytest.approx(4 / (99 * np.pi), rel=0.02)
    assert between[20] < 0.1 * sampled[20]
    assert between[0] == pytest.approx(4 / np.pi, rel=0.01)


def test_an_oversampled_curve_has_one_set_of_unknowns_and_a_pinned_scale():
    blocks = {"x": bi.TransferFunction([0, 1], [1, -0.8]), "y": bi.Polynomial([0, 1, 0.3, -0.05])}
    plant = bi.SignalGraph.series(blocks)
    model = bi.plants.oversample(plant.free("x", "y"), "y")
    fit = PEM.attach(model, ["u", "y"]).fit(measured_run(bi.plants.oversample(plant, "y")))
    assert list(fit.pinned) == ["x.b[1]"]
    assert fit.graph["y.curve"].coefficients == fit.graph["y.curve1"].coefficients
    assert fit.graph["y.curve"].coefficients == pytest.approx([0, 1, 0.3, -0.05], rel=0.02)


@pytest.mark.parametrize(("key", "factor"), [("u", 2), ("x", 2), ("nope", 2), ("y", 1)])
def test_only_a_static_block_is_oversampled(key, factor):
    graph = bi.SignalGraph.series({"x": bi.Delay(1), "y": bi.Abs()})
    with pytest.raises(bi.BlockidError, match=f"{key}|factor"):
        bi.plants.oversample(graph, key, factor)

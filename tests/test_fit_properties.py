"""What must hold of a fit on any graph: it is the optimum, whatever the names, the order and the units."""

import numpy as np
import pytest
from fitting import fitted, normal
from random_graphs import STATIC, blocks_of, plain_loop, random_stages

import blockid as bi

SAMPLES, FILTERS, CURVES = 600, ("x0", "x1", "x2"), ("m0", "m1", "m2")
TAPS = ["u", *CURVES]


@pytest.fixture(scope="module", params=[1, 5, 9])
def rig(request):
    """A random plant, its record from a plain loop, and the fit of its filters from no start."""
    stages, u = random_stages(request.param, count=3), 3 * normal(SAMPLES, request.param)
    clean, rng = plain_loop(stages, u), np.random.default_rng(100 + request.param)
    data = {"u": u} | {tap: clean[tap] + 0.05 * clean[tap].std() * rng.standard_normal(SAMPLES) for tap in CURVES}
    plant = bi.SignalGraph(blocks_of(stages))
    return plant, data, fitted(plant.free(*FILTERS), data, TAPS)


def assert_same_estimates(fit, other, rename=str):
    assert other.converged
    for name, error in fit.stderr.items():
        assert other.params[rename(name)] == pytest.approx(fit.params[name], abs=0.05 * error), name
        assert other.stderr[rename(name)] == pytest.approx(error, rel=0.05), name


def test_a_cold_start_is_as_good_as_a_start_at_the_truth(rig):
    plant, data, fit = rig
    assert fit.converged
    assert fit.log_likelihood > fitted(plant.free(*FILTERS, keep=True), data, TAPS, effort=0).log_likelihood - 0.5


def test_the_order_of_blocks_and_taps_changes_no_bit(rig):
    _, data, fit = rig
    keys = np.random.default_rng(0).permutation(list(fit.model.blocks)).tolist()
    other = fitted(bi.SignalGraph({key: fit.model[key] for key in keys}), data, TAPS[::-1])
    assert dict(other.params) == dict(fit.params)


def test_nesting_and_the_units_of_the_taps_change_nothing(rig):
    _, data, fit = rig
    units = {"m0": 1e6, "m1": -1e-7, "m2": 3.0}
    sensors = {tap: bi.Gain(unit)(f"plant.{tap}") for tap, unit in units.items()}
    model = bi.SignalGraph({"u": bi.Input(), "drive": bi.Gain(1e9)("u"), "plant": fit.model("drive"), **sensors})
    scaled = {"u": data["u"] / 1e9} | {tap: data[tap] * unit for tap, unit in units.items()}
    assert_same_estimates(fit, fitted(model, scaled, TAPS), rename="plant.{}".format)


def test_a_record_given_twice_halves_the_variances():
    plant = bi.SignalGraph.series({"x": bi.TransferFunction([0, 1], [1, -0.6]), "y": STATIC["friction"][0]})
    u = normal(SAMPLES)
    data = {"u": u, "y": plant.simulate({"u": u})["y"] + 0.02 * normal(SAMPLES, 1)}
    once, twice = fitted(plant.free("x"), data), fitted(plant.free("x"), [data, data])
    for name, error in once.stderr.items():
        assert twice.params[name] == pytest.approx(once.params[name], abs=0.01 * error)
        assert twice.stderr[name] == pytest.approx(error / np.sqrt(2), rel=0.01)


ACTUATORS = {
    "saturation": lambda size, dt: bi.Saturation(-0.5 * size, 0.7 * size),
    "dead zone": lambda size, dt: bi.DeadZone(-0.2 * size, 0.3 * size),
    "rate limit": lambda size, dt: bi.RateLimiter(0.1 * size / dt),
}


@pytest.mark.parametrize("actuator", ACTUATORS)
def test_physical_parameters_follow_the_units_of_input_output_and_time(actuator):
    u, noise, found = bi.plants.steps(SAMPLES, hold=15), 0.05 * normal(SAMPLES), []
    for size, reading, dt in [(1, 1, 1), (1e-9, 1e6, 1e-6), (1e7, 1e-8, 3600)]:
        lag = bi.ProcessModel(2 * reading / size, [8 * dt])
        plant = bi.SignalGraph.series({"f": ACTUATORS[actuator](size, dt), "y": lag}, dt=dt)
        y = plant.simulate({"u": size * u})["y"] + reading * noise
        fit = fitted(plant.free("f", "y"), {"u": size * u, "y": y})
        assert fit.converged
        found.append([fit.params[name] / plant.params[name] for name in fit.stderr])
    assert found[0] == pytest.approx(np.ones(len(found[0])), rel=0.05)
    assert found[1] == pytest.approx(found[0], rel=1e-3)
    assert found[2] == pytest.approx(found[0], rel=1e-3)

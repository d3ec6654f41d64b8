import numpy as np
import pytest
import scipy.signal

import blockid as bi
from blockid.graph.polynomials import transfer_polynomials

TF = bi.TransferFunction


def assert_is(block, b, a):
    np.testing.assert_allclose(block.b, b, rtol=1e-9)
    np.testing.assert_allclose(block.a, a, rtol=1e-9)


def loop(plant):
    return bi.SignalGraph({"r": bi.Input(), "e": bi.Sum("+-")("r", "y"), "u": bi.Gain(2)("e"), "y": plant("u")}, dt=0.1)


def test_a_loop_is_closed_from_its_reference_and_open_from_within():
    graph = loop(TF([0, 0.5], [1, -0.9]))
    assert_is(bi.linearize(graph, "r", "y"), [0, 1], [1, 0.1])
    assert_is(bi.linearize(graph, "r", "e"), [1, -0.9], [1, 0.1])
    assert_is(bi.linearize(graph, "u", "y"), [0, 0.5], [1, -0.9])
    assert_is(bi.linearize(graph, "y", "r"), [0], [1])
    assert_is(bi.linearize(graph, "u", "u"), [1], [1])
    assert bi.linearize(graph, "r", "y").sample_time == 0.1


def test_a_long_delay_in_a_loop_stays_exact():
    found = bi.linearize(loop(TF([0] * 200 + [0.001], [1, -0.99])), "r", "y")
    assert_is(found, [0] * 200 + [0.002], [1, -0.99] + [0] * 198 + [0.002])


def test_tiny_and_huge_gains_keep_every_term():
    graph = bi.SignalGraph.series({"x": TF([2e-16, 1e-16], [1, -0.5]), "y": TF([0, 5e14], [1, -0.8])})
    assert_is(bi.linearize(graph, "u", "y"), [0, 0.1, 0.05], [1, -1.3, 0.4])


def test_a_nonlinear_loop_is_linearized_where_it_settles():
    """x[k+1] = 0.5 x + u - 0.1 x^3 rests at x = 1 under u = 0.6, where its pole is 0.5 - 0.3."""
    graph = bi.SignalGraph(
        {
            "u": bi.Input(),
            "v": bi.ARMANoise(),
            "f": bi.Polynomial([0, 0.5, 0, -0.1])("x"),
            "s": bi.Sum("+++")("u", "f", "v"),
            "x": bi.Delay(1)("s"),
        }
    )
    assert_is(bi.linearize(graph, "u", "x"), [0, 1], [1, -0.5])
    for point in ({"at": {"u": 0.6}}, {"at": {"x": 1}}, {"state": {"x": [1]}}):
        assert_is(bi.linearize(graph, "u", "x", **point), [0, 1], [1, -0.2])


def test_an_unstable_steady_state_is_found():
    graph = bi.SignalGraph.series({"x": TF([0, 1], [1, -1.5]), "y": bi.Polynomial([0, 0, 1])})
    assert_is(bi.linearize(graph, "u", "y", {"u": 1}), [0, -4], [1, -1.5])


DRIVE = bi.SignalGraph(
    {
        "force": bi.Input(),
        "friction": bi.Stribeck(1, 1.5, 0.1, 0.4)("speed"),
        "net": bi.Sum("+-")("force", "friction"),
        "speed": TF([0, 0.01], [1, -1])("net"),
        "position": TF([0, 0.01], [1, -1])("speed"),
        "encoder": bi.Quantizer.uniform(0.001)("position"),
        "switch": bi.Quantizer.binary(1)("speed"),
    }
)


def test_a_drive_at_constant_speed_though_its_position_never_settles():
    pole = 1 - 0.01 * 0.4
    assert_is(bi.linearize(DRIVE, "force", "encoder", {"force": 3}), [0, 0, 1e-4], [1, -1 - pole, pole])
    slope = 0.4 - 0.5 * 2 / 0.1 * np.exp(-1)
    assert_is(bi.linearize(DRIVE, "force", "speed", {"speed": 0.1}), [0, 0.01], [1, -1 + 0.01 * slope])


def test_it_predicts_a_small_simulated_disturbance():
    graph = bi.SignalGraph.series(
        {
            "x": TF([0.2, 1, 0.3], [1, 0.4, -0.2]),
            "m": bi.SmoothFriction(0.4, 0.6, 0.4),
            "y": TF([0, 1], [1, -0.9]),
        }
    )
    wiggle = np.r_[np.zeros(500), np.random.default_rng(0).normal(size=100)]
    y = graph.simulate({"u": 0.3 + 1e-6 * wiggle})["y"]
    found = bi.linearize(graph, "u", "y", {"u": 0.3})
    np.testing.assert_allclose(
        (y[500:] - y[499]) / 1e-6, scipy.signal.lfilter(found.b, found.a, wiggle[500:]), atol=1e-4
    )


@pytest.mark.parametrize("order", range(1, 9))
def test_elimination_matches_scipy(order):
    rng = np.random.default_rng(order)
    for density in (0.4, 1):
        system = rng.normal(size=(order + 1, order + 1)) * (rng.random((order + 1, order + 1)) < density)
        b, a = scipy.signal.ss2tf(system[:-1, :-1], system[:-1, -1:], system[-1:, :-1], system[-1:, -1:])
        for ours, theirs in zip(transfer_polynomials(system), (b[0], a), strict=True):
            np.testing.assert_allclose(np.pad(ours, (0, order + 1 - len(ours))), theirs, atol=1e-9)


@pytest.mark.parametrize(
    ("graph", "arguments", "cause"),
    [
        (DRIVE, ("force", "sped"), "Did you mean 'speed'"),
        (DRIVE, ("force", "speed", {"force": [1, 2]}), "finite numbers"),
        (DRIVE, ("force", "speed"), "'friction' has no useful slope at 0"),
        (DRIVE, ("force", "switch", {"force": 3}), "'switch' has no useful slope"),
        (DRIVE.free("friction"), ("force", "speed"), "'friction.coulomb'.*unknown"),
        (
            bi.SignalGraph.series({"x": TF([0, 1], [1, -1]), "y": bi.Polynomial([0, 0, 1])}),
            ("u", "y", {"u": 1}),
            "no steady state at u = 1",
        ),
        (bi.SignalGraph.series({"y": bi.Delay(5000)}), ("u", "y"), "more than"),
        (
            bi.SignalGraph.series({"y": bi.StateSpace(np.ones((30, 30)), [[1]] * 30, [[1] * 30])}),
            ("u", "y"),
            "too many",
        ),
        (TF([1]), ("u", "y"), "SignalGraph"),
    ],
)
def test_what_cannot_be_linearized_is_refused(graph, arguments, cause):
    with pytest.raises(bi.BlockidError, match=cause):
        bi.linearize(graph, *arguments)

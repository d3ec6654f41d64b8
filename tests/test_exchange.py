import numpy as np
import pytest
from scipy import signal

import blockid as bi

control = pytest.importorskip("control")

IMPULSE = np.eye(1, 40)[0]
ROUND_TRIPS = [(bi.to_scipy, bi.from_scipy), (bi.to_control, bi.from_control)]


def response(block, u=IMPULSE, dt=None):
    return bi.SignalGraph.series({"y": block}, dt=dt).simulate({"u": u})["y"]


def test_the_same_lists_mean_a_delay_in_powers_of_z():
    np.testing.assert_allclose(response(bi.TransferFunction([0.2], [1, -0.8]))[:3], [0.2, 0.16, 0.128])
    theirs, other = signal.dlti([0.2], [1, -0.8]), control.tf([0.2], [1, -0.8], True)
    imported = [bi.from_scipy(form) for form in (theirs, theirs.to_zpk(), theirs.to_ss())]
    for block in (*imported, bi.from_control(other), bi.from_control(control.ss(other))):
        np.testing.assert_allclose(response(block)[:3], [0, 0.2, 0.16])
    assert imported[0] == bi.TransferFunction([0, 0.2], [1, -0.8])


@pytest.mark.parametrize(
    ("b", "a"),
    [([0.2], [1, -0.8]), ([0, 0, 0, 1], [2, -1]), ([1, 2, 3], [1]), ([3], [1]), ([0, 1], [1, 0.3, 0.4, 0.1])],
)
def test_exports_and_round_trips_keep_the_response(b, a):
    block, expected = bi.TransferFunction(b, a), signal.lfilter(b, a, IMPULSE)
    np.testing.assert_allclose(signal.dlsim(bi.to_scipy(block), IMPULSE)[1].ravel(), expected, atol=1e-12)
    theirs = control.forced_response(bi.to_control(block), U=IMPULSE).outputs
    np.testing.assert_allclose(theirs, expected, atol=1e-12)
    for there, back in ROUND_TRIPS:
        np.testing.assert_allclose(response(back(there(block))), expected, atol=1e-12)


@pytest.mark.parametrize(("there", "back"), ROUND_TRIPS)
def test_tiny_coefficients_survive(there, back):
    block = bi.TransferFunction([2e-16, 1e-16], [1, -0.5])
    assert back(there(block)) == block


@pytest.mark.parametrize(("there", "back"), ROUND_TRIPS)
@pytest.mark.parametrize("block", [bi.TransferFunction([0, 1], [1, -0.5]), bi.StateSpace([[0.5]], [[1]], [[1]])])
def test_the_sample_time_is_carried_and_checked(there, back, block, tmp_path):
    assert there(block).dt is True
    system = there(block, dt=0.1)
    bi.SignalGraph.series({"y": back(system)}).save(tmp_path / "graph.json")
    assert there(bi.load(tmp_path / "graph.json")["y"]).dt == 0.1
    for mismatch in (lambda: back(system, dt=0.2), lambda: there(back(system), dt=0.2)):
        with pytest.raises(bi.BlockidError, match=r"0\.1, not 0\.2"):
            mismatch()


def test_a_graph_keeps_to_the_sample_time_of_an_imported_block():
    block = bi.from_scipy(signal.dlti([1], [1, -0.5], dt=0.1))
    assert bi.SignalGraph.series({"y": block}).dt == 0.1
    with pytest.raises(bi.BlockidError, match="sample time"):
        bi.SignalGraph.series({"y": block}, dt=0.2)


def test_continuous_systems_in_every_form():
    theirs, other = signal.lti([2, 1], [1, 0.4, 4]), control.tf([2, 1], [1, 0.4, 4])
    expected = signal.step(theirs, T=0.1 * np.arange(40))[1]
    for dt in (None, 0.1):
        blocks = [bi.from_scipy(form, dt) for form in (theirs, theirs.to_zpk(), theirs.to_ss())]
        for block in (*blocks, bi.from_control(other, dt), bi.from_control(control.ss(other), dt)):
            assert isinstance(block, bi.TransferFunction if dt else bi.ContinuousTransferFunction)
            np.testing.assert_allclose(response(block, np.ones(40), 0.1), expected, atol=1e-10)


def test_a_process_model_is_exported_continuous_or_sampled():
    system = bi.to_scipy(bi.ProcessModel(3, [2, 0.5]))
    assert isinstance(system, signal.lti) and sorted(system.poles) == pytest.approx([-2, -0.5])
    assert bi.to_control(bi.ProcessModel(3, [2, 0.5])).dcgain() == pytest.approx(3)
    step = signal.dlsim(bi.to_scipy(bi.ProcessModel(3, [2], dead_time=0.25), dt=0.1), np.ones(40))[1].ravel()
    np.testing.assert_allclose(step, 3 * (1 - np.exp(-np.maximum(0.1 * np.arange(40) - 0.25, 0) / 2)), atol=1e-12)


@pytest.mark.parametrize("continuous", [False, True])
def test_several_inputs_and_outputs(continuous):
    rng = np.random.default_rng(0)
    matrices = [0.3 * rng.normal(size=shape) for shape in ((3, 3), (3, 2), (2, 3), (2, 2))]
    u = rng.normal(size=(30, 2))
    if continuous:
        system = signal.lti(*matrices)
        expected = signal.lsim(system, u, 0.1 * np.arange(30), interp=False)[1]
    else:
        system = signal.dlti(*matrices, dt=0.1)
        expected = signal.dlsim(system, u)[1]
    block = bi.from_control(bi.to_control(bi.from_scipy(system, dt=0.1)))
    graph = bi.SignalGraph({"a": bi.Input(), "b": bi.Input(), "p": block("a", "b")})
    data = graph.simulate({"a": u[:, 0], "b": u[:, 1]})
    np.testing.assert_allclose(np.column_stack([data["p.y0"], data["p.y1"]]), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("convert", "system", "cause"),
    [
        (bi.from_scipy, ([1], [1, 2]), "dlti or lti"),
        (bi.from_scipy, signal.dlti([1, 2, 3], [1, 0.5]), "more zeros than poles"),
        (bi.from_scipy, signal.dlti([], [0.5j], 1), "complex"),
        (bi.from_scipy, signal.lti([[1], [2]], [1, 1]), "Give dt"),
        (bi.from_control, control.tf([1], [1, 1], None), "in s or in z"),
        (bi.from_control, control.frd([1, 2], [1, 2]), "StateSpace"),
        (bi.to_scipy, bi.Saturation(-1, 1), "linearize"),
        (bi.to_control, bi.TransferFunction.unknown(), r"'b\[1\]'.*unknown"),
        (bi.to_control, bi.ProcessModel(1, [1], dead_time=1), "dead time"),
    ],
)
def test_what_has_no_counterpart_is_refused(convert, system, cause):
    with pytest.raises(bi.BlockidError, match=cause):
        convert(system)

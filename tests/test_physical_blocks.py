"""Continuous-time blocks, the sticking mass and the user's own equations, against independent solutions."""

import math

import numpy as np
import pytest
from scipy import signal, special
from scipy.integrate import solve_ivp

import blockid as bi

U = np.random.default_rng(0).standard_normal(200)


def run(block, u=U, dt=0.1, **options):
    return bi.SignalGraph.series({"y": block}, dt=dt).simulate({"u": u}, **options)


@pytest.mark.parametrize("tenths", [0, 3, 30, 47, 333])
@pytest.mark.parametrize(
    ("b", "a"), [([2], [3, 1]), ([1, -2], [1, 0.1, 25]), ([1], [1, 1, 0, 0]), ([2, 1], [1, 3]), ([3], [2])]
)
def test_dead_time_equals_scipy_on_a_ten_times_finer_clock(b, a, tenths):
    fine = np.concatenate([np.zeros(tenths), np.repeat(U, 10)])[:2000]
    expected = signal.lsim((b, a), fine, 0.01 * np.arange(2000), interp=False)[1][::10]
    y = run(bi.ContinuousTransferFunction(b, a, tenths / 100))["y"]
    np.testing.assert_allclose(y, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(("order", "lag"), [(1, 5.0), (2, 0.01), (4, 1e4), (7, 3.0)])
def test_repeated_time_constants_give_the_gamma_distribution(order, lag):
    y = run(bi.ProcessModel(2, [lag] * order, 2.3), np.ones(300), dt=1)["y"]
    expected = 2 * special.gammainc(order, np.maximum(np.arange(300) - 2.3, 0) / lag)
    np.testing.assert_allclose(y, expected, atol=1e-12 * expected.max())


@pytest.mark.parametrize("fast", [1e-2, 1e-4, 1e-12])
def test_a_time_constant_far_below_the_sample_time_stays_accurate(fast):
    t = np.arange(300)
    expected = 1 - (100 * np.exp(-t / 100) - fast * np.exp(-t / fast)) / (100 - fast)
    y = run(bi.ProcessModel(1, [100, fast]), np.ones(300), dt=1)["y"]
    np.testing.assert_allclose(y, expected, atol=1e-12 if fast > 1e-5 else 1e-6)


def test_the_two_forms_agree():
    process = bi.ProcessModel(3, [2, 0.5], 0.25, leads=[-1], integrators=1)
    ratio = bi.ContinuousTransferFunction([-3, 3], [1, 2.5, 1, 0], 0.25)
    np.testing.assert_allclose(run(process)["y"], run(ratio)["y"], atol=1e-12)


def test_the_state_is_the_output_and_its_rate():
    y = run(bi.ContinuousTransferFunction([1], [1, 0, 4]), np.zeros(50), initial={"y": [1, 6]})["y"]
    np.testing.assert_allclose(y, np.cos(0.2 * np.arange(50)) + 3 * np.sin(0.2 * np.arange(50)), atol=1e-12)


def test_a_free_dead_time_works_in_a_loop_down_to_zero():
    loop = {"r": bi.Input(), "e": bi.Sum("+-")("r", "y"), "y": bi.ProcessModel(0.8, [2], bi.Free())("e")}
    graph, delays = bi.SignalGraph(loop, dt=0.1), [0, 0.03, 0.1, 2.77]
    runs = graph.simulate_many({"r": U}, params={"y.dead_time": delays})["y"]
    for delay, y in zip(delays, runs, strict=True):
        np.testing.assert_allclose(y, graph.with_params({"y.dead_time": delay}).simulate({"r": U})["y"], atol=1e-13)


def test_the_history_reaches_as_far_as_the_dead_time_may():
    sizes = [bi.ProcessModel(1, [2], late).state_size(0.1) for late in (0, 0.3, bi.Free(max=2), bi.Free())]
    assert sizes == [1, 5, 22, 1002]
    with pytest.raises(bi.BlockidError, match=r"'y'.*dead_time reaches"):
        run(bi.ProcessModel(1, [2], 1e9))


def test_freeing_a_block_adds_no_term_that_it_lacks():
    graph = bi.SignalGraph.series({"c": bi.PID(1, 2, upper=5), "y": bi.ProcessModel(1, [2])})
    assert graph.free("c", "y").layout.unknown_names() == ["c.kp", "c.ki", "y.gain", "y.time_constants[0]"]
    assert graph.free("y.dead_time").layout.unknown_names() == ["y.dead_time"]


MASS = bi.StickingMass(mass=1, coulomb=1, static=1.5, velocity=0.1, viscous=0.4)


@pytest.mark.parametrize("force", [0.5, -1.49])
def test_the_mass_sticks_exactly_below_the_static_level(force):
    data = run(MASS, np.full(500, force), dt=0.01)
    assert not data["y.speed"].any()
    assert not data["y.position"].any()


def test_the_mass_breaks_away_and_stops_again():
    speed = run(MASS, [1.6] * 4000 + [0.5] * 500, dt=0.01)["y.speed"]
    assert speed[3999] == pytest.approx(0.6 / 0.4, rel=1e-5)
    assert speed.min() == 0
    assert not speed[-200:].any()


def test_a_load_shifts_the_force():
    loaded = MASS.with_params({"load": 0.7})
    np.testing.assert_allclose(run(loaded, 3 * U + 0.7)["y.position"], run(MASS, 3 * U)["y.position"], atol=1e-12)


def test_a_sliding_mass_stops_and_reverses_where_newton_says():
    block = bi.StickingMass(mass=2, coulomb=1, viscous=0)
    coasting = run(block, np.zeros(40), initial={"y": [1.03]})
    assert coasting["y.position"][-1] == pytest.approx(1.03**2, rel=1e-12)
    pushed_back = run(block, np.full(21, -3.0), initial={"y": [1.03]})
    assert pushed_back["y.speed"][-1] == pytest.approx(-(2 - 1.03 / 2), rel=1e-12)
    assert pushed_back["y.position"][-1] == pytest.approx(1.03**2 / 4 - (2 - 1.03 / 2) ** 2 / 2, rel=1e-12)


def test_stiff_viscous_friction_is_solved_exactly():
    speed = run(bi.StickingMass(mass=0.1, coulomb=1, viscous=5), np.full(10, 6.0))["y.speed"]
    np.testing.assert_allclose(speed, 1 - np.exp(-5 * np.arange(10)), atol=1e-13)


def pendulum(x, torque, gravity):
    return [x[1], torque - gravity * np.sin(x[0])]


def test_an_ode_converges_at_the_fourth_order():
    times = 0.1 * np.arange(50)
    exact = solve_ivp(lambda t, x: pendulum(x, 2, 9), (0, 5), [0, 0], "DOP853", times, rtol=1e-13, atol=1e-13).y[0]
    blocks = [bi.ODE(pendulum, ("angle", "rate"), {"gravity": 9}, substeps=count) for count in (2, 4)]
    coarse, fine = (abs(run(block, np.full(50, 2))["y.angle"] - exact).max() for block in blocks)
    assert fine < 1e-5
    assert math.log2(coarse / fine) == pytest.approx(4, abs=0.2)


def test_a_limited_tank_overflows_and_runs_dry():
    tank = bi.ODE(lambda x, u, k: u - k * np.sqrt(x[0]), params={"k": 1}, lower=[0], upper=[1])
    level = run(tank, [3] * 20 + [0] * 40)["y"]
    assert level[20] == 1
    np.testing.assert_allclose(level[20:35], (1 - 0.05 * np.arange(15)) ** 2, atol=1e-6)
    assert level[-1] == 0


def test_a_difference_equation_names_its_parameters_and_may_be_read_out_directly():
    block = bi.DifferenceEquation(
        lambda x, u, pole: pole * x[0] + u,
        params={"pole": 0.5, "d": [2, 3]},
        readout=lambda x, u, d: d[0] * x[0] + d[1] * u,
    )
    assert list(bi.SignalGraph.series({"y": block}).params) == ["y.pole", "y.d[0]", "y.d[1]"]
    np.testing.assert_allclose(run(block)["y"], signal.lfilter([3, 0.5], [1, -0.5], U), atol=1e-12)


def test_functions_may_use_arrays_defaults_and_ufuncs():
    weights = np.array([[1.0, 2.0], [-0.5, 0.3]])

    def layer(u, scale=2.0):
        return scale * np.sum(np.tanh(weights @ [u, u * u]))

    np.testing.assert_allclose(run(bi.Function(layer))["y"], [layer(u) for u in U], atol=1e-14)
    np.testing.assert_allclose(run(bi.Function(np.sin))["y"], np.sin(U), atol=1e-15)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: bi.Function(lambda u: u if u > 0 else 0), r"'y'.*np\.where\(condition, a, b\)"),
        (lambda: bi.Function(lambda u: max(u, 0)), "np.maximum"),
        (lambda: bi.Function(lambda u: math.sin(u)), "np.sin"),
        (lambda: bi.Function(lambda u: np.spacing(u)), "np.spacing cannot be compiled"),
        (lambda: bi.Function(lambda u: [u, u]), "must return 1 number"),
        (lambda: bi.Function(lambda u: u, outputs=("a", "b")), "must return 2 number"),
        (lambda: bi.Function(lambda u, gain: u, {"gian": 1}), "Did you mean 'gain'"),
        (lambda: bi.Function(lambda u, gain: u), "takes 2 input"),
        (lambda: bi.Function(lambda *u: 0), "a name"),
        (lambda: bi.Function(lambda u, k: u, {"k": "x"}), "'k' is 'x'"),
        (lambda: bi.ODE(lambda x, u: [u], states=2), "returns 1 value"),
        (lambda: bi.ODE(lambda x, u: u, lower=[0, 0]), "each of the 1 states"),
        (lambda: bi.ODE(lambda: 0), "states first"),
    ],
)
def test_mistakes_in_own_equations_are_explained(build, words):
    with pytest.raises(bi.BlockidError, match=words):
        run(build())

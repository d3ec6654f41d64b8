"""The core blocks against scipy, numpy and closed forms."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.signal import dlsim, lfilter

import blockid as bi

U = np.random.default_rng(0).standard_normal(300)


def response(block, u=U, dt=0.1, **options):
    return bi.SignalGraph.series({"y": block}, dt=dt).simulate({"u": u}, **options)["y"]


def close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_coefficients_are_in_ascending_powers_of_the_delay():
    close(response(bi.TransferFunction([0.2], [1, -0.8]), [1, 0, 0]), [0.2, 0.16, 0.128])


def test_the_denominator_need_not_be_monic_but_cannot_start_with_zero():
    close(response(bi.TransferFunction([1], [2, -1]), [1, 1, 1]), [0.5, 0.75, 0.875])
    with pytest.raises(bi.BlockidError, match="cannot start with 0"):
        bi.TransferFunction([1], [0, 1])


def test_tiny_coefficients_are_kept():
    close(1e16 * response(bi.TransferFunction([2e-16, 1e-16], [1, -0.5]), [1, 0, 0]), [2, 2, 1])


def test_integers_do_not_overflow():
    assert response(bi.Polynomial([0, 0, 1]), np.array([200], dtype=np.int16))[0] == 40000


@pytest.mark.parametrize(("zeros", "poles", "delay"), [(1, 0, 0), (1, 0, 40), (3, 2, 1), (2, 14, 0), (30, 3, 15)])
def test_transfer_functions_equal_lfilter(zeros, poles, delay):
    rng = np.random.default_rng(zeros)
    b, a = (
        [0] * delay + list(rng.standard_normal(zeros)),
        np.atleast_1d(np.poly(rng.uniform(-0.6, 0.6, poles))),
    )
    close(response(bi.TransferFunction(b, a)), lfilter(b, a, U))


def test_polynomial_bases_equal_numpy():
    c = [0.3, -1, 0.5, 0.2, -0.1]
    close(response(bi.Polynomial(c)), np.polynomial.Polynomial(c)(U))
    close(response(bi.Polynomial(c, "chebyshev", (-3, 5))), np.polynomial.Chebyshev(c, (-3, 5))(U))
    close(response(bi.Polynomial(c, "legendre", (-3, 5))), np.polynomial.Legendre(c, (-3, 5))(U))


@pytest.mark.parametrize("count", [2, 3, 7, 40])
def test_curves_equal_scipy_inside_and_are_straight_outside(count):
    rng = np.random.default_rng(count)
    knots, values = np.linspace(-1, 1, count) + rng.uniform(0, 1 / count, count), rng.standard_normal(count)
    u = np.concatenate([U, knots])
    inside, spline = np.clip(u, knots[0], knots[-1]), CubicSpline(knots, values, bc_type="natural")
    close(response(bi.Spline(knots, values), u), spline(inside) + spline(inside, 1) * (u - inside), 1e-11)
    held, slopes = np.interp(u, knots, values), np.diff(values) / np.diff(knots)
    close(response(bi.PiecewiseLinear(knots, values, hold_ends=True), u), held)
    close(
        response(bi.PiecewiseLinear(knots, values), u),
        held + np.where(u < 0, *slopes[[0, -1]]) * (u - inside),
    )


def test_the_stribeck_curve():
    speeds = [0.05, 0.1, 1, 0, -1]
    close(response(bi.Stribeck(1, 1.5, 0.1, 0.4), speeds), [1.4094, 1.22394, 1.4, 0, -1.4], 1e-5)


def test_static_corners():
    close(response(bi.Saturation(-0.5, 1)), np.clip(U, -0.5, 1))
    close(response(bi.Saturation(-np.inf, 1)), np.minimum(U, 1))
    close(response(bi.DeadZone(-1, 2), [-3, -1, 0, 2, 2.5]), [-2, 0, 0, 0, 0.5])


def test_a_quantizer_counts_the_thresholds_strictly_below():
    close(response(bi.Quantizer([0, 1]), [-1, 0, 0.5, 1, 2]), [0, 0, 1, 1, 2])
    close(response(bi.Quantizer.binary(0.5, (-3, 7)), [0.5, 0.6]), [-3, 7])
    close(response(bi.Quantizer.uniform(0.5, 0.1, -1, 1.1), [-5, -0.2, 0.3, 0.4, 9]), [-1, -0.4, 0.1, 0.6, 1.1])


@pytest.mark.parametrize("sensor", [bi.Quantizer([-1, 0, 0.7], [5, 1, 2, 9]), bi.Quantizer.uniform(0.3, 0.1, -1, 1.2)])
def test_the_cell_of_a_reading_holds_the_input(sensor):
    lower, upper = sensor.cell(sensor.codes(np.array(response(sensor))))
    assert ((lower < U) & (upper >= U)).all()
    assert np.isnan(sensor.codes(np.array([3.3]))).all()


def test_product():
    graph = bi.SignalGraph({"a": bi.Input(), "b": bi.Input(), "y": bi.Product("/**")("b", "a", "a")})
    close(graph.simulate({"a": U, "b": U + 9})["y"], U**2 / (U + 9))


def test_the_integrator_stops_at_its_limit_and_leaves_it_at_once():
    close(response(bi.Integrator(2)), 0.2 * (np.cumsum(U) - U))
    close(response(bi.Integrator(upper=0.25), [1, 1, 1, 1, 1, -1, -1]), [0, 0.1, 0.2, 0.25, 0.25, 0.25, 0.15])


def test_pid_is_the_sum_of_its_three_filters():
    integral, derivative = lfilter([0, 0.1], [1, -1], U), lfilter([1, -1], [0.3 + 0.1, -0.3], U)
    close(response(bi.PID(2, 3, 0.5, tf=0.3)), 2 * U + 3 * integral + 0.5 * derivative)


def test_anti_windup_frees_the_output_as_soon_as_the_error_turns():
    error = [1.0] * 100 + [-0.1]
    assert response(bi.PID(0.5, 1, upper=1), error)[-1] < 0.6
    assert response(bi.PID(0.5, 1, upper=1, anti_windup=False), error)[-1] == 1


def test_blocks_with_memory_of_their_output():
    close(response(bi.Backlash(1), [0.3, 1, 2, 1.2, 0.5, -1]), [0, 0.5, 1.5, 1.5, 1, -0.5])
    close(response(bi.RateLimiter(2, 5), [1, 1, 0.5, -1, -1, -0.7]), [0.2, 0.4, 0.5, 0, -0.5, -0.7])
    close(response(bi.Relay(0, 5, 1, hysteresis=1), [1.4, 1.6, 0.6, 0.4, 1.4]), [0, 5, 5, 0, 0])
    close(response(bi.Relay(), [0, 0.1, -0.1]), [-1, 1, -1])


def test_state_space_equals_scipy():
    rng = np.random.default_rng(1)
    matrices = [0.3 * rng.standard_normal(shape) for shape in ((3, 3), (3, 2), (2, 3), (2, 2))]
    graph = bi.SignalGraph({"a": bi.Input(), "b": bi.Input(), "g": bi.StateSpace(*matrices)("a", "b")})
    data = graph.simulate({"a": U, "b": U[::-1]}, initial={"g": [1, 2, 3]})
    close(np.c_[data["g.y0"], data["g.y1"]], dlsim((*matrices, 1), np.c_[U, U[::-1]], x0=[1, 2, 3])[1])


def test_each_output_of_a_state_space_has_its_own_feedthrough():
    block = bi.StateSpace([[0.5]], [[1]], [[1], [1]], [[0], [2]], outputs=("late", "now"))

    def loop(port):
        return bi.SignalGraph({"r": bi.Input(), "e": bi.Sum("+-")("r", f"g.{port}"), "g": block("e")})

    close(loop("late").simulate({"r": [1, 1, 1]})["g.now"], [2, 1, 1.5])
    assert loop("late").free("g").params["g.D[0][0]"] == 0
    with pytest.raises(bi.BlockidError, match="Algebraic loop"):
        loop("now")


@pytest.mark.parametrize(("order", "inputs", "outputs"), [(3, 1, 1), (4, 2, 2), (1, 1, 2)])
def test_an_unknown_state_space_has_the_minimal_number_of_parameters(order, inputs, outputs):
    values = bi.StateSpace.unknown(order, inputs, outputs).parameters().values()
    assert sum(isinstance(value, bi.Free) for value in values) == order * (inputs + outputs)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: bi.Gain("2"), "finite number"),
        (lambda: bi.Gain(np.nan), "finite number"),
        (lambda: bi.Free(start=2, max=1), "must lie between"),
        (lambda: bi.Saturation(1, -1), "Swap them"),
        (lambda: bi.PID(lower=1, upper=-1), "Swap them"),
        (lambda: bi.Spline([0, 2, 1], [0, 1, 2]), "increase"),
        (lambda: bi.Quantizer([0, 1], [0, 1]), "3 levels"),
        (lambda: bi.Delay(-1), "samples"),
        (lambda: bi.Delay(bi.Free()), "samples"),
        (lambda: bi.Backlash(-1), "negative"),
        (lambda: bi.StateSpace([[1, 0], [0, 1]], [[1]], [[1, 0]]), "B must be 2 by 1"),
        (lambda: bi.StateSpace([[1]], [[1]], [[1], [2]], outputs=("a", "a")), "different names"),
        (lambda: bi.ContinuousTransferFunction([1, 0], [1]), "more zeros than poles"),
        (lambda: bi.ProcessModel(1, [2], dead_time=-1), "negative"),
        (lambda: bi.ProcessModel(1, [0]), "above 0"),
        (lambda: bi.StickingMass(1, 1, static=2), "both static and velocity"),
        (lambda: bi.Stribeck(colomb=1), "Did you mean 'coulomb'"),
    ],
)
def test_bad_settings_are_explained(build, words):
    with pytest.raises(bi.BlockidError, match=words):
        build()

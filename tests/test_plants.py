import numpy as np
import pytest
from scipy import signal
from scipy.signal import lfilter

import blockid as bi
from blockid import plants

B, A, F = [0, 1, 0.5], [1, -0.6, 0.2], [0.1, 1, 0.3]
AR, MA = [1, -0.5], [1, 0.4]
U = np.random.default_rng(0).standard_normal(200)


def f(x):
    return 0.1 + x + 0.3 * x**2


def linear(x):
    return lfilter(B, A, x)


def unknowns(graph):
    return [name for name, value in graph.params.items() if isinstance(value, bi.Free)]


@pytest.mark.parametrize(
    ("build", "arguments", "equation"),
    [
        (plants.fir, [B], lambda v: lfilter(B, 1, U) + 2 + v),
        (plants.oe, [B, A], lambda v: linear(U) + 2 + v),
        (plants.box_jenkins, [B, A, AR, MA], lambda v: linear(U) + 2 + v),
        (plants.arx, [B, A], lambda v: linear(U) + lfilter([1], A, 2 + v)),
        (plants.armax, [B, A, MA], lambda v: linear(U) + lfilter([1], A, 2 + v)),
        (plants.hammerstein, [F, B, A], lambda v: linear(f(U)) + 2 + v),
        (plants.hammerstein_car, [F, B, A], lambda v: linear(f(U)) + lfilter([1], A, 2 + v)),
        (plants.hammerstein_cararma, [F, B, A, AR, MA], lambda v: linear(f(U)) + lfilter([1], A, 2 + v)),
        (plants.wiener, [B, A, F], lambda v: f(linear(U)) + 2 + v),
        (plants.hammerstein_wiener, [F, B, A, bi.Abs()], lambda v: abs(linear(f(U))) + 2 + v),
        (plants.wiener_hammerstein, [(B, A), F, (B, A)], lambda v: linear(f(linear(U))) + 2 + v),
        (plants.nonlinear_feedback, [B, A, [0, 0.2]], lambda v: lfilter(B, A + 0.2 * np.array(B), U + 2) + v),
    ],
)
def test_a_structure_from_values_obeys_its_equation(build, arguments, equation):
    data = build(*arguments, std=0.3, offset=2).simulate({"u": U}, seed=1)
    assert data["v"].std() > 0.2
    np.testing.assert_allclose(data["y"], equation(data["v"]), atol=1e-11)


def test_the_noise_polynomials_are_not_swapped():
    white = plants.oe(B, A, std=1).simulate({"u": U}, seed=1)["v"]
    coloured = plants.box_jenkins(B, A, AR, MA, std=1).simulate({"u": U}, seed=1)["v"]
    np.testing.assert_allclose(coloured, lfilter(MA, AR, white), atol=1e-12)


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (plants.fir, 10), (plants.arx, 4), (plants.armax, 5), (plants.oe, 4), (plants.box_jenkins, 6),
        (plants.hammerstein, 7), (plants.hammerstein_car, 7), (plants.hammerstein_cararma, 9),
        (plants.wiener, 7),
        (plants.hammerstein_wiener, 10), (plants.wiener_hammerstein, 11), (plants.sandwich, 12),
        (plants.nonlinear_feedback, 6), (plants.servo, 3),
    ],
)  # fmt: skip
def test_a_structure_from_orders_has_one_offset_and_a_noise_level(build, count):
    assert set(unknowns(build())) - set(unknowns(build(offset=False))) == {"offset.value"}
    assert len(unknowns(build())) == count + 2
    assert build(sensor=bi.Quantizer.binary())["q"].inputs == ("y",)


def test_a_curve_with_its_own_constant_gets_no_second_one():
    assert "offset" not in plants.wiener(f=bi.Spline.unknown(knots=6))
    assert "offset" not in plants.hammerstein(bi.Polynomial.unknown(2))
    assert "offset" in plants.hammerstein(bi.Saturation(bi.Free(), bi.Free()))


def test_a_known_plant_has_no_offset_or_noise_unless_asked():
    assert list(plants.oe(B, A)) == ["u", "x", "y"]


def test_example_s_gives_its_check_values():
    draws = np.random.default_rng(0).standard_normal((2000, 2))
    w = plants.example_s().simulate({"u": draws[:, 0]})["w"]
    np.testing.assert_allclose(w[:6], [0, 0, 0.8166, 1.4519, -1.4200, 0.4883], atol=5e-5)
    assert np.sum(w + 0.1 * draws[:, 1] > 0.5) == 794


@pytest.mark.parametrize(("std", "published"), [(0.5, 10.96), (1.5, 32.87)])
def test_example_h1_has_the_published_noise_to_signal_ratio(std, published):
    plant, u = plants.example_h1(std), np.random.default_rng(0).standard_normal(200_000)
    clean = plant.simulate({"u": u}, noise=False)["y"]
    noise = plant.simulate({"u": u}, seed=1)["y"] - clean
    assert 100 * noise.std() / clean.std() == pytest.approx(published, rel=0.03)


def test_example_v_equals_its_recursion():
    u, speed = np.sin(np.pi * 0.01 * np.arange(500)), [0.0]
    for volts in u[:-1]:
        speed.append(speed[-1] + 0.01 * (-8 * speed[-1] + 10 * volts - 1.5 * np.tanh(speed[-1] / 0.05)))
    np.testing.assert_allclose(plants.example_v().simulate({"u": u}, noise=False)["y"], speed, atol=1e-13)


def test_the_examples_as_models():
    examples = (plants.example_h1, plants.example_h2, plants.example_s, plants.example_v)
    assert [len(unknowns(example(unknown=True))) for example in examples] == [7, 9, 9, 3]


def test_prbs_has_the_two_valued_autocorrelation_of_a_maximum_length_sequence():
    u = plants.prbs(127, seed=3)
    assert [u @ np.roll(u, lag) for lag in range(127)] == [127] + [-1] * 126
    held = plants.prbs(380, hold=3, levels=(0, 2), bits=7, seed=3)
    np.testing.assert_array_equal(held, np.repeat(u + 1, 3)[:380])


def test_multisine_excites_exactly_its_lines():
    u = plants.multisine(400, (5, 20), period=200, odd=True, rms=2, dt=0.01)
    np.testing.assert_array_equal(u[:200], u[200:])
    spectrum = abs(np.fft.rfft(u[:200]))
    assert list(np.flatnonzero(spectrum > 1e-9)) == list(range(11, 40, 2))
    assert np.ptp(spectrum[11:40:2]) < 1e-9
    assert u.std() == pytest.approx(2)
    assert abs(plants.multisine(1000, (0, 0.1), phases="schroeder")).max() < 2


@pytest.mark.parametrize("method", ["linear", "logarithmic"])
def test_chirp_equals_scipy(method):
    expected = signal.chirp(0.01 * np.arange(500), 1, 5, 20, method, phi=-90)
    ours = plants.chirp(500, (1, 20), logarithmic=method == "logarithmic", dt=0.01)
    np.testing.assert_allclose(ours, expected, atol=1e-10)


def test_steps_cover_their_range():
    u = plants.steps(100, hold=10, levels=(2, 12)).reshape(10, 10)
    assert not np.ptp(u, axis=1).any()
    assert sorted(np.floor(u[:, 0])) == list(range(2, 12))


def test_filtered_noise_keeps_to_its_band():
    u = plants.filtered_noise(20_000, (0.05, 0.1), rms=3)
    power, frequency = abs(np.fft.rfft(u)) ** 2, np.fft.rfftfreq(len(u))
    assert power[(frequency > 0.03) & (frequency < 0.16)].sum() > 0.98 * power.sum()
    assert u.std() == pytest.approx(3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plants.arx(b=0), "b is 0"),
        (lambda: plants.wiener(f=-1), "degree"),
        (lambda: plants.sandwich(first=[0, 1, 2]), "a pair"),
        (lambda: plants.oe(ofset=False), "Did you mean 'offset'"),
        (lambda: plants.oe(sensor=0.5), "sensor"),
        (lambda: plants.nonlinear_feedback(delay=0), "Algebraic loop"),
        (lambda: plants.prbs(100, hold=0), "hold"),
        (lambda: plants.multisine(100, (1, 20)), "half the sample rate"),
        (lambda: plants.multisine(10, (0.01, 0.02)), "No harmonic"),
        (lambda: plants.chirp(100, logarithmic=True), "cannot start at 0"),
        (lambda: plants.steps(100, levels=3), "two numbers"),
    ],
)
def test_mistakes_are_explained(call, words):
    with pytest.raises(bi.BlockidError, match=words):
        call()


def test_a_nested_graph_cannot_be_oversampled():
    lag = bi.SignalGraph.series({"y": bi.TransferFunction(B, A)})
    with pytest.raises(bi.BlockidError, match="cannot be oversampled"):
        plants.oversample(bi.SignalGraph.series({"m": lag}), "m")

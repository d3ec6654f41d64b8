"""Traced arithmetic, its derivatives through time, and the machine code."""

import os
import platform
import subprocess
import sys
import weakref
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from block_examples import excitation, together
from scipy.signal import lfilter

import blockid as bi
from blockid.graph.compiler import Expr, Kernel, Program, compile_program, derivatives, gram, is_affine, symbols
from blockid.graph.compiler import kernel as kernels

RNG = np.random.default_rng(0)


def evaluate(function, x):
    """The function and its derivative, compiled."""
    symbol = Expr("input")
    value = function(symbol)
    kernel = compile_program(Program(0, [], [], [value, *derivatives([value], symbol)]))
    return kernel.run(np.zeros((1, 0)), np.zeros((1, 0)), [np.array(x, dtype=float)], len(x)).outputs[:, 0]


@pytest.mark.parametrize("function", [np.exp, np.expm1, np.tanh])
def test_inline_exponentials_are_accurate_to_rounding(function):
    tiny = 10 ** RNG.uniform(-300, 0, 5000)
    x = np.concatenate(
        [RNG.uniform(-700, 709, 20_000), RNG.standard_normal(20_000), tiny, -tiny, 0.02 * RNG.random(5000)]
    )
    np.testing.assert_allclose(evaluate(function, x)[0], function(x), rtol=3e-14 if function is not np.exp else 7e-16)
    edges = np.array([0, -np.inf, np.inf, np.nan, 710, -750, 1e300, -1e300])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(evaluate(function, edges)[0], function(edges))


UFUNCS = """sqrt cbrt square log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh exp
expm1 absolute sign floor ceil rint negative deg2rad rad2deg""".split()  # noqa: SIM905
EXPRESSIONS = [
    lambda x: x**x + 2**x + x**-3 + x**2.5,
    lambda x: np.abs(x - 0.5) ** 3 - np.abs(x - 0.5) ** 2,
    lambda x: 3 * x % 0.7 + 2 % (x + 1) + x // 0.3 + 1 // x,
    lambda x: np.where((x > 0.3) & ~(x >= 0.8) | (x < 0.2), x * x, -x),
    lambda x: np.clip(x, 0.3, 0.6) + np.hypot(x, 2) + np.arctan2(1, x) + np.copysign(x, 0.5 - x),
    lambda x: (x > 0.5) * x + np.heaviside(x - 0.4, 0) + np.maximum(0.5, x) / np.minimum(x, 0.7),
]


@pytest.mark.parametrize("function", [*(getattr(np, name) for name in UFUNCS), *EXPRESSIONS])
def test_operations_equal_numpy_and_their_slopes_finite_differences(function):
    x = np.random.default_rng(1).uniform(0.1, 0.9, 50)
    value, slope = evaluate(function, x)
    np.testing.assert_allclose(value, function(x), rtol=1e-13, atol=1e-15)
    np.testing.assert_allclose(slope, (function(x + 1e-7) - function(x - 1e-7)) / 2e-7, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("function", [lambda x: np.exp(-x), lambda x: np.exp(-(x * x)), lambda x: np.exp(abs(x))])
def test_exponentials_that_skip_a_sign_or_a_limit_are_as_accurate(function):
    x = np.concatenate([RNG.uniform(-26, 26, 5000), [0, -np.inf, np.inf, np.nan, 750, -750]])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(evaluate(function, x)[0], function(x), rtol=7e-16)


def test_a_root_of_a_clipped_value_has_no_nan_slope():
    assert evaluate(lambda x: np.sqrt(np.maximum(x, 0)), [-1, 0, 4])[1].tolist() == [0, 0, 0.25]


def test_affine_values_are_told_from_others():
    x, y, z = symbols("input", 3)
    assert is_affine([np.sin(z) * x - y / z + 1], [x, y])
    assert not any(is_affine([value], [x, y]) for value in (x * y, z / x, abs(x)))


def test_values_do_not_cause_a_new_compilation():
    def kernel(pole):
        equations = bi.plants.oe([0, 0.5], [1, pole]).equations()
        signals, updates = equations.step(equations.states, {"u": Expr("input")})
        return compile_program(Program(len(equations.parameters), equations.states, updates, [signals["y"]]))

    assert kernel(0.3) is kernel(-0.8)


LOOP = bi.SignalGraph(
    {
        "u": bi.Input(),
        "e": bi.Sum("+-")("u", "y"),
        "x": bi.TransferFunction([0.3, 0.2, -0.1], [1, -0.5, 0.2])("e"),
        "m": bi.Spline(np.linspace(-1, 1, 7), [-0.7, -0.6, -0.2, 0.1, 0.2, 0.7, 0.8])("x"),
        "late": bi.Delay(14)("m"),
        "f": bi.SmoothFriction(0.1, 0.2, 0.5)("late"),
        "y": bi.ProcessModel(0.9, [0.3, 0.2], 1.43)("f"),
    },
    dt=0.1,
)


def test_tangents_of_a_whole_loop_equal_finite_differences():
    """Five groups of lanes, two ring buffers, and lanes for initial states, over two calls."""
    graph, u = LOOP.free("x", "m", "f", "y", keep=True), np.random.default_rng(2).standard_normal(300)
    equations, slots = graph.equations(), np.flatnonzero(graph.layout.free)
    groups = [
        [equations.spans[key].start + index for index in group]
        for key, block in graph.wiring.blocks.items()
        for group in block.initial_unknowns(0.1)
    ]
    signals, updates = equations.step(equations.states, {"u": Expr("input")})
    lanes = [[equations.parameters[slot]] for slot in slots] + [
        [equations.states[i] for i in group] for group in groups
    ]
    y, count = signals["y"], len(equations.parameters)
    kernel = compile_program(
        Program(count, equations.states, updates, [y], [y], lanes, [y], [y], [[y, signals["m"] * 0]])
    )
    assert len(lanes) > 32

    steps = np.zeros((len(lanes), count + len(updates)))
    for row, entries in zip(steps, [*slots, *(count + np.array(group) for group in groups)], strict=True):
        row[entries] = 1e-6
    rows = np.concatenate([graph.layout.values, np.full(len(updates), 0.1)]) + np.vstack([0 * steps[0], steps, -steps])
    parameters, states = rows[:, :count].copy(), kernel.initial_states(rows[:, count:])
    frames = [kernel.run(parameters, states, [part], len(part)) for part in (u[:131], u[131:])]
    outputs = np.hstack([frame.outputs[0] for frame in frames])
    jacobian = np.hstack([frame.jacobians[0, 0] for frame in frames])

    np.testing.assert_allclose(jacobian, np.subtract(*np.split(outputs[1:], 2)) / 2e-6, atol=1e-8)
    assert abs(jacobian).max(axis=1).min() > 1e-5
    np.testing.assert_allclose(sum(frame.totals[0, 0] for frame in frames), outputs[0].sum())
    np.testing.assert_allclose(sum(frame.gradients[0, 0] for frame in frames), jacobian.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(sum(frame.grams[0, 0] for frame in frames), jacobian @ jacobian.T, atol=1e-12)


def test_a_run_leaves_the_floating_point_mode_as_it_was():
    LOOP.simulate({"u": np.ones(10)})
    assert np.array(1e-300) * 1e-15 * 1e20 == pytest.approx(1e-295, rel=1e-6, abs=0)


ON_ANOTHER_CPU = """
import sys, numpy, block_examples, test_compiler
test_compiler.test_tangents_of_a_whole_loop_equal_finite_differences()
runs = block_examples.together().simulate_many(block_examples.excitation(), seeds=[0, 1])
numpy.savez(sys.argv[1], **runs)
"""


def has_avx2():
    from llvmlite.binding import get_host_cpu_features

    return platform.machine().lower() in ("x86_64", "amd64") and get_host_cpu_features().get("avx2")


@pytest.mark.skipif(not has_avx2(), reason="code for Haswell needs AVX2")
def test_narrower_vector_units_give_the_same_results(tmp_path):
    environment = os.environ | {"BLOCKID_CPU": "haswell"}
    command = [sys.executable, "-c", ON_ANOTHER_CPU, tmp_path / "runs.npz"]
    subprocess.run(command, check=True, env=environment, cwd=Path(__file__).parent)
    with np.load(tmp_path / "runs.npz") as runs:
        for name, expected in together().simulate(excitation(), seed=1).items():
            np.testing.assert_allclose(runs[name][1], expected, rtol=1e-12, atol=1e-13, err_msg=name)


@pytest.mark.parametrize(("zeros", "poles"), [(16, 0), (17, 20), (61, 3)])
def test_long_filters_equal_lfilter_alone_and_side_by_side(zeros, poles):
    random = np.random.default_rng(zeros)
    b, a, u = random.standard_normal(zeros + 1), [2, *random.uniform(-1, 1, poles) / 20], random.standard_normal(300)
    b[zeros // 2] *= zeros < 20  # A gap splits the taps into two runs.
    graph = bi.SignalGraph.series({"y": bi.TransferFunction(b, a)})
    np.testing.assert_allclose(graph.simulate({"u": u})["y"], lfilter(b, a, u), atol=1e-13)
    runs = graph.simulate_many({"u": u}, params={"y.b[3]": [0.5, b[3]]})
    np.testing.assert_allclose(runs["y"][1], lfilter(b, a, u), atol=1e-13)


def test_tangents_pass_through_a_long_filter():
    taps, u = RNG.standard_normal(40), RNG.standard_normal(200)
    equations = bi.SignalGraph.series({"k": bi.Gain(3), "y": bi.TransferFunction(taps)}).equations()
    signals, updates = equations.step(equations.states, {"u": Expr("input")})
    lanes = [[equations.parameters[slot]] for slot in (0, 6)]
    kernel = compile_program(Program(42, equations.states, updates, lanes=lanes, jacobians=[signals["y"]]))
    frame = kernel.run(np.array([[3, *taps, 1]]), kernel.initial_states(np.zeros((1, 0))), [u], len(u))
    np.testing.assert_allclose(
        frame.jacobians[0, 0], [lfilter(taps, 1, u), lfilter(3 * np.eye(6)[5], 1, u)], atol=1e-13
    )


def test_a_graph_too_large_for_the_registers_equals_its_filters_in_turn():
    filters = [([0.3, -pole, 1], [1, -pole, 0.3]) for pole in np.linspace(-0.5, 0.5, 80)]  # All-pass, to keep digits.
    u = expected = RNG.standard_normal(200)
    for b, a in filters:
        expected = lfilter(b, a, expected)
    graph = bi.SignalGraph.series({str(n): bi.TransferFunction(*x) for n, x in enumerate(filters)})
    np.testing.assert_allclose(graph.simulate({"u": u})["79"], expected, atol=1e-12)


@pytest.mark.parametrize("wide_registers", [False, True])
@pytest.mark.parametrize("count", [3, 9, 21])
def test_gram_matrices_of_any_size_with_either_tile(monkeypatch, wide_registers, count):
    monkeypatch.setattr(gram, "has_wide_registers", lambda: wide_registers)
    weights, columns = symbols("param", count), RNG.standard_normal((count, 300))
    value = sum(weight * column for weight, column in zip(weights, symbols("input", count), strict=True))
    kernel = Kernel(Program(count, [], [], lanes=[[weight] for weight in weights], grams=[[value], [2 * value]]))
    grams = kernel.run(np.ones((2, count)), np.zeros((2, 0)), list(columns), 300).grams
    np.testing.assert_allclose(grams[1], [columns @ columns.T, 4 * columns @ columns.T], atol=1e-11)


def test_a_long_run_returns_to_python_on_its_way_and_gives_the_same_bits():
    """Python looks for Ctrl-C only between calls."""
    u, calls = RNG.standard_normal(20_000), []
    equations = LOOP.equations(wide=True)
    signals, updates = equations.step(equations.states, {"u": Expr("input")})
    count, y = len(equations.parameters), signals["y"]
    kernel = Kernel(Program(count, equations.states, updates, [y], [y], spread=True))
    parameters = np.tile(LOOP.layout.values.repeat(8), (2, 1))
    whole = kernel.run(parameters, np.zeros((2, kernel.state_size)), [u], len(u))
    function, kernel.work = kernel.function, 10**9
    kernel.function = lambda words: calls.append(function(words))
    cut = kernel.run(parameters, np.zeros((2, kernel.state_size)), [u], len(u))
    assert len(calls) == 5
    for field in ("outputs", "totals", "states"):
        np.testing.assert_array_equal(getattr(cut, field), getattr(whole, field))


def test_a_kernel_refuses_arrays_that_it_would_overrun():
    kernel = compile_program(Program(0, [], [], [Expr("input")]))
    for inputs in ([], [np.ones(3)], [np.ones(8)[::2]], [np.ones(4, dtype=np.float32)]):
        with pytest.raises(TypeError):
            kernel.run(np.zeros((1, 0)), np.zeros((1, 0)), inputs, 4)


def test_old_kernels_are_dropped(monkeypatch):
    monkeypatch.setattr(kernels, "_KERNELS_KEPT", 2)
    monkeypatch.setattr(kernels, "_kernels", OrderedDict())
    made = [weakref.ref(compile_program(Program(0, [], [], [Expr("input") + n]))) for n in range(4)]
    assert [kernel() is not None for kernel in made] == [False, False, True, True]

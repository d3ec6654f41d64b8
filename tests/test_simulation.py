"""Running graphs: at once, step by step, and many side by side."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from block_examples import excitation, together
from random_graphs import blocks_of, plain_loop, random_stages

import blockid as bi

TF = bi.TransferFunction
U = np.random.default_rng(0).standard_normal(100)
LOOP = bi.SignalGraph(
    {
        "u": bi.Input(),
        "e": bi.Sum("+-")("u", "y"),
        "late": bi.Delay(17)("e"),
        "x": TF([0, 0.1], [1, -0.7])("late"),
        "v": bi.ARMANoise([1, -0.5], std=0.1),
        "y": bi.Sum()("x", "v"),
    }
)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_equal_a_plain_loop_in_any_block_order(seed):
    stages = random_stages(seed)
    blocks = blocks_of(stages)
    shuffled = {str(key): blocks[key] for key in np.random.default_rng(seed).permutation(list(blocks))}
    data, other = (bi.SignalGraph(order).simulate({"u": 5 * U}) for order in (blocks, shuffled))
    for name, expected in plain_loop(stages, 5 * U).items():
        assert abs(data[name] - expected).max() <= 1e-12 * abs(expected).max()
        np.testing.assert_array_equal(other[name], data[name])


def test_feedback_round_a_nonlinearity():
    plant = bi.plants.nonlinear_feedback([0, 1], [1, -0.5], [0, 0, 0, 0.1])
    np.testing.assert_allclose(plant.simulate({"u": 1}, samples=4)["y"], [0, 1, 1.4, 1.4256], atol=1e-15)


def test_a_noise_block_keeps_its_draws_whatever_else_changes():
    v = LOOP.simulate({"u": U}, seed=3)["v"]
    larger = LOOP.replace({"a": bi.ARMANoise([1, -0.5], std=0.1)}).simulate({"u": U}, seed=3)
    np.testing.assert_array_equal(larger["v"], v)
    np.testing.assert_array_equal(LOOP.simulate({"u": U[:40]}, seed=3, taps=["v"])["v"], v[:40])
    assert abs(np.corrcoef(larger["a"], v)[0, 1]) < 0.4
    assert not np.allclose(LOOP.simulate({"u": U}, seed=4)["v"], v)
    assert not LOOP.free("v").simulate({"u": U}, noise=False)["v"].any()


def test_noise_has_the_variance_of_its_model():
    v = bi.SignalGraph({"v": bi.ARMANoise([1, -0.6], std=2)}).simulate(samples=100_000, seed=0)["v"]
    assert v.var() == pytest.approx(4 / (1 - 0.36), rel=0.03)


def test_any_container_of_inputs_gives_the_same_run_and_is_left_alone():
    expected, strided = LOOP.simulate({"u": U}, seed=0), np.repeat(U, 2)
    for u in (list(U), U[:, None], pd.Series(U), strided[::2]):
        assert LOOP.simulate({"u": u}, seed=0) == expected
    assert LOOP.simulate(pd.DataFrame({"u": U, "note": "text"}), seed=0) == expected
    np.testing.assert_array_equal(strided[::2], U)


def test_steps_chunks_and_a_resumed_run_give_the_same_numbers(tmp_path):
    whole = LOOP.simulate({"u": U}, seed=1)["y"]
    stepper = LOOP.stepper(seed=1)
    np.testing.assert_array_equal([stepper.step({"u": u})["y"] for u in U], whole)
    stepper = LOOP.stepper(seed=1)
    np.testing.assert_array_equal(stepper.step({"u": U[:36]})["y"], whole[:36])
    assert stepper.step({"u": U[36]})["y"] == whole[36]
    stepper.save(tmp_path / "run.json")
    for resumed in (
        bi.load(tmp_path / "run.json"),
        copy.deepcopy(stepper),
        pickle.loads(pickle.dumps(stepper)),
        stepper,
    ):
        np.testing.assert_array_equal(resumed.step({"u": U[37:]})["y"], whole[37:])
        assert resumed.samples == 100


def test_a_refused_chunk_leaves_no_trace():
    stepper = LOOP.stepper(seed=1)
    stepper.step({"u": U[:50]})
    with pytest.raises(bi.BlockidError, match="Input 'u' is nan at sample 52"):
        stepper.step({"u": [1, 2, np.nan]})
    with pytest.raises(bi.BlockidError, match="Input 'u' is inf at sample 50"):
        stepper.step({"u": np.inf})
    np.testing.assert_array_equal(stepper.step({"u": U[50:]})["y"], LOOP.simulate({"u": U}, seed=1)["y"][50:])


def test_a_run_can_start_from_the_state_of_another():
    stepper = LOOP.stepper(noise=False)
    stepper.step({"u": U[:50]})
    rest = LOOP.simulate({"u": U[50:]}, noise=False, initial=stepper.state)
    assert rest == stepper.step({"u": U[50:]})


@pytest.mark.parametrize("taps", [None, ["q"]])
def test_a_diverging_run_names_the_first_signal_and_sample(taps):
    graph = bi.SignalGraph.series({"x": TF([1], [1, -2]), "m": bi.Saturation(-1, 1), "q": bi.Quantizer([0])})
    with pytest.raises(bi.BlockidError, match="signal 'x' is inf at sample 1024"):
        graph.simulate({"u": np.eye(1, 2000)[0]}, taps=taps)
    stepper = graph.stepper(taps=taps)
    stepper.step({"u": np.eye(1, 1024)[0]})
    with pytest.raises(bi.BlockidError, match=r"diverged: .*'x' is inf at sample 1024"):
        stepper.step({"u": 0})


@pytest.mark.parametrize("delay", [1, 100])
def test_single_steps_report_a_divergence_that_a_limit_hides(delay):
    blocks = {"x": bi.TransferFunction([1], [1, -1e100]), "y": bi.Saturation(-1, 1), "late": bi.Delay(delay)}
    stepper = bi.SignalGraph.series(blocks).stepper(taps=["y"])
    assert [stepper.step({"u": 1})["y"] for _ in range(4)] == [1] * 4
    with pytest.raises(bi.BlockidError, match="block 'x' is inf at sample 4"):
        stepper.step({"u": 1})


def test_the_sample_time_comes_from_the_graph_or_the_record():
    graph, record = bi.SignalGraph.series({"y": bi.Integrator()}), bi.Record({"u": [1, 1]}, dt=0.25)
    assert graph.simulate(record)["y"][1] == 0.25
    with pytest.raises(bi.BlockidError, match="'y' needs the sample time"):
        graph.simulate({"u": [1, 1]})
    with pytest.raises(bi.BlockidError, match=r"that of the record is 0\.25"):
        bi.SignalGraph(graph.blocks, dt=1).simulate(record)
    stepper = graph.stepper()
    stepper.step(record)
    with pytest.raises(bi.BlockidError, match=r"that of the record is 0\.5"):
        stepper.step(bi.Record({"u": [1, 1]}, dt=0.5))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"inputs": {"volts": U}}, "'u'"),
        ({"inputs": {"u": 1}}, "samples="),
        ({"inputs": {"u": U}, "samples": 101}, "only 100"),
        ({"inputs": {"u": U}, "taps": ["lait"]}, "Did you mean 'late'"),
        ({"inputs": {"u": U}, "seed": -1}, "seed"),
        ({"inputs": {"u": U}, "initial": {"x": [1, 2, 3]}}, "'x' has 2 state"),
        ({"inputs": {"u": U}, "initial": [1]}, "maps a block"),
    ],
)
def test_a_faulty_run_is_explained(arguments, words):
    with pytest.raises(bi.BlockidError, match=words):
        LOOP.simulate(**arguments)


def test_an_empty_input_gives_an_empty_record():
    assert LOOP.simulate({"u": []})["y"].shape == (0,)


def test_many_runs_equal_single_runs_for_every_block():
    graph, inputs, spread = together(), excitation(), np.linspace(0.9, 1.1, 11)
    names = [
        "spline.values[1]",
        "long_table.knots[0]",
        "quantizer.thresholds[1]",
        "process.dead_time",
        "mass.mass",
    ]
    names += ["ode.gravity", "stribeck.exponent", "noise.std", "encoder.step"]
    params = {name: graph.params[name] * (spread + 0.11) for name in names} | {"polynomial.coefficients[2]": spread - 1}
    initial = {"long_delay": np.arange(20)}
    runs = graph.simulate_many(inputs, params=params, seeds=range(11), initial=initial)
    for run in (0, 10):
        single = graph.with_params({name: values[run] for name, values in params.items()})
        for name, expected in single.simulate(inputs, seed=run, initial=initial).items():
            np.testing.assert_allclose(runs[name][run], expected, rtol=1e-11, atol=1e-12, err_msg=name)


def test_many_runs_over_seeds_alone_and_over_tied_unknowns():
    runs = LOOP.simulate_many({"u": U}, seeds=[5, 6, 7], taps=["y"])
    np.testing.assert_allclose(runs["y"], [LOOP.simulate({"u": U}, seed=seed)["y"] for seed in (5, 6, 7)], atol=1e-14)
    tied = bi.SignalGraph.series(dict.fromkeys("ab", bi.Gain(bi.Free(name="k"))))
    assert tied.simulate_many({"u": [1]}, params={"b.k": [0, 2, 3]})["b"].tolist() == [[0], [4], [9]]
    assert bi.SignalGraph.series({"y": bi.Abs()}).simulate_many({"u": [-1]}, seeds=[0])["y"].tolist() == [[1]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"params": {"x.a[1]": [-0.5, -1e9]}}, "Run 1: The simulation diverged: signal 'x'"),
        ({"params": {"v.std": [1, -1]}}, "negative"),
        ({"params": {"v.std": [1, 2]}, "seeds": [0]}, "one entry for each run"),
        ({"seeds": 5}, "a list of seeds"),
    ],
)
def test_faulty_many_runs_are_explained(arguments, words):
    with pytest.raises(bi.BlockidError, match=words):
        LOOP.simulate_many({"u": U}, **arguments)


def test_threads_can_share_a_graph_that_is_not_compiled_yet():
    graph, u = LOOP.replace({"late": bi.Delay(23)}), np.tile(U, 200)

    def run(seed):
        return graph.simulate({"u": u}, seed=seed, taps=[["y"], ["y", "x"], None][seed % 3])["y"]

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(run, range(24)))
    np.testing.assert_array_equal(results, [run(seed) for seed in range(24)])


def test_a_list_is_several_experiments_with_independent_noise():
    plant, inputs = bi.plants.oe([0, 1], [1, -0.5], std=1.0), {"u": np.zeros(4000)}
    runs = plant.simulate([inputs] * 3, seed=0)
    assert runs == plant.simulate([inputs] * 3, seed=0) and runs[0] == plant.simulate(inputs, seed=0)
    noises = [run["v"] for run in (*runs, *plant.simulate([inputs] * 2, seed=1))]
    assert np.abs(np.corrcoef(noises) - np.eye(5)).max() < 0.06


def test_each_experiment_has_its_own_length_and_start():
    lag = bi.SignalGraph.series({"y": TF([0, 1], [1, -0.5])})
    inputs = [{"u": np.zeros(2)}, {"u": np.zeros(3)}]
    assert [list(run["y"]) for run in lag.simulate(inputs, initial={"y": [8]})] == [[4, 2], [4, 2, 1]]
    assert [list(run["y"]) for run in lag.simulate(inputs, initial=[{}, {"y": [16]}])] == [[0, 0], [8, 4, 2]]
    with pytest.raises(bi.BlockidError, match=r"1 state\(s\) for 2"):
        lag.simulate(inputs, initial=[{}])
    with pytest.raises(bi.BlockidError, match="Experiment 1: Input 'u' is nan"):
        lag.simulate([inputs[0], {"u": [np.nan]}])
    with pytest.raises(bi.BlockidError, match="empty"):
        lag.simulate([])

import math

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import blockid as bi

TAPS = ["u", "y"]
PLANT = bi.plants.fir([0, 1.0, -0.5], std=0.2)
MODEL = PLANT.free("x", "v")
U = np.random.default_rng(3).standard_normal(200)
AT_REST = bi.PEM(initial="rest", effort=0)


def studied(identifiers=AT_REST, plant=PLANT, model=MODEL, taps=TAPS, **options):
    return bi.study(plant, model, taps, identifiers, **{"samples": 100, "seeds": 2, "jobs": 1} | options)


def regressors(samples):
    return np.column_stack([np.r_[0, U[: samples - 1]], np.r_[0, 0, U[: samples - 2]]])


@pytest.fixture(scope="module")
def study():
    methods = {"batch": AT_REST, "online": bi.RLS(warmup=0)}
    return studied(methods, inputs=U, samples=[200, 50], noise=[0.1, 0.4], seeds=[5, 6, 7])


def test_each_run_is_least_squares_on_that_seeds_record(study):
    assert len(study.runs) == 2 * 2 * 2 * 3
    for run in study.runs.itertuples():
        y = PLANT.with_params({"v.std": run.noise}).simulate({"u": U}, seed=run.seed)["y"]
        estimate = np.linalg.lstsq(regressors(run.samples), y[: run.samples])[0]
        assert run.error == pytest.approx(math.dist(estimate, [1, -0.5]) / math.hypot(1, 0.5), abs=1e-4)


def test_the_bound_is_that_of_linear_regression(study):
    for row in study.summary.itertuples():
        covariance = row.noise**2 * np.linalg.inv(regressors(row.samples).T @ regressors(row.samples))
        assert row.bound == pytest.approx(math.sqrt(covariance.trace()) / math.hypot(1, 0.5), rel=1e-3)
    last = study.spread.query("parameter == 'x.b[2]'").iloc[-1]
    assert last["bound"] == pytest.approx(math.sqrt(covariance[1, 1]), rel=1e-3)


def test_the_summaries_are_statistics_of_the_runs(study):
    case = "identifier == 'batch' and noise == 0.4 and samples == 50"
    errors, row = study.runs.query(case)["error"].to_numpy(), study.summary.query(case).iloc[0]
    expected = [3, 0, np.median(errors), np.quantile(errors, 0.9), np.sqrt(np.mean(errors**2))]
    assert row[["runs", "failed", "median", "p90", "rms"]].tolist() == pytest.approx(expected)
    case += " and parameter == 'v.std'"
    estimates, row = study.estimates.query(case)["estimate"].to_numpy(), study.spread.query(case).iloc[0]
    assert row[["truth", "mean", "std"]].tolist() == pytest.approx([0.4, estimates.mean(), estimates.std(ddof=1)])


def test_the_history_is_the_error_of_the_samples_so_far(study):
    assert set(study.history["identifier"]) == {"online"}
    y = PLANT.with_params({"v.std": 0.4}).simulate({"u": U}, seed=6)["y"]
    path = study.history.query("noise == 0.4 and seed == 6 and samples > 10")
    assert path["samples"].max() == 200
    for row in path.itertuples():
        estimate = np.linalg.lstsq(regressors(row.samples), y[: row.samples])[0]
        assert row.error == pytest.approx(math.dist(estimate, [1, -0.5]) / math.hypot(1, 0.5), abs=1e-4)


@pytest.mark.parametrize("inputs", [None, bi.plants.prbs], ids=["white noise", "a function"])
def test_random_inputs_of_unit_power_give_the_asymptotic_bound(inputs):
    bound = studied(inputs=inputs, samples=1000, seeds=4).summary["bound"][0]
    assert bound == pytest.approx(0.2 * math.sqrt(2 / 1000) / math.hypot(1, 0.5), rel=0.03)


def test_a_model_that_knows_the_noise_is_told_each_level():
    plant = bi.plants.fir([0, 1.0], std=0.2, sensor=bi.Quantizer.binary(0.0))
    result = studied(plant=plant, model=plant.free("x"), taps=["u", "q"], noise=[1.0], samples=3000, seeds=1)
    assert result.runs["error"][0] < 0.1


@pytest.mark.parametrize("first", [2.0, 0.01], ids=["the same pin", "another pin"])
def test_a_traded_gain_is_no_error(first):
    plant = bi.plants.hammerstein([0, 1, 0.5], [0, first, 3.0], [1], std=0.2)
    result = studied(plant=plant, model=plant.free("m", "x"), seeds=1)
    values = result.estimates.set_index("parameter")
    assert values["truth"].to_dict() == pytest.approx(
        {"m.coefficients[1]": first, "m.coefficients[2]": first / 2, "x.b[2]": 3 / first}
    )
    product = values["estimate"]["x.b[2]"] * values["estimate"]["m.coefficients[1]"]
    assert product == pytest.approx(3, rel=0.03)


class Fragile(bi.Identifier):
    def estimate(self, taps, data):
        if data.samples < 100:
            raise ZeroDivisionError("too short")
        return AT_REST.estimate(taps, data)


def test_a_failed_run_is_recorded_and_the_rest_are_kept():
    result = studied([Fragile(), AT_REST], samples=[50, 100])
    assert result.summary["failed"].tolist() == [2, 0, 0, 0]
    assert result.runs["error"].isna().tolist() == [True, False, True, False] + [False] * 4
    assert "! Fragile, 50 samples, seed 0: ZeroDivisionError: too short" in repr(result)
    assert bi.plot.errors(result).has_data()
    assert bi.plot.spread(result, samples=50).has_data()
    plt.close("all")


def test_a_failed_simulation_loses_only_its_seed():
    result = studied(inputs=lambda samples, seed: U * (math.nan if seed == 1 else 1), seeds=3)
    assert result.runs["failure"].notna().tolist() == [False, True, False]


def test_without_noise_there_is_no_bound_and_the_study_says_so():
    plant = bi.plants.fir([0, 1.0, -0.5])
    result = studied(plant=plant, model=plant.free("x"))
    assert result.summary["median"][0] < 1e-9
    assert math.isnan(result.summary["bound"][0])
    assert "There is no bound" in repr(result)
    assert bi.plot.errors(result).has_data()
    assert bi.plot.spread(result).has_data()
    plt.close("all")


def assert_same_wherever_it_runs(**backend):
    def results():
        search = bi.search(PLANT.simulate({"u": U}, seed=0), structures="linear", max_order=1, max_noise_order=0)
        study = studied(jobs=None, inputs=lambda samples, seed: np.roll(U, seed))
        return study.runs, study.estimates, search.to_frame()

    with joblib.parallel_config(n_jobs=1):
        expected = results()
    with joblib.parallel_config(**backend):
        for ours, theirs in zip(expected, results(), strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_processes_give_the_same_tables():
    assert_same_wherever_it_runs(backend="loky", n_jobs=2, idle_worker_timeout=2)


def test_a_dask_cluster_gives_the_same_tables():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        assert_same_wherever_it_runs(backend="dask")
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


def test_the_plots_show_the_tables(study):
    panels = bi.plot.errors(study)
    assert [panel.get_title("left") for panel in panels] == ["noise 0.1", "noise 0.4"]
    batch = study.summary.query("identifier == 'batch' and noise == 0.4")
    assert panels[1].lines[0].get_ydata() == pytest.approx(100 * batch["median"])
    assert panels[1].lines[-1].get_ydata() == pytest.approx(100 * batch["bound"])
    panel = bi.plot.spread(study, samples=50, noise=0.4)
    assert [text.get_text() for text in panel.get_xticklabels()] == ["x.b[1]", "x.b[2]", "v.std"]
    assert [text.get_text() for text in panel.get_legend().get_texts()] == ["batch", "online", "Cramér-Rao bound"]
    with pytest.raises(bi.BlockidError, match="no estimates from 51 samples"):
        bi.plot.spread(study, samples=51)
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plant": MODEL}, "Cannot simulate"),
        ({"model": bi.plants.fir(2)}, "no true value for the model's 'offset.value'"),
        ({"model": None}, "two graphs"),
        ({"taps": ["u", "yy"]}, "Did you mean 'y'"),
        ({"identifiers": []}, "identifiers is empty"),
        ({"identifiers": ["RLS"]}, "not an identifier"),
        ({"identifiers": bi.ThreeStep()}, "needs a quantizer"),
        ({"seeds": 0}, "seeds is 0"),
        ({"samples": [100, 1.5]}, "samples is 1.5"),
        ({"inputs": U, "samples": 500}, "only 200"),
        ({"noise": [-1]}, "noise is -1"),
        ({"noise": {"w": [1]}}, "no noise block 'w'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bi.BlockidError, match=message):
        studied(**options)

"""Estimators that go on: single samples, chunks, files, idle inputs."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from papers import error, h_data, h_model, picked, updated
from scipy.signal import lfilter

import blockid as bi

UY, UQ = ["u", "y"], ["u", "q"]
IDENTIFIERS = [
    bi.RLS(),
    bi.RGELS(forgetting=0.995),
    bi.RecursivePEM(warmup=128),
    bi.RecursivePEM(warmup=0),
    bi.AuxiliaryRLS(warmup=128, forgetting=0.999),
    bi.SG(warmup=128),
    bi.MISG(warmup=128),
    bi.FilteredMISG(warmup=128),
    bi.InternalIteration(warmup=128),
]
each = pytest.mark.parametrize("identifier", IDENTIFIERS, ids=repr)


@cache
def case(kind):
    """A model, its taps and 600 samples with two gaps."""
    if issubclass(kind, bi.RLS):
        colour = ([-0.6], [0.4]) if kind is bi.RGELS else ()
        model, taps, data = h_model(*colour), UY, h_data(0, 600, 0.5, *colour)
    else:
        plant = bi.plants.oe([0, 1, 0.5], [1, -0.6], std=0.5, sensor=bi.Quantizer([-0.5, 0.7]))
        model, taps = plant.free("x"), UQ
        data = plant.simulate({"u": np.random.default_rng(0).standard_normal(600)}, seed=0)
    readings = np.where(np.isin(np.arange(600), [20, 400]), np.nan, data[taps[1]])
    return model, taps, bi.Record({"u": data["u"], taps[1]: readings})


def singly(estimator, data):
    rows = [estimator.update({tap: float(data[tap][k]) for tap in data}) for k in range(data.samples)]
    return pd.DataFrame(rows)


@each
def test_samples_chunks_and_fit_give_the_same_numbers(identifier):
    model, taps, data = case(type(identifier))
    whole, single, mixed = (identifier.attach(model, taps) for _ in range(3))
    signals = pd.DataFrame(dict(whole.update(data)))
    assert singly(single, data).equals(signals)
    parts = [pd.DataFrame(dict(mixed.update(data[:37]))), singly(mixed, data[37:140])]
    parts += [pd.DataFrame(dict(mixed.update(data[a:b]))) for a, b in ((140, 140), (140, 141), (141, 600))]
    assert pd.concat(parts, ignore_index=True).equals(signals)
    fit = mixed.fit(data)
    assert whole.params == single.params == mixed.params
    assert dict(fit.params) == pytest.approx(dict(whole.params), rel=1e-12)
    assert pd.DataFrame(dict(fit.history)).equals(pd.DataFrame(dict(single.result().history)))
    assert mixed.samples == 600


@each
@pytest.mark.parametrize("stop", [0, 37, 300])
def test_a_saved_or_pickled_estimator_goes_on_to_the_last_bit(identifier, stop, tmp_path):
    model, taps, data = case(type(identifier))
    first = identifier.attach(model, taps)
    singly(first, data[:stop])
    first.save(tmp_path / "estimator.json")
    copies = [bi.load(tmp_path / "estimator.json"), pickle.loads(pickle.dumps(first))]
    signals = first.update(data[stop:])
    for copy in copies:
        np.testing.assert_equal(dict(copy.update(data[stop:])), dict(signals))
        assert copy.params == first.params


RESUME = """
import json, pickle, sys
import blockid as bi
bi.RLS()
assert "numba" not in sys.modules
estimator, unpickled = bi.load("estimator.json"), pickle.load(open("estimator.pickle", "rb"))
for each in (estimator, unpickled):
    each.update(json.load(open("rest.json")))
assert estimator.params == unpickled.params
print(json.dumps([bi.__file__, dict(estimator.params)]))
"""


def test_a_new_process_resumes_where_no_cache_can_be_written(tmp_path):
    """Files stand where numba would make its folders, since permissions do not stop every user."""
    package, caches = tmp_path / "blockid", shutil.ignore_patterns("__pycache__")
    for part in (bi, bi.blocks, bi.graph, bi.identify, bi.plants):
        target = package.joinpath(*part.__name__.split(".")[1:])
        shutil.copytree(Path(part.__file__).parent, target, dirs_exist_ok=True, ignore=caches)
    for blocked in (package / "identify/recursive/loop/__pycache__", tmp_path / "home"):
        blocked.touch()
    model, taps, data = case(bi.RecursivePEM)
    estimator = updated(bi.RecursivePEM(warmup=128), model, taps, data[:300])
    estimator.save(tmp_path / "estimator.json")
    (tmp_path / "estimator.pickle").write_bytes(pickle.dumps(estimator))
    (tmp_path / "rest.json").write_text(json.dumps({tap: data[tap][300:].tolist() for tap in taps}))
    environment = {name: x for name, x in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment["HOME"] = str(tmp_path / "home")
    run = subprocess.run([sys.executable, "-c", RESUME], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    estimator.update(data[300:])
    assert json.loads(run.stdout) == [str(package / "__init__.py"), dict(estimator.params)]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["arrays"].update(covariance="AAAA"),
        lambda state: state.update(samples=-1),
        lambda state: state.update(due=[0, None]),
        lambda state: state.pop("pins"),
        lambda state: state["pins"].update(notes=3),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    path = tmp_path / "estimator.json"
    updated(bi.RLS(), *case(bi.RLS)).save(path)
    document = json.loads(path.read_text())
    damage(document["state"])
    path.write_text(json.dumps(document))
    with pytest.raises(bi.BlockidError, match=r"estimator\.json"):
        bi.load(path)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"u": np.nan, "q": 1.0}, "'u' is nan at sample 50"),
        ({"u": 0.0, "q": 0.5}, "not one of the quantizer's levels"),
        ({"u": 0.0}, "no column 'q'"),
        ({"u": "1", "q": 1.0}, "'u'"),
        ({"u": [0.0, 1.0], "q": [1.0, np.inf]}, "'q' is inf at sample 51"),
        ({"u": [0.0, 1.0], "q": 1.0}, "'q'"),
        ([0.0, 1.0], "not a list"),
    ],
)
def test_a_refused_sample_leaves_no_trace(sample, message):
    model, taps, data = case(bi.RecursivePEM)
    estimator = bi.RecursivePEM(warmup=0).attach(model, taps)
    singly(estimator, data[:50])
    with pytest.raises(bi.BlockidError, match=message):
        estimator.update(sample)
    singly(estimator, data[50:60])
    assert estimator.params == updated(bi.RecursivePEM(warmup=0), model, taps, data[:60]).params


def test_rows_of_a_table_and_other_kinds_of_number_are_samples():
    model, taps, data = case(bi.RecursivePEM)
    estimator = bi.RecursivePEM(warmup=0).attach(model, taps)
    for _, row in pd.DataFrame(dict(data[:10])).iterrows():
        estimator.update(row)
    for k in range(10, 20):
        estimator.update({"u": data["u"][k], "q": np.uint8(data["q"][k]), "note": "unread"})
    estimator.update({"u": data["u"][20], "q": None})
    assert estimator.params == updated(bi.RecursivePEM(warmup=0), model, taps, data[:21]).params


def test_there_is_no_result_before_the_first_sample():
    with pytest.raises(bi.BlockidError, match="no samples yet"):
        bi.RLS().attach(h_model(), UY).result()


def test_memory_does_not_grow():
    estimator = updated(bi.RLS(), h_model(), UY, h_data(0, 3000))
    size = len(pickle.dumps(estimator))
    estimator.update(h_data(1, 300_000))
    assert len(pickle.dumps(estimator)) < size + 100
    result = estimator.result()
    assert result.history.time[-1] == 303_000
    assert "follows 303000 samples" in str(result)


BEFORE, AFTER = [1, 0.5, -1.2, 0.5], [2, -0.5, -0.6, 0.2]
ARX, ARX_NAMES = bi.plants.arx(offset=False), ["x.b[1]", "x.b[2]", "y.a[1]", "y.a[2]"]


def changed_after_a_rest(level, noise, rich=2000):
    u, e = np.random.default_rng(0).standard_normal((2, 54_000))
    u[rich:52_000] = level
    old, new = (lfilter([0, *p[:2]], [1, *p[2:]], u) + lfilter([noise], [1, *p[2:]], e) for p in (BEFORE, AFTER))
    return bi.Record({"u": u, "y": np.r_[old[:52_000], new[52_000:]]})


@pytest.mark.parametrize("kind", [bi.RLS, bi.RecursivePEM, bi.AuxiliaryRLS])
@pytest.mark.parametrize(("level", "noise"), [(0, 0.05), (1, 0.05), (0, 0), (1, 0)])
def test_forgetting_does_not_wind_up(kind, level, noise):
    data = changed_after_a_rest(level, noise)
    estimator = updated(kind(forgetting=0.98), ARX, UY, data[:2000])
    excited = estimator.covariance.trace()
    estimator.update(data[2000:52_000])
    assert estimator.covariance.trace() < 100 * excited
    assert np.linalg.eigvalsh(estimator.covariance).min() > 0
    assert error(picked(estimator.params, ARX_NAMES), BEFORE) < 10
    estimator.update(data[52_000:])
    assert error(picked(estimator.params, ARX_NAMES), AFTER) < 5


@pytest.mark.parametrize("kind", [bi.RLS, bi.RecursivePEM, bi.MISG])
def test_an_input_that_wakes_late_starts_the_warm_up_again(kind):
    estimator = updated(kind(forgetting=0.98), ARX, UY, changed_after_a_rest(0, 0.05, rich=0))
    assert error(picked(estimator.params, ARX_NAMES), AFTER) < 8


def test_an_input_that_was_only_noise_for_a_long_time_is_noticed_too():
    u, e = np.random.default_rng(0).standard_normal((2, 190_000))
    u[:150_000] *= 1e-4
    y = lfilter([0, *BEFORE[:2]], [1, *BEFORE[2:]], u) + lfilter([0.05], [1, *BEFORE[2:]], e)
    estimator = updated(bi.MISG(), ARX, UY, {"u": u, "y": y})
    assert error(picked(estimator.params, ARX_NAMES), BEFORE) < 2


def test_threads_can_update_and_save_one_estimator(tmp_path):
    data = bi.plants.arx([0, 0.5], [1, -0.8], std=0.1).simulate({"u": bi.plants.prbs(100)}, seed=0)
    estimator = bi.RLS().attach(bi.plants.arx(1, 1), ["u", "y"])

    def work(number):
        for _ in range(20):
            estimator.update(data)
            estimator.update({"u": 1.0, "y": 0.0})
            estimator.save(tmp_path / f"{number}.json")
        return bi.load(tmp_path / f"{number}.json").samples

    with ThreadPoolExecutor(3) as pool:
        assert all(samples >= 20 * 101 for samples in pool.map(work, range(3)))
    assert estimator.samples == 3 * 20 * 101


@pytest.mark.parametrize("identifier", [bi.RLS(), bi.RGELS()], ids=repr)
def test_noise_free_experiments_converge(identifier):
    plant, model = bi.plants.arx([0, 0.5], [1, -0.9]), bi.plants.arx(1, 1, offset=False)
    inputs = np.random.default_rng(0).standard_normal((2, 80))
    fit = identifier.attach(model, ["u", "y"]).fit([plant.simulate({"u": u})[30:] for u in inputs])
    assert fit.converged, fit
    assert fit.params["y.a[1]"] == pytest.approx(-0.9, abs=1e-6)

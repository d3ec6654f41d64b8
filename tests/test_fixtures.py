"""Files that version 1 wrote. They are never written again: a change that breaks one needs a new version."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from block_examples import FUNCTIONS
from scipy.signal import lfilter

import blockid as bi

FIXTURES = Path(__file__).parent / "fixtures"
SAVED_AT = 300
# Chirps that alias are as good as noise, and depend on no library's generator.
U, ERROR = np.sin(np.arange(1000.0) ** 2), 0.05 * np.sin(np.sqrt(2) * np.arange(1000.0) ** 2)
ARX = bi.Record({"u": U, "y": lfilter([1], [1, -0.8], lfilter([0, 0.5], [1], U) + ERROR)})
OE = bi.Record({"u": U, "y": lfilter([0, 0.5], [1, -0.8], U) + ERROR})


def unpacked(name, folder):
    """An estimator's file is large, since it holds the whole of its mostly empty log."""
    (folder / name).write_bytes(gzip.decompress((FIXTURES / f"{name}.gz").read_bytes()))
    return folder / name


def test_the_saved_graph_has_every_kind_of_block():
    kinds = {x for x in vars(bi.blocks).values() if isinstance(x, type) and issubclass(x, bi.Block)}
    saved = {type(block) for block in bi.load(FIXTURES / "every_block_v1.json", FUNCTIONS).blocks.values()}
    assert kinds - saved == {bi.Block}


def test_a_stepper_resumes_its_states_and_its_noise():
    stepper = bi.load(FIXTURES / "stepper_v1.json")
    assert stepper.samples == SAVED_AT
    rest = stepper.step({"u": U[SAVED_AT:]})
    np.testing.assert_allclose(rest["x"], lfilter([0, 0, 0, 0.5], [1, -0.8], U)[SAVED_AT:], atol=1e-12)
    np.testing.assert_allclose(rest["y"], stepper.graph.simulate({"u": U}, seed=1)["y"][SAVED_AT:], atol=1e-12)


def test_rls_resumes_to_the_least_squares_of_the_whole_record(tmp_path):
    estimator = bi.load(unpacked("rls_v1.json", tmp_path))
    assert estimator.samples == SAVED_AT
    estimator.update(ARX[SAVED_AT:])
    expected = np.linalg.lstsq(np.transpose([U[:-1], -ARX["y"][:-1]]), ARX["y"][1:])[0]
    assert [estimator.params["x.b[1]"], estimator.params["y.a[1]"]] == pytest.approx(expected, rel=1e-6)


def test_recursive_pem_resumes_with_its_estimate_and_its_state(tmp_path):
    estimator = bi.load(unpacked("recursive_pem_v1.json", tmp_path))
    assert estimator.samples == SAVED_AT
    signals = estimator.update(OE[SAVED_AT:])
    np.testing.assert_allclose(signals["x"], (OE["y"] - ERROR)[SAVED_AT:], atol=0.02)
    batch = bi.PEM().attach(estimator.result().model, ["u", "y"]).fit(OE)
    for name in ("x.b[1]", "x.a[1]"):
        assert estimator.params[name] == pytest.approx(batch.params[name], abs=0.5 * batch.stderr[name])


def test_a_fit_of_version_1_opens_whole():
    fit = bi.load(FIXTURES / "fit_v1.json")
    assert fit.converged and fit.pinned == ["x.b[1]"] and fit.samples == 200
    assert (fit.params["x.a[1]"], fit.stderr["x.a[1]"]) == pytest.approx((-0.798165, 0.003649), abs=1e-6)
    assert fit.initial["x"] and fit.history["x.a[1]"][-1] == fit.params["x.a[1]"]
    np.testing.assert_allclose(fit.reconstruct(OE)["m"], 0.993559 * U + 0.418444 * U**2, atol=1e-5)

"""Rough handling: odd numbers, degenerate data, threads, Ctrl-C and a disk that fills up."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fitting import normal

import blockid as bi

PLANT = bi.plants.arx([0, 0.5], [1, -0.8], std=0.1)
MODEL, TAPS = PLANT.free("x.b", "y.a", "v"), ["u", "y"]
IDENTIFIERS = [bi.PEM(), bi.RLS(), bi.RecursivePEM()]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def record(samples=400, seed=0):
    return PLANT.simulate({"u": normal(samples, seed)}, seed=seed)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.longdouble, np.int8, np.uint64])
def test_numpy_numbers_are_parameters(kind):
    with warnings.catch_warnings(action="error"):
        assert bi.Gain(kind(2)) == bi.Gain(2)
        assert bi.TransferFunction(np.array([0, 1], kind)) == bi.TransferFunction([0, 1])


def test_an_infinity_in_single_precision_is_no_parameter():
    with pytest.raises(bi.BlockidError, match="finite"):
        bi.Gain(np.float32("inf"))


HOPELESS = {
    "empty": lambda u, y: (u[:0], y[:0]),
    "one sample": lambda u, y: (u[:1], y[:1]),
    "unequal lengths": lambda u, y: (u, y[1:]),
    "dead sensor": lambda u, y: (u, 0 * y),
    "all zero": lambda u, y: (0 * u, 0 * y),
    "no readings": lambda u, y: (u, np.nan * y),
    "infinite": lambda u, y: (u, np.append(y[1:], np.inf)),
    "huge spike": lambda u, y: (u, np.append(y[:-1], 1e300)),
    "complex": lambda u, y: (u + 1j, y),
    "words": lambda u, y: (u, np.full(len(y), "off")),
}


@pytest.mark.parametrize("identifier", IDENTIFIERS, ids=repr)
@pytest.mark.parametrize("case", HOPELESS)
def test_hopeless_data_is_refused_or_gives_a_failed_fit_that_can_be_saved(identifier, case, tmp_path):
    data = record()
    try:
        fit = identifier.attach(MODEL, TAPS).fit(dict(zip(TAPS, HOPELESS[case](data["u"], data["y"]), strict=True)))
    except bi.BlockidError:
        return
    fit.save(tmp_path / "fit.json")
    assert not fit.converged and bi.load(tmp_path / "fit.json").faults == fit.faults


@pytest.mark.parametrize("identifier", IDENTIFIERS, ids=repr)
def test_threads_can_fit_with_one_estimator(identifier):
    estimator, records = identifier.attach(MODEL, TAPS), [record(seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = [dict(fit.params) for fit in pool.map(estimator.fit, records)]
    assert together == [dict(estimator.fit(data).params) for data in records]


@posix
def test_ctrl_c_stops_a_fit_and_the_estimator_still_works():
    script = """
import os, signal, threading
import numpy as np
import blockid as bi

signal.signal(signal.SIGINT, signal.default_int_handler)
plant = bi.plants.example_s()
data = plant.simulate({"u": np.random.default_rng(0).standard_normal(3000)}, seed=0)
estimator = bi.PEM().attach(plant.free("w"), ["u", "q"])
before = dict(estimator.fit(data).params)
try:
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    while True:
        estimator.fit(data)
except KeyboardInterrupt:
    print(dict(estimator.fit(data).params) == before)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=False)
    assert run.stdout.strip() == "True", run.stderr


@posix
def test_a_write_that_fails_midway_leaves_every_kind_of_file_as_it_was(tmp_path):
    resource, data = pytest.importorskip("resource"), record()
    estimator = bi.RLS().attach(MODEL, TAPS)
    estimator.update(data)
    writers = {"fit.json": estimator.result().save, "rls.json": estimator.save, "run.csv": data.save}
    for name, write in (writers | {"plant.dot": PLANT.draw}).items():
        write(path := tmp_path / name)
        before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
        try:
            with pytest.raises(bi.BlockidError, match=f"Cannot write .*{name}"):
                write(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 4

"""The parts that load at first use. Each test needs a fresh interpreter."""

import subprocess
import sys

import numpy as np

import blockid as bi


def printed(code):
    command = [sys.executable, "-c", f"import sys, blockid as bi\n{code}"]
    run = subprocess.run(command, check=True, capture_output=True, text=True)
    assert not run.stderr
    return set(run.stdout.split())


def test_a_simulation_loads_no_identifier_and_no_heavy_library():
    loaded = printed("bi.plants.oe([0, 1], [1, 0.5]).simulate({'u': [1, 2]}); print(*sys.modules)")
    assert "llvmlite" in loaded
    assert not loaded & {"blockid.identify", "joblib", "matplotlib", "networkx", "numba", "pandas", "scipy"}


def test_every_name_is_seen_by_dir_and_by_a_star_import():
    parts = (bi.blocks, bi.graph, bi.identify, bi.structures)
    names = {"plants", *(name for part in parts for name in part.__all__)}
    assert names <= printed("print(*dir(bi))")
    assert names <= printed("from blockid import *; print(*globals())")
    assert not hasattr(bi, "no_such_name")


def test_a_fit_loads_before_any_identifier_is_used(tmp_path):
    data = bi.plants.oe([0, 1], [1, 0.5], std=0.1).simulate({"u": np.sin(np.arange(200.0) ** 2)}, seed=0)
    bi.PEM().attach(bi.plants.oe(1, 1), ["u", "y"]).fit(data).save(tmp_path / "fit.json")
    assert printed(f"print(type(bi.load({str(tmp_path / 'fit.json')!r})).__name__)") == {"Fit"}

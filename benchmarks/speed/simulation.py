"""Simulation through each interface: one call, many runs in one call, single steps and whole processes."""

import subprocess
import sys
from functools import partial

import numpy as np

from . import sandwich
from .case import Case

RUNS = 1000


def record(samples, closed):
    random = np.random.default_rng(0)
    return {"r": random.standard_normal(samples), "v": 0.1 * random.standard_normal(samples), "closed": closed}


def sweep_blockid(r, v, closed):
    plant, gains = sandwich.graph(closed), {"u.kp": np.linspace(0, 0.1, RUNS)}
    return lambda: plant.simulate_many({"r": r, "v": v}, params=gains, taps=["y"])["y"].ravel()


def sweep_numba(r, v, closed):
    from numba import njit

    loop = sandwich.numba_loop(closed)

    @njit
    def runs(r, v, gains, y):
        for run in range(len(gains)):
            loop(r, v, y[run], gains[run])
        return y

    return lambda: runs(r, v, np.linspace(0, 0.1, RUNS), np.empty((RUNS, len(r)))).ravel()


def sweep_scan(r, v, closed):
    jax, run = sandwich.scanned(closed)
    runs, gains = jax.jit(jax.vmap(run, (None, None, 0))), np.linspace(0, 0.1, RUNS)
    return lambda: np.asarray(runs(r, v, gains)).ravel()


def seeds_blockid(r, v, closed):
    import blockid as bi

    plant = sandwich.graph(closed, bi.ARMANoise(std=0.1))
    return lambda: plant.simulate_many({"r": r}, seeds=range(RUNS), taps=["y"])["y"].ravel()


def seeds_numba(r, v, closed):
    """Draws the same numbers as blockid, so that each run can be repeated alone from its seed."""
    loop = sandwich.numba_loop(closed)

    def work():
        y = np.empty((RUNS, len(r)))
        for seed, row in enumerate(y):
            random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"v")))
            loop(r, random.normal(0, 0.1, len(r)), row, sandwich.KP)
        return y.ravel()

    return work


def steps_blockid(r, v, closed):
    plant, samples = sandwich.graph(closed), list(zip(r.tolist(), v.tolist(), strict=True))

    def work():
        step = plant.stepper(taps=["y"]).step
        return [step({"r": r, "v": v})["y"] for r, v in samples]

    return work


def steps_numba(r, v, closed):
    advance, samples = sandwich.numba_step(), list(zip(r.tolist(), v.tolist(), strict=True))

    def work():
        state, outputs = [0.0] * 5, []
        for r, v in samples:
            *state, y = advance(*state, r, v, closed, sandwich.KP)
            outputs.append(y)
        return outputs

    return work


def new_graphs_blockid(r, v, closed):
    """A delay that changes with each call defeats the cache of compiled graphs."""
    import blockid as bi

    delays = iter(range(100, 10_000))
    sandwich.blockid(r, v, not closed)()

    def work():
        plant = sandwich.graph(closed).replace({"late": bi.Delay(next(delays))("y")})
        return plant.simulate({"r": r, "v": v}, taps=["y"])["y"]

    return work


def afresh(contender):
    return lambda **data: lambda: contender(**data)()


def process(*arguments, answer=lambda: [0]):
    def work():
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return answer()

    return work


FIRST_SIMULATION = """
import blockid as bi
blocks = {"x": bi.TransferFunction([0, 1, 0.3], [1, 0.4, -0.2]), "m": bi.Stribeck(0.6, 1.0, 0.5, 0.4)}
bi.SignalGraph.series(blocks | {"y": bi.TransferFunction([0, 1, 0.5], [1, 0.3, 0.4])}).simulate({"u": [1.0] * 1000})
"""
SIMULATE_BY_HAND = """
import pandas as pd
from speed import sandwich
data = pd.read_csv("in.csv")
pd.DataFrame({"y": sandwich.lfilter(data.r.values, data.v.values, False)()}).to_csv("out.csv", index=False)
"""


def simulate_command(*arguments):
    def contender(r, v, closed):
        sandwich.graph(closed).save("plant.json")
        np.savetxt("in.csv", np.transpose([r, v]), delimiter=",", header="r,v", comments="")
        return process(*arguments, answer=lambda: np.loadtxt("out.csv", delimiter=",", skiprows=1, usecols=-1))

    return contender


def one_call(name, samples, closed, targets=None, peers=None):
    contenders = {"blockid": sandwich.blockid, "numba": sandwich.numba, "lax.scan": sandwich.lax_scan}
    contenders |= {} if closed else {"lfilter": sandwich.lfilter}
    title = f"Sandwich, {'closed' if closed else 'open'} loop, {samples:,} samples"
    return Case(name, title, partial(record, samples, closed), contenders | (peers or {}), targets or {}, per="sample")


SIMULATORS = {"Jaxonomy": sandwich.jaxonomy, "python-control": sandwich.python_control, "bdsim": sandwich.bdsim}
COMMANDS = {
    "blockid": simulate_command("-m", "blockid", "simulate", "plant.json", "in.csv", "--taps", "y", "-o", "out.csv"),
    "pandas, lfilter": simulate_command("-c", SIMULATE_BY_HAND),
}
CASES = [
    one_call(
        "open", 100_000, False, {"numba": 1, "lfilter": 3, "Jaxonomy": 100}, SIMULATORS | {"PathSim": sandwich.pathsim}
    ),
    one_call("closed", 100_000, True, {"numba": 1, "Jaxonomy": 100}, SIMULATORS),
    one_call("open-small", 100, False, peers={"python-control": sandwich.python_control}),
    one_call("open-large", 10_000_000, False, {"numba": 1, "lfilter": 3}),
    Case(
        "avx2",
        "Sandwich, open loop, compiled for AVX2",
        partial(record, 100_000, False),
        {"blockid, AVX2": sandwich.blockid_avx2, "blockid": sandwich.blockid, "lfilter": sandwich.lfilter},
        {"lfilter": 1},
        tolerance=1e-13,
        per="sample",
    ),
    Case(
        "sweep",
        f"{RUNS:,} closed loops with different gains, 2,000 samples",
        partial(record, 2000, True),
        {"blockid": sweep_blockid, "numba": sweep_numba, "lax.scan": sweep_scan},
        {"numba": 2},
        per="sample",
    ),
    Case(
        "seeds",
        f"{RUNS:,} closed loops with different seeds, 2,000 samples",
        partial(record, 2000, True),
        {"blockid": seeds_blockid, "numba": seeds_numba},
        {"numba": 2},
        per="sample",
    ),
    Case(
        "step",
        "Closed loop, one sample a call",
        partial(record, 5000, True),
        {"blockid": steps_blockid, "numba": steps_numba},
        per="sample",
    ),
    Case(
        "new-graph",
        "Build, compile and run a new closed loop",
        partial(record, 1000, True),
        {
            "blockid": new_graphs_blockid,
            "numba": afresh(sandwich.numba),
            "lax.scan": afresh(sandwich.lax_scan),
            "Jaxonomy": afresh(sandwich.jaxonomy),
        },
    ),
    Case(
        "import",
        "A whole process: import and a first simulation, against the peer's import alone",
        dict,
        {
            "blockid": partial(process, "-c", FIRST_SIMULATION),
            "python-control": partial(process, "-c", "import control"),
        },
        {"python-control": 2},
        tolerance=None,
    ),
    Case("command-simulate", "`blockid simulate`, CSV to CSV, 1,000 samples", partial(record, 1000, False), COMMANDS),
    Case("command-simulate-large", "The same, 300,000 samples", partial(record, 300_000, False), COMMANDS),
]

"""How often the first choice of `search` simulates fresh data at the noise floor, on random plants.

The plants take the five structures in turn, with orders 1 to 3, delays 1 to 10 and an offset. Half have
coloured noise, and half a coloured input. A model is at the floor if its free-run error on a fresh noisy record
is within 5% of the true plant's.

Usage: python benchmarks/structure_search.py [--plants 30] [--first-seed 2000] [--jobs 1] [--measured]
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from cold_start import cubic, linear

import blockid as bi

SAMPLES = 3000
KINDS = ("linear", "hammerstein", "wiener", "sandwich", "feedback")
FLOOR = 1.05


def random_plant(kind, random):
    first, second, curve = linear(random), linear(random), cubic(random)
    b, a = [0] * random.integers(0, 10) + list(first.b), first.a
    offset = random.standard_normal()
    if kind == "linear":
        return bi.plants.oe(b, a, offset=offset)
    if kind == "hammerstein":
        return bi.plants.hammerstein(curve, b, a, offset=offset)
    if kind == "wiener":
        return bi.plants.wiener(b, a, curve, offset=offset)
    if kind == "sandwich":
        return bi.plants.wiener_hammerstein((b, a), curve, (second.b[1:], second.a), offset=offset)
    strength = [0, 0, *random.standard_normal(2) * (0.06, 0.02)]
    return bi.plants.nonlinear_feedback(b, a, strength, offset=0.2 * offset)


def coloured(random, pole):
    """Two records of unit size through a first-order filter."""
    lag = bi.SignalGraph.series({"y": bi.TransferFunction([np.sqrt(1 - pole**2)], [1, -pole])})
    return [lag.simulate({"u": x})["y"] for x in random.standard_normal((2, SAMPLES))]


def experiment(seed):
    """A plant's kind and graph, data to search, and fresh data. A loop that blows up is drawn again."""
    random, kind = np.random.default_rng([seed, 6]), KINDS[seed % len(KINDS)]
    inputs, noises = (coloured(random, random.choice([0, random.uniform(0.5, top)])) for top in (0.8, 0.95))
    while True:
        plant = random_plant(kind, random)
        try:
            outputs = [plant.simulate({"u": u})["y"] for u in inputs]
            if kind != "feedback" or np.abs(plant.simulate({"u": 1.3 * inputs[0]})["y"]).max() < 30:
                break
        except bi.BlockidError:
            continue
    size = outputs[0].std() * 10 ** random.uniform(-2, -1)
    data, fresh = ({"u": u, "y": y + size * v} for u, y, v in zip(inputs, outputs, noises, strict=True))
    return kind, plant, data, fresh


def error_on(graph, data):
    try:
        return np.sqrt(np.mean((graph.simulate({"u": data["u"]}, noise=False)["y"] - data["y"]) ** 2))
    except bi.BlockidError:
        return np.inf


def true_orders(plant):
    """As the columns delay, nb, na, nb2 and na2 of the ranking."""
    first, second = plant["x"], plant.blocks.get("w")
    delay = int(np.flatnonzero(first.b)[0])
    later = (len(second.b), len(second.a) - 1) if second else (0, 0)
    return delay, len(first.b) - delay, len(first.a) - 1, *later


def timed_search(*arguments, jobs, **options):
    clock = time.process_time if jobs == 1 else time.perf_counter
    started = clock()
    return bi.search(*arguments, jobs=jobs, progress=False, **options), clock() - started


def trial(seed, jobs):
    kind, plant, data, fresh = experiment(seed)
    ranking, seconds = timed_search(data, jobs=jobs)
    ratio, found = error_on(ranking.best.graph, fresh) / error_on(plant, fresh), ranking[0].details
    orders = tuple(found[name] for name in ("delay", "nb", "na", "nb2", "na2"))
    print(f"{seed:4} {ratio:7.3f} {seconds:5.1f} s  {kind} {true_orders(plant)} -> {ranking[0].name}", flush=True)
    return ratio, seconds, found["structure"] == kind, found["structure"] == kind and orders == true_orders(plant)


def random_plants(seeds, jobs):
    ratios, seconds, kinds, orders = np.array([trial(seed, jobs) for seed in seeds]).T
    print(
        f"{(ratios <= FLOOR).sum()} of {len(seeds)} at the noise floor; the true structure for {kinds.sum():.0f}, "
        f"with the true orders and delay for {orders.sum():.0f}; "
        f"median {np.median(seconds):.1f} s, longest {seconds.max():.1f} s, total {seconds.sum():.0f} s"
    )


def training_records(folder):
    """Each public record's training part, with the columns of its input and output."""
    drives = bi.read(folder / "ced/DATAUNIF.csv")[:400]
    circuit = bi.read(folder / "wiener_hammerstein/WienerHammerBenchmark.csv")[5200:105200]
    return {
        "gas furnace": (bi.read(folder / "gas_furnace/gas_furnace.csv"), "InputGasRate", "CO2"),
        "buck converter": (bi.read(folder / "buck_converter/buck_id.csv"), "input", "y"),
        "cascaded tanks": (bi.read(folder / "cascaded_tanks/dataBenchmark.csv"), "uEst", "yEst"),
        "coupled drives": ([{"u": drives[f"u1{n}"], "y": drives[f"z1{n}"]} for n in (1, 2)], "u", "y"),
        "Silverbox": (bi.read(folder / "silverbox/SNLS80mV.mat")[40650:105712], "V1", "V2"),
        "Wiener-Hammerstein": (circuit, "uBenchMark", "yBenchMark"),
        "EMPS": (bi.read(folder / "emps/DATA_EMPS.mat"), "vir", "qm"),
    }


def measured(jobs):
    for name, arguments in training_records(Path(os.environ["BLOCKID_DATA"])).items():
        ranking, seconds = timed_search(*arguments, validation=0.25, jobs=jobs)
        first, plain = ranking[0], next(row for row in ranking if row.details["structure"] == "linear")
        errors = f"held-out RMSE {first.rmse:.3g}, linear {plain.rmse:.3g}"
        print(f"{name}: {errors}, {seconds:.0f} s, {first.status}: {first.name}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plants", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=1, help="with 1, times are CPU time; otherwise wall clock")
    parser.add_argument("--measured", action="store_true", help="search the public records in BLOCKID_DATA")
    options = parser.parse_args()
    if options.measured:
        measured(options.jobs)
    else:
        random_plants(range(options.first_seed, options.first_seed + options.plants), options.jobs)

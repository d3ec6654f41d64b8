"""Damage saved files and data files at random. Each must load and work, or be refused with a `BlockidError`.

Usage: python benchmarks/fuzz.py [--seconds 60] [--seed 0] [--keep FOLDER]

The first file to show each kind of failure is kept, and the exit status is 1 if there was one. After a crash in
compiled code or a hang, the file named "current" in that folder is the cause.
"""

import argparse
import base64
import faulthandler
import json
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

import blockid as bi

EVERY_BLOCK = Path(__file__).parent.parent / "tests" / "fixtures" / "every_block_v1.json"
SECONDS_OF_A_HANG = 120
VALUES = [None, True, 0, -1, 1, 2, 0.5, 1e-320, 1e308, 10**9, 10**400, np.nan, np.inf, "", "u", "y", "x.a[1]", [], {}]
SNIPPETS = [b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", b"-", b":", b"1e999", b"9" * 30, b"nan", b"time"]
SAMPLES = 300


def saved_documents(folder):
    """One file of each kind that `load` takes, and data that suits them."""
    plant = bi.plants.hammerstein_car([0, 1, 0.5], b=[0, 1], a=[1, -0.7], std=0.3, sensor=bi.Quantizer([0, 1]))
    data = plant.simulate({"u": np.random.default_rng(0).standard_normal(SAMPLES)}, seed=0)
    model = plant.free("m", "y.a")
    online = [method.attach(model, ["u", "y"]) for method in (bi.RLS(), bi.RecursivePEM(), bi.InternalIteration())]
    for estimator in online:
        estimator.update(data)
    documents = [json.loads(EVERY_BLOCK.read_text())]
    for item in (plant, model, plant.stepper(seed=0), bi.PEM().attach(model, ["u", "y"]).fit(data), *online):
        item.save(folder / "current.json")
        documents.append(json.loads((folder / "current.json").read_text()))
    return documents, data


def data_files(folder):
    """The suffix and content of one small table in each format."""
    table = pd.DataFrame({"time": np.arange(8) / 10, "u": np.arange(8) % 3, "y": np.sin(np.arange(8))})
    stamped = table.assign(time=pd.date_range("2020-01-01", periods=8, freq="250ms"))
    writers = [
        (".csv", lambda path: table.to_csv(path, index=False)),
        (".csv", lambda path: stamped.to_csv(path, index=False, sep=";", decimal=",")),
        (".csv", bi.Record(table.to_dict("list"), dt=0.1).save),
        (".txt", lambda path: table.to_csv(path, index=False, sep="\t", encoding="utf-16")),
        (".txt", lambda path: np.savetxt(path, table, header="Sample rate: 2 kHz")),
        (".xlsx", lambda path: stamped.to_excel(path, index=False)),
        (".mat", lambda path: savemat(path, {"run": table.to_dict("list"), "Ts": 0.1}, do_compression=True)),
        (".mat", lambda path: savemat(path, table.to_dict("list"))),
        (".npz", lambda path: np.savez(path, **table)),
        (".npy", lambda path: np.save(path, table.to_records(index=False))),
    ]
    for suffix, write in writers:
        write(path := folder / f"current{suffix}")
        yield suffix, path.read_bytes()


def damaged_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        start = rng.randrange(len(content) + 1)
        patch = rng.choice([rng.choice(SNIPPETS), rng.randbytes(1), content[start : start + 20]])
        content[start : start + rng.choice([len(patch), len(patch), 0, 20, len(content)])] = patch
    return bytes(content)


def damaged_value(value, rng):
    """A copy of a JSON value with one entry dropped, doubled or replaced."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.05:
            del value[key]
        else:
            value[key] = damaged_value(value[key], rng)
        return value
    if isinstance(value, str) and (numbers := stored_array(value)) is not None:
        numbers[rng.randrange(len(numbers))] = rng.choice([np.nan, np.inf, -1, 0, 3, 1e9, -1e18])
        return base64.b64encode(numbers.tobytes()).decode()
    return value * 2 if isinstance(value, list) and rng.random() < 0.5 else rng.choice(VALUES)


def stored_array(text):
    try:
        numbers = np.frombuffer(base64.b64decode(text, validate=True))
    except ValueError:
        return None
    return numbers.copy() if len(numbers) else None


def use(path, data):
    """Open a file, and do with it what a user would."""
    item = bi.load(path) if path.suffix == ".json" else bi.read(path)
    repr(item)
    if isinstance(item, bi.SignalGraph):
        item.simulate(dict.fromkeys(item.inputs, data["u"]), samples=SAMPLES, seed=0)
    elif isinstance(item, bi.Fit):
        item.compare(data, skip=10), item.reconstruct(data), item.initial
    elif hasattr(item, "update"):
        item.update(data), item.result()
    elif hasattr(item, "step"):
        item.step({"u": data["u"]})
    item.save(path.with_stem("again").with_suffix(".json" if path.suffix == ".json" else ".csv"))


def fuzz(folder, seconds, seed):
    rng, outcomes = random.Random(seed), Counter()
    (documents, data), files = saved_documents(folder), list(data_files(folder))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if rng.random() < 0.5:
            suffix, content = ".json", json.dumps(damaged_value(rng.choice(documents), rng)).encode()
        else:
            suffix, content = rng.choice(files)
            content = damaged_bytes(content, rng)
        (path := folder / f"current{suffix}").write_bytes(content)
        faulthandler.dump_traceback_later(SECONDS_OF_A_HANG, exit=True)
        try:
            use(path, data)
            outcomes["worked"] += 1
        except bi.BlockidError:
            outcomes["refused"] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            if kind not in outcomes:
                print(f"{path.replace(path.with_stem(kind))}: {error!s:.200}", flush=True)
            outcomes[kind] += 1
    faulthandler.cancel_dump_traceback_later()
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="the folder for the files; by default a new temporary one")
    options = parser.parse_args()
    folder = options.keep or Path(tempfile.mkdtemp(prefix="blockid-fuzz-"))
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Files are in {folder}", flush=True)
    faulthandler.enable()
    outcomes = fuzz(folder, options.seconds, options.seed)
    print(dict(outcomes))
    sys.exit(bool(outcomes.keys() - {"worked", "refused"}))

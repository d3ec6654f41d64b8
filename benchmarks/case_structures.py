"""Validation errors of each case study's model and its simpler rivals, from the training data alone.

python benchmarks/case_structures.py [wiener_hammerstein_record silverbox emps cascaded_tanks coupled_drives]
"""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import blockid as bi

EXAMPLES = Path(__file__).parents[1] / "examples"
PEM, AT_REST = bi.PEM(progress=False), bi.PEM(initial="rest", progress=False)
UNUSED = bi.Constant(0.0)


def later_part(model, taps, record, cut, skip=50):
    return PEM.attach(model, taps).fit(record[:cut]).compare(record[cut:], skip=skip).rmse


def hidden_stretches(model, records, stretches, identifier=PEM):
    """Each stretch of the output is hidden in turn, and compared with a free run through it."""
    errors = []
    for stretch in stretches:
        hidden = np.isin(np.arange(records[0].samples), stretch)
        parts = [bi.Record({"u": x["u"], "y": np.where(hidden, np.nan, x["y"])}, dt=x.dt) for x in records]
        runs = identifier.attach(model, ["u", "y"]).fit(parts).compare().simulated
        runs = runs if isinstance(runs, list) else [runs]
        errors += [(run["y"] - x["y"])[hidden] for run, x in zip(runs, records, strict=True)]
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


def wiener_hammerstein_record(case):
    rivals = {"on the samples alone": case.sampled, "oversampled twice": case.model}
    rivals["oversampled three times"] = bi.plants.oversample(case.sampled, "m", 3)
    return {name: 1e3 * later_part(model, case.taps, case.train, 75000) for name, model in rivals.items()}


def silverbox(case):
    indirect = case.model.replace({"direct": UNUSED})
    cubic = indirect.with_params({"spring.coefficients[5]": 0.0})
    rivals = {"cubic spring": cubic, "fifth power": indirect, "and a direct path": case.model}
    return {name: 1e3 * later_part(model, case.taps, case.train, 48000) for name, model in rivals.items()}


def emps(case):
    """Each half is fitted, and the other one simulated."""
    even = case.model.replace({"drag": UNUSED})
    level = {"friction": bi.Stribeck(bi.Free(name="dry"), bi.Free(name="dry"), velocity=1.0)("speed")}
    rivals = {"published equation": even.replace(level), "one-sided": case.model.replace(level)}
    rivals["and a dip"] = case.model
    halves, scores = [case.train[:12480], case.train[12480:]], {}
    for name, model in rivals.items():
        fits = [AT_REST.attach(model, ["vir", "qm"]).fit(half) for half in halves]
        scores[name] = [1e3 * fit.compare(other).rmse for fit, other in zip(fits, halves[::-1], strict=True)]
        scores[f"{name}, on its own half"] = [1e3 * fit.compare().rmse for fit in fits]
    return scores


def cascaded_tanks(case):
    rivals = {
        "linear sensor": case.model.replace({"y": bi.Spline([2, 10], [bi.Free(), 10])("level.lower")}),
        "4 knots": case.model.replace({"y": bi.Spline(np.linspace(2, 10, 4), [*[bi.Free()] * 3, 10])("level.lower")}),
        "5 knots": case.model,
        "9 knots": case.model.replace({"y": bi.Spline(range(2, 11), [*[bi.Free()] * 8, 10])("level.lower")}),
    }
    stretches = np.arange(64, 1024).reshape(5, -1)
    return {name: hidden_stretches(model, [case.train], stretches) for name, model in rivals.items()}


def coupled_drives(case):
    rivals = {
        "linear sensor": case.model.replace({"volts": bi.Polynomial([bi.Free(), 1])("pulses")}),
        "constant damping": case.model.with_params({"belt.drag": 0.0}),
        "both": case.model,
    }
    # Samples 100 to 200 hold the only high speeds, so no model can do without them.
    stretches = [range(10, 100), range(200, 300), range(300, 400)]
    return {name: hidden_stretches(model, case.train, stretches, AT_REST) for name, model in rivals.items()}


if __name__ == "__main__":
    studies = {x.__name__: x for x in (wiener_hammerstein_record, silverbox, emps, cascaded_tanks, coupled_drives)}
    for study in sys.argv[1:] or studies:
        print(study)
        for rival, score in studies[study](SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{study}.py")))).items():
            print(f"  {rival:42} {np.round(score, 3)}", flush=True)

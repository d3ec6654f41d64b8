"""The cascaded tanks: two equal tanks that overflow, and a level sensor that is not linear.

Data: M. Schoukens, Mattsson, Wigren and Noël, doi 10.4121/12960104. The best published test RMSE is 0.191 V.
"""

import os
import sys
from pathlib import Path

import numpy as np

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with cascaded_tanks/dataBenchmark.csv, "
    "which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "cascaded_tanks", "dataBenchmark.csv"))
train, test = (bi.Record({"u": record[f"u{x}"], "y": record[f"y{x}"]}, dt=record.dt) for x in ("Est", "Val"))

FULL = 10.0


def tanks(x, u, pump, upper_drain, lower_drain, caught):
    """Torricelli's law. The lower tank catches a share of the upper one's overflow."""
    overflow = np.maximum(x[0] - FULL, 0) / record.dt
    down, out = upper_drain * np.sqrt(x[0]), lower_drain * np.sqrt(x[1])
    return [pump * u - down - overflow, down + caught * overflow - out]


unknown = dict.fromkeys(["pump", "upper_drain", "lower_drain"], bi.Free(min=0))
unknown["caught"] = bi.Free(min=0, max=1)
model = bi.SignalGraph(
    {
        "u": bi.Input(),
        "level": bi.ODE(tanks, ("upper", "lower"), unknown, substeps=1, lower=[0, 0], upper=[None, FULL])("u"),
        # The sensor reads 10 V when the tank is full.
        "y": bi.Spline([2, 4, 6, 8, FULL], [*[bi.Free()] * 4, 10.0])("level.lower"),
    }
)

if __name__ == "__main__":
    fit = bi.PEM().attach(model, ["u", "y"]).fit(train)
    rmse = fit.compare(test, skip=50).rmse
    print(f"{fit}\n\nTest RMSE {rmse:.3f} V")

"""The coupled electric drives: motors with friction, an elastic belt, and a sensor that cannot tell direction.

Data: Wigren and M. Schoukens, Uppsala report 2017-024. The best published test RMSEs are 0.096 and 0.074.
"""

import os
import sys
from pathlib import Path

import numpy as np

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with ced/DATAUNIF.csv, which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "ced", "DATAUNIF.csv"))
runs = [bi.Record({"u": record[f"u{n}"], "y": record[f"z{n}"]}, dt=0.02) for n in (11, 12)]
train, test = [run[:400] for run in runs], [run[400:] for run in runs]


def motor(x, u, viscous, dry, width):
    return u - viscous * x[0] - dry * np.tanh(x[0] / width)


def belt(x, speed, stiffness, damping, drag):
    """A resonance that is damped more as the belt runs faster."""
    return [x[1], stiffness * (speed - x[0]) - (damping + drag * speed**2) * x[1]]


positive = bi.Free(min=0)
model = bi.SignalGraph.series(
    {
        "motor": bi.ODE(motor, 1, dict.fromkeys(["viscous", "dry", "width"], positive), substeps=2),
        "belt": bi.ODE(belt, 2, dict.fromkeys(["stiffness", "damping", "drag"], positive), substeps=1),
        "pulley": bi.TransferFunction.unknown(nb=3, na=0, delay=0),
        "pulses": bi.Abs(),
        "volts": bi.Polynomial([bi.Free(), 1, bi.Free(), bi.Free()]),
        "y": bi.ProcessModel(gain=1, time_constants=[bi.Free()]),
    }
)

if __name__ == "__main__":
    fit = bi.PEM(initial="rest").attach(model, ["u", "y"]).fit(train)
    rmse = [fit.compare(run, skip=10).rmse for run in test]
    print(f"{fit}\n\nTest RMSE {rmse[0]:.3f} and {rmse[1]:.3f}")

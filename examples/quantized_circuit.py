"""Identify the Wiener-Hammerstein benchmark circuit from a sensor with four levels.

Data: J. Schoukens, Suykens and Ljung, SYSID 2009.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

import blockid as bi

THRESHOLDS = [-0.25, 0.0, 0.2]

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with wiener_hammerstein/WienerHammerBenchmark.csv, "
    "which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "wiener_hammerstein", "WienerHammerBenchmark.csv"))
train, test = record[5200:105200], record[105200:184000]
coarse = {"u": train["uBenchMark"], "q": np.searchsorted(THRESHOLDS, train["yBenchMark"])}

model = bi.SignalGraph.series(
    {
        "x": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
        "m": bi.Spline.unknown(knots=16),
        "y": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
        "q": bi.Quantizer(THRESHOLDS),
    }
)
started = time.perf_counter()
fit = bi.PEM().attach(model, taps=["u", "q"]).fit(coarse)
seconds = time.perf_counter() - started

scores = fit.compare({"u": test["uBenchMark"], "y": test["yBenchMark"]}, skip=50, taps=["y"])
print(fit)
print(f"\nRMSE against the unquantized test output {1000 * scores.rmse:.3f} mV, fitted in {seconds:.1f} s")

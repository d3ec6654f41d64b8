"""Identify the Wiener-Hammerstein benchmark circuit from no starting values.

Data: J. Schoukens, Suykens and Ljung, SYSID 2009. wiener_hammerstein_record.py improves on this model.
"""

import os
import sys
import time
from pathlib import Path

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with wiener_hammerstein/WienerHammerBenchmark.csv, "
    "which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "wiener_hammerstein", "WienerHammerBenchmark.csv"))
train, test = record[5200:105200], record[105200:184000]

model = bi.SignalGraph.series(
    {
        "x": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
        "m": bi.Spline.unknown(knots=16),
        "y": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
    }
)
started = time.perf_counter()
fit = bi.PEM().attach(model, taps={"u": "uBenchMark", "y": "yBenchMark"}).fit(train)
seconds = time.perf_counter() - started

print(fit)
print(f"\nTest RMSE {1000 * fit.compare(test, skip=50).rmse:.3f} mV, fitted in {seconds:.1f} s")

"""Identify the Wiener-Hammerstein benchmark circuit from no starting values.

Data: J. Schoukens, Suykens and Ljung, SYSID 2009, from nonlinearbenchmark.org, in the folder BLOCKID_DATA.
"""

import os
import time
from pathlib import Path

import blockid as bi

record = bi.read(Path(os.environ["BLOCKID_DATA"], "wiener_hammerstein", "WienerHammerBenchmark.csv"))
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

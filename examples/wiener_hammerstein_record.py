"""The Wiener-Hammerstein benchmark, with the diode's curve acting between the samples too.

Data: J. Schoukens, Suykens and Ljung, SYSID 2009. The best published test RMSE is 0.241 mV.
"""

import os
import sys
from pathlib import Path

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with wiener_hammerstein/WienerHammerBenchmark.csv, "
    "which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "wiener_hammerstein", "WienerHammerBenchmark.csv"))
train, test = record[5200:105200], record[105200:184000]
taps = {"u": "uBenchMark", "y": "yBenchMark"}

sampled = bi.SignalGraph.series(
    {
        "x": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
        "m": bi.Spline.unknown(knots=16),
        "y": bi.TransferFunction.unknown(nb=4, na=3, delay=0),
    }
)
# The diode's knee makes harmonics above half the sample rate, which a curve on the samples alone would alias.
model = bi.plants.oversample(sampled, "m")

if __name__ == "__main__":
    fit = bi.PEM().attach(model, taps).fit(train)
    rmse = 1000 * fit.compare(test, skip=50).rmse
    print(f"{fit}\n\nTest RMSE {rmse:.3f} mV")

"""The Silverbox: an electronic mass, spring and damper, whose spring stiffens.

Data: Wigren and J. Schoukens, ECC 2013. The best published test RMSEs are 0.301, 0.26 and 0.259 mV.
"""

import os
import sys
from pathlib import Path

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with silverbox/SNLS80mV.mat, which is published at https://www.nonlinearbenchmark.org"
)
record = bi.read(Path(folder, "silverbox", "SNLS80mV.mat"))
train = record[40650:105712]
tests = {"multisine": record[105712:127400], "arrow": record[100:40575], "no extrapolation": record[100:32100]}
taps = {"u": "V1", "y": "V2"}

# The filters round the loop stand for what the signals do between samples, since the input is not held.
model = bi.SignalGraph(
    {
        "u": bi.Input(),
        "force": bi.TransferFunction.unknown(nb=5, na=4, delay=0)("u"),
        "net": bi.Sum("+-")("force", "spring"),
        "x": bi.TransferFunction.unknown(nb=2, na=2, delay=1)("net"),
        "spring": bi.Polynomial([0, 0, bi.Free(), bi.Free(), 0, bi.Free()])("x"),
        "sensed": bi.TransferFunction.unknown(nb=2, na=1, delay=0)("x"),
        "direct": bi.TransferFunction.unknown(nb=3, na=0, delay=0)("spring"),
        "offset": bi.Constant(bi.Free()),
        "y": bi.Sum("+++")("sensed", "direct", "offset"),
    }
)

if __name__ == "__main__":
    fit = bi.PEM().attach(model, taps).fit(train)
    rmse = {name: 1000 * fit.compare(test, skip=50).rmse for name, test in tests.items()}
    print(f"{fit}\n", *(f"Test RMSE, {name}: {value:.3f} mV" for name, value in rmse.items()), sep="\n")

"""Gain, time constants and dead time of a heater, from a step test on the Temperature Control Lab."""

import os
import sys
from pathlib import Path

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with instrument_files/tclab_step_test.csv, "
    "a step test that is published at https://github.com/APMonitor/arduino"
)
log = bi.read(Path(folder, "instrument_files", "tclab_step_test.csv"), names=["time", "heater", "kelvin"])
model = bi.SignalGraph(
    {
        "heater": bi.Input(),
        "rise": bi.ProcessModel.unknown(time_constants=2, dead_time=True)("heater"),
        "room": bi.Constant(bi.Free()),
        "kelvin": bi.Sum("++")("rise", "room"),
    }
)
fit = bi.PEM(initial="rest").attach(model, ["heater", "kelvin"]).fit(log.resample(1.0, hold="heater"))
print(fit)

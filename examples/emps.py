"""The EMPS positioning drive: its mass and friction from inside the control loop, and a model to run without it.

Data: Janot, Gautier and Brunot, 2019. They publish a mass of 95.11 kg, viscous friction of 203.5 N s/m and Coulomb
friction of 20.39 N. The best published test RMSE is 2.64 mm.
"""

import os
import sys
from pathlib import Path

import numpy as np

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with emps/DATA_EMPS.mat and emps/DATA_EMPS_PULSES.mat, "
    "which are published at https://www.nonlinearbenchmark.org"
)
train, test = (bi.read(Path(folder, "emps", name)) for name in ("DATA_EMPS.mat", "DATA_EMPS_PULSES.mat"))
known = train.constants

loop = bi.SignalGraph(
    {
        "qg": bi.Input(),
        "error": bi.Sum("+-")("qg", "qm"),
        "demand": bi.Gain(known["kp"])("error"),
        "rate": bi.TransferFunction(np.array([1, 0, -1]) / (2 * train.dt))("qm"),
        "slip": bi.Sum("+-")("demand", "rate"),
        "vir": bi.PID(known["kv"], lower=-10, upper=10)("slip"),
        "force": bi.Gain(known["gtau"])("vir"),
        "slide": bi.StickingMass.unknown(dip=False)("force"),
        "qm": bi.Sum("+")("slide.position"),
    }
)


def one_sided(speed, viscous):
    """The viscous friction differs between the two directions."""
    return viscous * np.abs(speed)


model = bi.SignalGraph(
    {
        "vir": bi.Input(),
        "force": bi.Gain(known["gtau"])("vir"),
        "net": bi.Sum("+---")("force", "friction", "drag", "load"),
        "load": bi.Constant(bi.Free()),
        "speed": bi.Integrator(bi.Free(min=0))("net"),
        "friction": bi.Stribeck.unknown()("speed"),
        "drag": bi.Function(one_sided, {"viscous": bi.Free()})("speed"),
        "qm": bi.Integrator()("speed"),
    }
)

if __name__ == "__main__":
    physical = bi.PEM().attach(loop, ["qg", "qm"]).fit(train)
    print(f"In closed loop:\n{physical}\n")
    # Both records start nearly at rest. A free initial state would only soak up the model's errors.
    fit = bi.PEM(initial="rest").attach(model, ["vir", "qm"]).fit(train)
    rmse = 1000 * fit.compare(test).rmse
    print(f"In open loop:\n{fit}\n\nTest RMSE {rmse:.2f} mm")

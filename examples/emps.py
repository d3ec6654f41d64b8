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
        **loop.blocks,
        "net": bi.Sum("+-")("force", "drag"),
        "drag": bi.Function(one_sided, {"viscous": bi.Free()})("slide.speed"),
        "slide": bi.StickingMass.unknown(dip=True)("net"),
    }
)


def opened(graph):
    """The drive without its controller."""
    plant = {key: graph[key] for key in ("force", "net", "drag", "slide", "qm")}
    return bi.SignalGraph({"vir": bi.Input(), **plant})


def free_run_rmse(fit, record):
    """In mm. The encoder is all but exact, so a parabola through the first 20 samples gives the initial state."""
    _, speed, position = np.polyfit(np.arange(20) * record.dt, record["qm"][:20], 2)
    run = fit.graph.simulate({"vir": record["vir"]}, initial={"slide": [speed, position]})
    return 1000 * np.sqrt(np.mean((run["qm"] - record["qm"])[20:] ** 2))


if __name__ == "__main__":
    published = bi.PEM().attach(loop, ["qg", "qm"]).fit(train)
    print(f"The published equation:\n{published}\n")
    closed = bi.PEM().attach(model, ["qg", "qm"]).fit(train)
    print(f"With a friction curve:\n{closed}\n")
    # Without the controller, an error of 0.1 N in the load moves the slide 12 mm over the record.
    fit = bi.PEM().attach(opened(closed.graph).free("slide.load"), ["vir", "qm"]).fit(train)
    rmse = free_run_rmse(fit, test)
    print(f"The load, in open loop:\n{fit}\n\nTest RMSE {rmse:.2f} mm")

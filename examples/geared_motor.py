"""Identify a geared motor's inertia and friction from a spreadsheet of its PI loop, read by a coarse encoder."""

import numpy as np
import pandas as pd

import blockid as bi

rig = bi.SignalGraph(
    {
        "target": bi.Input(),
        "error": bi.Sum("+-")("target", "encoder"),
        "torque": bi.PID(kp=2.0, ki=1.0, lower=-1.0, upper=1.0)("error"),
        "ripple": bi.ARMANoise(std=0.02),
        "shaft": bi.Sum("++")("torque", "ripple"),
        "motor": bi.StickingMass(mass=0.002, coulomb=0.05, viscous=0.02)("shaft"),
        "gear": bi.Gain(1 / 10)("motor.position"),
        "encoder": bi.Quantizer.uniform(2 * np.pi / 256)("gear"),
    },
    dt=0.01,
)
run = rig.simulate({"target": bi.plants.steps(4000, hold=100)}, seed=0)
log = {"Time (s)": run.time, "Target (rad)": run["target"], "Angle (rad)": run["encoder"]}
pd.DataFrame(log).to_excel("motor.xlsx", index=False)

record = bi.read("motor.xlsx")
taps = {"target": "Target (rad)", "encoder": "Angle (rad)"}
fit = bi.PEM().attach(rig.free("motor", "ripple"), taps).fit(record)
print(fit)
fit.report("motor.html")

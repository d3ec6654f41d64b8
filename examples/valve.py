"""Find a valve's dead zone, lag and dead time from three short experiments, none of which starts at rest."""

import numpy as np

import blockid as bi

plant = bi.SignalGraph(
    {
        "command": bi.Input(),
        "opening": bi.DeadZone(lower=-4.0, upper=7.0)("command"),
        "response": bi.ProcessModel(gain=0.8, time_constants=[2.5], dead_time=1.34)("opening"),
        "noise": bi.ARMANoise(std=0.2),
        "flow": bi.Sum("++")("response", "noise"),
    },
    dt=0.1,
)

experiments = []
for seed in range(3):
    command = np.random.default_rng(seed).uniform(-30, 30, 10).repeat(40)
    # Logging began after the rig was already moving.
    experiments.append(plant.simulate({"command": command}, seed=seed)[100:])

model = plant.free("opening", "response", "noise")
fit = bi.PEM().attach(model, taps=["command", "flow"]).fit(experiments)
print(fit)

print()
for name, (low, high) in fit.intervals(0.95).items():
    print(f"{name:28} true {plant.params[name]:5.2f}, 95% interval {low:6.3f} to {high:6.3f}")

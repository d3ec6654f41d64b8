"""Friction between two filters, behind a binary sensor, after Lei, Zhang and Lu (PLOS ONE 2025, e0321175).

The methods are reconstructed from the paper's prose and the plants' values are our own, so these are not its
numbers. The servo is simulated.

Usage: python examples/lei_2025.py [seeds]    Writes lei_2025.png.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import blockid as bi
from blockid.plants import example_s, example_v

SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
TAPS = ["u", "q"]
axes = plt.figure(figsize=(13, 9), layout="constrained").subplot_mosaic("AB;CC;DE")


def periodic(samples, seed):
    return np.resize(np.random.default_rng(seed).standard_normal(500), samples)


def described(servo):
    return "".join(f"{servo.params[name]:8.3f}" for name in ("friction.viscous", "drive.k", "friction.coulomb"))


# The gradient methods start cold, as in the paper, within a box that keeps the viscous term away from 0.
plant, model = example_s(), example_s(unknown=True)
friction = {"m.stribeck": bi.Free(0.1, 0, 5), "m.coulomb": bi.Free(0.1, 0, 5), "m.viscous": bi.Free(0.1, 0.05, 5)}
zeros = dict.fromkeys(["x.b[2]", "w.b[2]"], bi.Free(0, -2, 2))
model = model.with_params(friction | zeros | dict.fromkeys(["x.a[1]", "x.a[2]", "w.a[1]", "w.a[2]"], bi.Free(0)))
cold = {"warmup": 0, "reflection": 0.95, "gain": 300, "energy": 10_000}
methods = {"internal iteration": bi.InternalIteration(**cold), "D-MISG": bi.FilteredMISG(**cold)}
settings = {"samples": 20_000, "seeds": SEEDS, "jobs": 1}

study = bi.study(plant, model, TAPS, methods, noise=[0.1, 1.0], **settings)
print("A white input", study, "", sep="\n")
bi.plot.errors(study, ax=[axes["A"], axes["B"]])
bi.plot.spread(study, ax=axes["C"])

study = bi.study(plant, model, TAPS, [bi.ThreeStep(), bi.PEM()], inputs=periodic, **settings)
print("A periodic input, which the three-step method needs", study, "", sep="\n")

# The servo: three identifiers on one graph, then each model tracks a sine that it has not seen.
servo, model = example_v(threshold=0.4), example_v(threshold=0.4, unknown=True)
time = servo.dt * np.arange(1000)
drive = 0.7 * np.sin(np.pi * time) + 0.7 * np.sin(2.6 * np.pi * time)
data, sine = servo.simulate({"u": np.tile(drive, 10)}, seed=0), {"u": np.sin(np.pi * time[:400])}
speeds = {"true": servo.simulate(sine, noise=False)["speed"]}

methods = {"internal iteration": bi.InternalIteration(), "D-MISG": bi.FilteredMISG(), "three-step": bi.ThreeStep()}
print("The servo           damping    gain Coulomb  tracking error  converged")
print(f"{'true':19}{described(servo)}")
for name, method in methods.items():
    fit = method.attach(model, TAPS).fit(data)
    speeds[name] = fit.graph.simulate(sine, noise=False)["speed"]
    error = np.linalg.norm(speeds[name] - speeds["true"]) / np.linalg.norm(speeds["true"])
    print(f"{name:19}{described(fit.graph)}{error:16.1%}  {'yes' if fit.converged else 'no'}")

bi.plot.signals(bi.Record({name: speeds[name] for name in [*methods, "true"]}, servo.dt), ax=axes["D"])
bi.plot.signals(bi.Record({name: speeds[name] - speeds["true"] for name in methods}, servo.dt), ax=axes["E"])
axes["D"].set_ylabel("speed")
axes["E"].set_ylabel("tracking error")
plt.savefig("lei_2025.png")

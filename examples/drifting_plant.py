"""Track a plant whose pole and gain drift, from one bit a sample."""

import numpy as np

import blockid as bi

plant = bi.SignalGraph(
    {
        "u": bi.Input(),
        "x": bi.TransferFunction(b=[0, 1.0], a=[1, -0.5])("u"),
        "v": bi.ARMANoise(std=0.2),
        "y": bi.Sum("++")("x", "v"),
        "q": bi.Quantizer.binary(0.5)("y"),
    }
)
estimator = bi.RecursivePEM(forgetting=0.999).attach(plant.free("x"), taps=["u", "q"])
random, state = np.random.default_rng(0), None

print("samples   gain  estimate    pole  estimate   RMS error of x")
for step, (gain, pole) in enumerate(np.linspace((1.0, 0.5), (0.6, 0.85), 100), start=1):
    rig = plant.with_params({"x.b[1]": gain, "x.a[1]": -pole}).stepper(seed=step, initial=state)
    chunk, state = rig.step({"u": random.standard_normal(500)}), rig.state
    rebuilt = estimator.update(chunk)  # Only u and q are read. One sample, {"u": 0.3, "q": 1}, does too.
    if step % 10 == 0:
        now, error = estimator.params, np.sqrt(np.mean((rebuilt["x"] - chunk["x"]) ** 2))
        print(f"{estimator.samples:7} {gain:6.3f} {now['x.b[1]']:9.3f} {pole:7.3f} {-now['x.a[1]']:9.3f} {error:16.3f}")

print(f"\n{estimator.result()}")

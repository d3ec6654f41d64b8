"""Accuracy behind quantized sensors, and how often 95% intervals cover the truth. All fits start from nothing.

Usage: python benchmarks/error_bars.py [seeds] [first seed]
"""

import sys

import numpy as np

import blockid as bi
from blockid import TransferFunction as TF


def sandwich(friction, thresholds):
    return bi.SignalGraph.series(
        {
            "x": TF([0, 1, 0.3], [1, 0.4, -0.2]),
            "m": friction,
            "w": TF([0, 1, 0.5], [1, 0.3, 0.4]),
            "v": bi.ARMANoise(std=0.1),
            "y": bi.Sum("++")("w", "v"),
            "q": bi.Quantizer(thresholds),
        }
    )


def binary(noise):
    blocks = {
        "w": TF([0, 1, 0.5], [1, -0.6]),
        "v": noise,
        "y": bi.Sum("++")("w", "v"),
        "q": bi.Quantizer([0.7]),
    }
    return bi.SignalGraph.series(blocks)


LOOP = bi.SignalGraph(
    {
        "u": bi.Input(),
        "error": bi.Sum("+-")("u", "y"),
        "pi": TF([0.6, -0.4], [1, -1])("error"),
        "drive": bi.Saturation(-2, 2)("pi"),
        "f": bi.Polynomial([0, 0.5, 0.1, 0.05])("drive"),
        "w": TF([0, 1, 0.4], [1, -0.6])("f"),
        "v": bi.ARMANoise([1, -0.7], [1, 0.3], 0.1),
        "y": bi.Sum("++")("w", "v"),
    }
)
SMOOTH, EXACT = bi.SmoothFriction(1.0, 0.6, 0.4), bi.Stribeck(0.6, 1.0, 0.5, 0.4)
NINE = ["x.a", "x.b[2]", "m", "w.a", "w.b[2]"]

CASES = {
    "smooth friction, 1 threshold": (sandwich(SMOOTH, [0.5]), NINE, "q", 5000),
    "smooth friction, 4 thresholds": (sandwich(SMOOTH, [-1.5, -0.5, 0.5, 1.5]), NINE, "q", 5000),
    "exact Stribeck, N = 5,000": (sandwich(EXACT, [0.5]), ["x", "m", "w"], "q", 5000),
    "exact Stribeck, N = 20,000": (sandwich(EXACT, [0.5]), ["x", "m", "w"], "q", 20000),
    "Hammerstein, ARMA noise, closed loop": (LOOP, ["f", "w", "v"], "y", 2000),
    "binary tap, white noise": (binary(bi.ARMANoise(std=0.3)), ["w", "v"], "q", 3000),
    "binary tap, known AR(1) noise": (binary(bi.ARMANoise([1, -0.9], std=0.2)), ["w"], "q", 3000),
}


def trial(plant, unknown, tap, samples, seed):
    """The relative error of the estimated parameters, the share that their intervals cover, and the verdict."""
    data = plant.simulate({"u": np.random.default_rng(seed).standard_normal(samples)}, seed=seed)
    fit = bi.PEM().attach(plant.free(*unknown), ["u", tap]).fit(data)
    truth = np.array([plant.params[name] for name in fit.stderr])
    errors = np.array([fit.params[name] for name in fit.stderr]) - truth
    covered = np.abs(errors) <= 1.96 * np.array(list(fit.stderr.values()))
    return np.linalg.norm(errors) / np.linalg.norm(truth), covered.mean(), fit.converged


def measure(name, seeds):
    errors, covered, converged = np.array([trial(*CASES[name], seed) for seed in seeds]).T
    print(
        f"{name}: RMS error {np.sqrt(np.mean(errors**2)):.2%}, worst {errors.max():.1%}, "
        f"coverage {covered.mean():.1%}, {converged.sum():.0f} of {len(seeds)} converged",
        flush=True,
    )


if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :]]
    for case in CASES:
        measure(case, range(first, first + count))

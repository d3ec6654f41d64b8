"""How often PEM reaches the noise floor from no start, on random block-oriented plants.

Usage: python benchmarks/cold_start.py [plants of each kind] [first seed]
"""

import sys
import time

import numpy as np

import blockid as bi

SAMPLES, NOISE = 4000, 0.01
STRUCTURES = {"Hammerstein": "NL", "Wiener": "LN", "Wiener-Hammerstein": "LNL"}


def random_polynomial(random, order, radii):
    roots = []
    while len(roots) < order:
        radius = random.uniform(*radii)
        if order - len(roots) > 1 and random.random() < 0.6:
            angle = random.uniform(0.1, 3.0)
            roots += [radius * np.exp(1j * angle), radius * np.exp(-1j * angle)]
        else:
            roots.append(radius * random.choice([-1, 1]))
    return np.atleast_1d(np.poly(roots)).real


def random_block(random, kind):
    """A cubic, or a filter of order 1 to 3 with poles up to 0.98 and zeros on both sides of the unit circle."""
    if kind == "N":
        return bi.Polynomial([0, *random.standard_normal(3) * (1.0, 0.5, 0.25)])
    order = random.integers(1, 4)
    b, a = random_polynomial(random, order - 1, (0.1, 1.6)), random_polynomial(random, order, (0.2, 0.98))
    gain = np.sqrt(np.mean(np.abs(np.fft.rfft(b, 4096) / np.fft.rfft(a, 4096)) ** 2))
    return bi.TransferFunction([0, *b / gain], a)


def trial(structure, seed):
    """The error of the fitted model on fresh data, in units of the noise, and the seconds that the fit took."""
    random = np.random.default_rng([seed, *structure.encode()])
    keys = ["x", "m", "y"][-len(structure) :]
    plant = bi.SignalGraph.series({key: random_block(random, x) for key, x in zip(keys, structure, strict=True)})
    u, fresh = random.standard_normal((2, SAMPLES))
    y = plant.simulate({"u": u})["y"]
    noise = NOISE * y.std()
    data = {"u": u, "y": y + noise * random.standard_normal(SAMPLES)}
    started = time.process_time()
    fit = bi.PEM().attach(plant.free(*keys), ["u", "y"]).fit(data)
    seconds = time.process_time() - started
    error = fit.graph.simulate({"u": fresh})["y"] - plant.simulate({"u": fresh})["y"]
    return error.std() / noise, seconds, fit.converged


if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), *(50, 0)[len(sys.argv) - 1 :]]
    for name, structure in STRUCTURES.items():
        errors, seconds, converged = np.array([trial(structure, first + n) for n in range(count)]).T
        missed = {first + int(n): round(float(errors[n]), 2) for n in np.flatnonzero(errors > 0.3)}
        print(
            f"{name}: {count - len(missed)} of {count} at the noise floor, {converged.sum():.0f} converged, "
            f"median {np.median(seconds):.2f} s of CPU, longest {seconds.max():.2f} s; missed {missed}"
        )

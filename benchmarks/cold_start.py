"""How often PEM finds the best fit from no start, on random plants of many kinds.

A fit counts if its likelihood is as high as that of a descent from the true values, which no user has.
Usage: python benchmarks/cold_start.py [plants of each kind] [first seed] [kind ...]
"""

import sys
import time
from functools import partial

import numpy as np

import blockid as bi
from blockid import TransferFunction as TF

SAMPLES = 4000
SLACK = 6.0
"""Log-likelihood that two descents into one valley may differ by."""


def polynomial(random, order, radii):
    roots = []
    while len(roots) < order:
        radius = random.uniform(*radii)
        if order - len(roots) > 1 and random.random() < 0.6:
            angle = random.uniform(0.1, 3.0)
            roots += [radius * np.exp(1j * angle), radius * np.exp(-1j * angle)]
        else:
            roots.append(radius * random.choice([-1, 1]))
    return np.atleast_1d(np.poly(roots)).real


def unit_power(b, a):
    return TF([0, *b / np.sqrt(np.mean(np.abs(np.fft.rfft(b, 16384) / np.fft.rfft(a, 16384)) ** 2))], a)


def linear(random, order=None):
    """Of order 1 to 3, with poles up to 0.98 and zeros on both sides of the unit circle."""
    order = order or random.integers(1, 4)
    return unit_power(polynomial(random, order - 1, (0.1, 1.6)), polynomial(random, order, (0.2, 0.98)))


def slow(random, order=None):
    """A low-pass plant sampled 20 to 200 times in each period or time constant."""
    order, poles = order or random.integers(1, 4), []
    while len(poles) < order:
        rate, damping = 10 ** random.uniform(-1.5, -0.5), random.uniform(0.1, 1.0)
        pole = rate * complex(-damping, np.sqrt(1 - damping**2))
        poles += [pole, pole.conjugate()] if order - len(poles) > 1 and random.random() < 0.6 else [-rate]
    return unit_power(np.array([1.0, random.uniform(0.2, 0.9)]), np.poly(np.exp(poles)).real)


def cubic(random):
    return bi.Polynomial([0, *random.standard_normal(3) * (1.0, 0.5, 0.25)])


def square(random):
    return bi.Polynomial([0, 0.05 * random.standard_normal(), 1.0])


def dead_zone(random):
    return bi.DeadZone(-random.uniform(0.2, 1.0), random.uniform(0.2, 1.0))


def saturation(random):
    return bi.Saturation(-random.uniform(0.3, 1.5), random.uniform(0.3, 1.5))


def friction(random):
    coulomb = random.uniform(0.3, 1.0)
    return bi.Stribeck(coulomb, coulomb * random.uniform(1.2, 2.0), random.uniform(0.2, 0.8), random.uniform(0.1, 0.6))


def chain(*parts):
    """Blocks in series, as a function of the random generator."""
    return lambda random: {f"block {n}": part(random) for n, part in enumerate(parts)}


def spring(random):
    """A resonance with a hardening cubic spring fed back."""
    radius, angle = random.uniform(0.85, 0.97), random.uniform(0.2, 0.8)
    resonance = unit_power(np.ones(1), [1, -2 * radius * np.cos(angle), radius**2])
    stiffness = random.uniform(0.01, 0.03) * angle**2 / resonance.b[1]
    return {
        "force": bi.Sum("+-")("u", "spring"),
        "spring": bi.Polynomial([0, 0, 0, stiffness])("position"),
        "position": resonance("force"),
    }


def white(random):
    return random.standard_normal(SAMPLES)


def steps(random):
    return bi.plants.steps(SAMPLES, hold=40, levels=(-2, 2), seed=int(random.integers(2**31)))


def narrow(random):
    return bi.plants.filtered_noise(SAMPLES, (0, 0.05), seed=int(random.integers(2**31)))


def kind(blocks, excitation=white, noise=0.01, colour=False, cuts=()):
    return blocks, excitation, noise, colour, cuts


KINDS = {
    "Hammerstein": kind(chain(cubic, linear)),
    "Wiener": kind(chain(linear, cubic)),
    "Wiener-Hammerstein": kind(chain(linear, cubic, linear)),
    "Wiener-Hammerstein, 30% noise": kind(chain(linear, cubic, linear), noise=0.3),
    "Wiener-Hammerstein, slow": kind(chain(slow, cubic, slow), narrow),
    "Wiener-Hammerstein, steps": kind(chain(slow, cubic, slow), steps),
    "Hammerstein-Wiener": kind(chain(cubic, linear, cubic)),
    "Hammerstein, ARMA noise": kind(chain(cubic, linear), noise=0.2, colour=True),
    "output error, order 6": kind(chain(partial(linear, order=6)), noise=0.1),
    "output error, slow, order 4": kind(chain(partial(slow, order=4)), narrow, 0.05),
    "Box-Jenkins": kind(chain(linear), noise=0.5, colour=True),
    "sandwich, square": kind(chain(linear, square, linear)),
    "sandwich, rectifier": kind(chain(linear, lambda _: bi.Abs(), linear)),
    "sandwich, dead zone": kind(chain(linear, dead_zone, linear)),
    "sandwich, saturation": kind(chain(linear, saturation, linear)),
    "sandwich, friction": kind(chain(linear, friction, linear), noise=0.05),
    "cubic spring": kind(spring),
    "linear, one bit": kind(chain(linear), noise=0.2, cuts=[0.7]),
    "Hammerstein, two bits": kind(chain(cubic, linear), noise=0.1, cuts=[0.2, 0.5, 0.8]),
    "Wiener-Hammerstein, two bits": kind(chain(linear, cubic, linear), noise=0.1, cuts=[0.2, 0.5, 0.8]),
}


def experiment(name, seed):
    """A random plant of this kind, the blocks to free, its taps and a record."""
    blocks, excitation, noise, colour, cuts = KINDS[name]
    random = np.random.default_rng([seed, *name.encode()])
    blocks, inputs = blocks(random), {"u": excitation(random)}
    last, unknown = list(blocks)[-1], [key for key, block in blocks.items() if block.parameters()]
    clean = bi.SignalGraph.series(blocks).simulate(inputs)[last]
    ar, ma = (polynomial(random, order * colour, (0.3, 0.9)) for order in (2, 1))
    blocks |= {"v": bi.ARMANoise(ar, ma, noise * clean.std()), "y": bi.Sum("++")(last, "v")}
    blocks |= {"q": bi.Quantizer(np.quantile(clean, cuts).tolist())} if cuts else {}
    plant = bi.SignalGraph.series(blocks)
    return plant, [*unknown, "v"], ["u", "q" if cuts else "y"], plant.simulate(inputs, seed=seed)


def trial(name, seed):
    """The log-likelihood that the cold fit falls short by, its seconds of CPU, and whether it converged."""
    plant, unknown, taps, data = experiment(name, seed)
    started = time.process_time()
    fit = bi.PEM().attach(plant.free(*unknown), taps).fit(data)
    seconds = time.process_time() - started
    best = bi.PEM(effort=0).attach(plant.free(*unknown, keep=True), taps).fit(data)
    return best.log_likelihood - fit.log_likelihood, seconds, fit.converged


if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:3]), *(50, 0)[len(sys.argv) - 1 :]]
    for name in sys.argv[3:] or KINDS:
        shortfall, seconds, converged = np.array([trial(name, first + n) for n in range(count)]).T
        missed = {first + int(n): round(float(shortfall[n]), 1) for n in np.flatnonzero(~(shortfall < SLACK))}
        print(
            f"{name}: found {count - len(missed)} of {count}, {converged.sum():.0f} converged, "
            f"median {np.median(seconds):.2f} s of CPU, longest {seconds.max():.2f} s; missed {missed}",
            flush=True,
        )

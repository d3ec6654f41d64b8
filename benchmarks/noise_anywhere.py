"""One plant for each place that noise can sit: bias, coverage and time, all from no start.

Beside each is the same plant fitted with its noise blocks left out, so that each tap has white noise of its own.

Usage: python benchmarks/noise_anywhere.py [seeds] [first seed] [part of a name]
"""

import sys
import time
from dataclasses import dataclass

import numpy as np

import blockid as bi
from blockid import ARMANoise, Input, Quantizer, Sum
from blockid import TransferFunction as TF

TIMED_SAMPLES = 10_000


@dataclass
class Case:
    blocks: dict
    unknown: list
    """The plant's unknowns. Every noise block is unknown too."""
    taps: list
    samples: int = 2000
    hold: int = 1
    """How many samples the input keeps each value."""
    missing: float = 0.0

    def __post_init__(self):
        self.plant = bi.SignalGraph({"u": Input(), **self.blocks}, dt=1.0)
        noises = [key for key, block in self.blocks.items() if isinstance(block, ARMANoise)]
        self.model = self.plant.free(*self.unknown, *noises)
        self.plain = self.plant.free(*self.unknown).replace(dict.fromkeys(noises, bi.Constant(0.0)))

    def record(self, seed, samples):
        random = np.random.default_rng(seed)
        data = dict(self.plant.simulate({"u": random.standard_normal(samples).repeat(self.hold)[:samples]}, seed=seed))
        return data | {tap: np.where(random.random(samples) < self.missing, np.nan, data[tap]) for tap in self.taps}

    def fit(self, model, data):
        return bi.PEM(progress=False).attach(model, ["u", *self.taps]).fit(data)


def output_noise(noise):
    return {"w": TF([0, 1, 0.5], [1, -0.6])("u"), "v": noise, "y": Sum("++")("w", "v")}


CASES = {
    "AR noise, binary sensor": Case(
        output_noise(ARMANoise([1, -0.8], std=0.3)) | {"q": Quantizer([0.7])("y")}, ["w"], ["q"], 3000
    ),
    "ARMA noise, three thresholds": Case(
        output_noise(ARMANoise([1, -0.8], [1, 0.4], 0.3)) | {"q": Quantizer([-1.0, 0.2, 1.5])("y")}, ["w"], ["q"], 6000
    ),
    "thermostat": Case(
        {
            "heater": bi.Gain(-2.0)("q"),
            "draught": ARMANoise(std=0.5),
            "heat": Sum("+++")("u", "heater", "draught"),
            "room": TF([0, 0.3], [1, -0.9])("heat"),
            "v": ARMANoise(std=0.2),
            "y": Sum("++")("room", "v"),
            "q": Quantizer([0.5], levels=[-0.5, 0.5])("y"),
        },
        ["room"],
        ["q"],
        4000,
        hold=5,
    ),
    "encoder under PI control": Case(
        {
            "error": Sum("+-")("u", "q"),
            "drive": bi.PID(kp=0.4, ki=0.02)("error"),
            "load": ARMANoise(std=0.1),
            "torque": Sum("++")("drive", "load"),
            "speed": TF([0, 0.4], [1, -0.6])("torque"),
            "angle": bi.Integrator(0.5)("speed"),
            "q": Quantizer.uniform(0.25)("angle"),
        },
        ["speed"],
        ["q"],
        hold=20,
    ),
    "noise ahead of a cubic": Case(
        {
            "x": TF([0, 1], [1, -0.5])("u"),
            "d": ARMANoise(std=0.4),
            "z": Sum("++")("x", "d"),
            "f": bi.Polynomial([0, 1, 0, 0.3])("z"),
            "v": ARMANoise(std=0.3),
            "y": Sum("++")("f", "v"),
        },
        ["x.a", "f"],
        ["y"],
    ),
    "two sources at one tap": Case(
        {
            "d": ARMANoise(std=0.5),
            "force": Sum("++")("u", "d"),
            "w": TF([0, 1, 0.5], [1, -1.2, 0.5])("force"),
            "v": ARMANoise(std=0.4),
            "y": Sum("++")("w", "v"),
        },
        ["w"],
        ["y"],
    ),
    "one source at two taps": Case(
        {
            "d": ARMANoise([1, -0.8], std=0.3),
            "force": Sum("++")("u", "d"),
            "x": TF([0, 1], [1, -0.6])("force"),
            "w": TF([0, 0.5], [1, -0.8])("x"),
            "v1": ARMANoise(std=0.3),
            "y1": Sum("++")("x", "v1"),
            "v2": ARMANoise(std=0.2),
            "y2": Sum("++")("w", "v2"),
        },
        ["x", "w"],
        ["y1", "y2"],
    ),
    "ARMA noise, 30% of readings missing": Case(
        output_noise(ARMANoise([1, -0.9], [1, 0.4], 0.3)), ["w"], ["y"], missing=0.3
    ),
}


def summary(case, model, records):
    """The largest bias in reported standard errors, the pooled coverage, the plant's RMS error, and the verdicts."""
    fits = [case.fit(model, data) for data in records]
    names = model.layout.unknown_names()
    truth = np.array([case.plant.params[name] for name in names])
    errors = np.array([[fit.values[name] for name in names] for fit in fits]) - truth
    stderr = np.array([[fit.stderr[name] for name in names] for fit in fits])
    bias = np.abs(errors.mean(axis=0) / np.nanmedian(stderr, axis=0)).max()
    of_plant = np.isin(names, case.plain.layout.unknown_names())
    rms = np.sqrt((errors[:, of_plant] ** 2).sum(axis=1).mean()) / np.linalg.norm(truth[of_plant])
    covered = np.mean(np.abs(errors) <= 1.96 * stderr)
    return f"bias {bias:.2f}, coverage {covered:.1%}, RMS error {rms:.2%}, {sum(x.converged for x in fits)} converged"


def measure(name, seeds):
    case = CASES[name]
    data, started = case.record(seeds[0], TIMED_SAMPLES), time.process_time()
    likelihood = case.fit(case.model, data).likelihood
    print(f"{name}: {likelihood}; {time.process_time() - started:.1f} s of CPU for {TIMED_SAMPLES:,} samples")
    records = [case.record(seed, case.samples) for seed in seeds]
    print(f"  as drawn, N = {case.samples:,}: {summary(case, case.model, records)}")
    print(f"  noise ignored: {summary(case, case.plain, records)}", flush=True)


if __name__ == "__main__":
    count, first, part = [*sys.argv[1:], *("200", "0", "")[len(sys.argv) - 1 :]]
    for name in CASES:
        if part in name:
            measure(name, range(int(first), int(first) + int(count)))

"""What the data shows before any model is fitted: the size and band of each sensor's signal."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from ...blocks import Quantizer
from ...graph.compiler import Array
from ..problem import Problem
from ..taps import Sensor

_window = lru_cache(2)(np.hanning)


def normal_scores(shares: Array) -> Array:
    return np.array([NormalDist().inv_cdf(share) for share in np.clip(shares, 1e-4, 1 - 1e-4)])


def stand_in(problem: Problem, sensor: Sensor) -> Array:
    """A rough version of the signal ahead of a sensor over all experiments, with its mean at the gaps."""
    block = problem.graph.wiring.blocks.get(sensor.reading)
    if isinstance(block, Quantizer):
        codes = np.concatenate([x.codes[sensor.tap] for x in problem.experiments])
        levels = typical_levels(problem, sensor)[0]
        values = np.where(np.isnan(codes), np.nan, levels[np.nan_to_num(codes).astype(int)])
    else:
        values = np.concatenate([x.signals[sensor.tap] for x in problem.experiments])
    if not problem.criterion.gaps:
        return values
    present = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), present, values[present]) if len(present) else np.zeros(len(values))


def typical_levels(problem: Problem, sensor: Sensor) -> tuple[Array, Array]:
    """The median of each cell and the thresholds, were the signal normal and the cells as often read as here."""
    thresholds = problem.graph[sensor.reading].thresholds
    codes = np.concatenate([x.codes[sensor.tap] for x in problem.experiments])
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(thresholds) + 1) + 1 / len(thresholds)
    below = np.cumsum(counts) / counts.sum()
    edges, middles = normal_scores(below[:-1]), normal_scores(below - counts / counts.sum() / 2)
    known = [i for i, threshold in enumerate(thresholds) if isinstance(threshold, float)]
    places, scores = np.array([thresholds[i] for i in known]), edges[known]
    inside = np.abs(scores) < 3
    noise = [getattr(block, "std", None) for block in problem.taps.graph.wiring.blocks.values()]
    size = max((5 * std for std in noise if isinstance(std, float)), default=0.0)
    if inside.sum() > 1 and np.ptp(scores[inside]) > 0.1:
        size = float(np.ptp(places[inside]) / np.ptp(scores[inside]))
    elif known:
        size = max(size, abs(places[0]) / max(abs(scores[0]), 0.3))
    size = size or 1.0
    nearest = np.argmin(np.abs(scores)) if known else None
    centre = 0.0 if nearest is None else places[nearest] - size * scores[nearest]
    return centre + size * middles, centre + size * edges + 1e-6 * size * np.arange(len(edges))


def band(signal: Array) -> tuple[float, float]:
    """The frequencies, in radians a sample, between which a signal has most of its power."""
    power = np.cumsum(np.abs(np.fft.rfft((signal - signal.mean()) * _window(len(signal))))[1:] ** 2)
    if len(power) < 2 or not power[-1] > 0:
        return 0.1, 2.0
    low, high = (np.searchsorted(power, [0.1 * power[-1], 0.95 * power[-1]]) + 1) * 2 * np.pi / len(signal)
    return float(low), float(high)


def size_of(signal: Array) -> float:
    """How much a signal moves, or its level if it is constant."""
    centred = signal - signal.sum() / len(signal)
    return math.sqrt(centred @ centred / len(signal)) or float(np.abs(signal).max())


def usual_size(signal: Array) -> float:
    """`size_of`, undisturbed by a transient."""
    size = size_of(np.clip(signal, *np.quantile(signal, [0.01, 0.99]))) or size_of(signal)
    bulk = float(np.ptp(np.quantile(signal, [0.15, 0.85])))
    # The bulk of a signal that mostly rests says nothing of its size, but its later half does.
    return min(size, max(bulk, 2 * size_of(signal[len(signal) // 2 :])) or size)

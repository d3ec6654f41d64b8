"""Input signals for experiments. Frequencies are in cycles per sample, or per unit of time given `dt`."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..blocks.errors import BlockidError, suggestion
from ..blocks.parameters import positive_number, whole_number

Signal = NDArray[np.float64]
Pair = tuple[float, float]

_MOST_SAMPLES = 1_000_000_000
_FILTER_ORDER = 4


def prbs(
    samples: int, *, hold: int = 1, levels: Pair = (-1.0, 1.0), bits: int | None = None, seed: int | None = 0
) -> Signal:
    """A maximum-length binary sequence, each value held for `hold` samples.

    It repeats after 2^bits - 1 values, and by default is just long enough not to. The seed picks its start.
    """
    from scipy.signal import max_len_seq

    count = _held_count(samples, hold)
    bits = max(count.bit_length(), 2) if bits is None else whole_number(bits, "bits", 2, 32)
    register = _generator(seed).integers(1, 2**bits) >> np.arange(bits) & 1
    sequence = max_len_seq(bits, state=register, length=count)[0]
    return _held(np.array(_pair(levels, "levels"))[sequence], hold, samples)


def steps(samples: int, *, hold: int = 50, levels: Pair = (-1.0, 1.0), seed: int | None = 0) -> Signal:
    """Steps to random heights between the two levels, each held for `hold` samples.

    One height falls in each equal slice of the range, so that even a few steps cover a nonlinearity.
    """
    count, generator = _held_count(samples, hold), _generator(seed)
    low, high = _pair(levels, "levels")
    shares = (generator.permutation(count) + generator.random(count)) / count
    return _held(low + (high - low) * shares, hold, samples)


def multisine(
    samples: int,
    band: Pair | None = None,
    *,
    period: int | None = None,
    rms: float = 1.0,
    phases: Literal["random", "schroeder"] = "random",
    odd: bool = False,
    dt: float = 1.0,
    seed: int | None = 0,
) -> Signal:
    """Equal sines at every harmonic of `period` samples within the band, or at the odd ones only.

    Random phases give nearly Gaussian amplitudes; Schroeder's keep the peaks low.
    """
    period = _length(samples) if period is None else _length(period, "period")
    low, high = _band(band, dt)
    lines = np.arange(1, (period + 1) // 2, 2 if odd else 1)
    lines = lines[(lines >= low * period - 1e-9) & (lines <= high * period + 1e-9)]
    if not len(lines):
        raise BlockidError(f"No harmonic of {period} samples lies in the band. Widen it, or lengthen the period.")
    if phases not in ("random", "schroeder"):
        raise BlockidError(f"phases is {phases!r}. {suggestion(phases, ('random', 'schroeder'))}")
    rank = np.arange(len(lines))
    turns = _generator(seed).random(len(lines)) if phases == "random" else -rank * (rank + 1) / (2 * len(lines))
    spectrum = np.zeros(period // 2 + 1, complex)
    spectrum[lines] = np.exp(2j * np.pi * turns)
    return np.resize(_with_rms(np.fft.irfft(spectrum, period), rms), _length(samples))


def chirp(
    samples: int, band: Pair | None = None, *, amplitude: float = 1.0, logarithmic: bool = False, dt: float = 1.0
) -> Signal:
    """A sine that starts at 0 and sweeps up the band, evenly in frequency or in its logarithm."""
    k, (low, high) = np.arange(_length(samples)), _band(band, dt)
    if logarithmic:
        if low == 0:
            raise BlockidError("A logarithmic sweep cannot start at 0. Give a band that starts above it.")
        rate = math.log(high / low) / samples
        turns = low * np.expm1(rate * k) / rate
    else:
        turns = (low + (high - low) * k / (2 * samples)) * k
    sine: Signal = np.sin(2 * np.pi * turns)
    return positive_number(amplitude, "amplitude") * sine


def filtered_noise(
    samples: int, band: Pair | None = None, *, rms: float = 1.0, dt: float = 1.0, seed: int | None = 0
) -> Signal:
    """Gaussian noise with the spectrum of a fourth-order Butterworth filter at each edge of the band."""
    noise, (low, high) = _generator(seed).standard_normal(_length(samples)), _band(band, dt)
    frequency = np.fft.rfftfreq(samples)
    power = np.ones(len(frequency))
    if high < 0.5:
        power /= 1 + (frequency / high) ** (2 * _FILTER_ORDER)
    if low > 0:
        power *= 1 - 1 / (1 + (frequency / low) ** (2 * _FILTER_ORDER))
    return _with_rms(np.fft.irfft(np.fft.rfft(noise) * np.sqrt(power), samples), rms)


def _length(samples: int, what: str = "samples") -> int:
    return whole_number(samples, what, 2, _MOST_SAMPLES)


def _held_count(samples: int, hold: int) -> int:
    return -(-_length(samples) // whole_number(hold, "hold", 1, _MOST_SAMPLES))


def _held(values: Signal, hold: int, samples: int) -> Signal:
    return values[np.arange(samples) // hold]


def _with_rms(signal: Signal, rms: float) -> Signal:
    return signal * (positive_number(rms, "rms") / math.sqrt(np.mean(signal**2)))


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0, 2**63))


def _pair(given: Any, what: str) -> Pair:
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise BlockidError(f"{what} is {given!r:.60}. Give two numbers, the lower one first.")
    return low, high


def _band(band: Pair | None, dt: float) -> Pair:
    """The band in cycles per sample."""
    dt = positive_number(dt, "dt")
    if band is None:
        return 0.0, 0.5
    low, high = _pair(band, "band")
    if low < 0 or high * dt > 0.5 + 1e-12:
        raise BlockidError(f"band must lie between 0 and half the sample rate, {0.5 / dt:g}. Is dt right?")
    return low * dt, high * dt

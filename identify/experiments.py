"""Measured data, checked against the taps and laid out for the compiled predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks.errors import BlockidError, listing
from ..blocks.maths import clip
from ..blocks.parameters import Free
from ..graph import Record
from ..graph.clock import steps_differ
from ..graph.compiler import Array
from ..graph.selection import experiments_in, is_several, select
from .taps import Sensor, Taps

_LIMIT_SLACK = 1e-6


@dataclass(frozen=True)
class Experiment:
    """One uninterrupted record. NaN in a sensor's reading is a gap."""

    signals: Mapping[str, Array]
    """By tap."""
    codes: Mapping[str, Array]
    """For each quantized tap, the cell of each reading; for a saturating one, -1 or 1 at a limit and else 0."""
    samples: int

    def __getitem__(self, span: slice) -> "Experiment":
        signals, codes = ({name: values[span] for name, values in part.items()} for part in (self.signals, self.codes))
        return replace(self, signals=signals, codes=codes, samples=len(range(self.samples)[span]))

    def reversed(self) -> "Experiment":
        signals, codes = ({name: x[::-1].copy() for name, x in part.items()} for part in (self.signals, self.codes))
        return replace(self, signals=signals, codes=codes)

    def columns(self, inputs: Sequence[str], sensors: Sequence[Sensor]) -> list[Array]:
        """What a predictor reads: these driving taps, then each sensor's readings, then each sensor's codes."""
        readings = [self.signals[sensor.tap] for sensor in sensors]
        codes = [self.codes.get(sensor.tap, self.signals[sensor.tap]) for sensor in sensors]
        return [*(self.signals[tap] for tap in inputs), *readings, *codes]


def has_gaps(taps: Taps, experiments: Sequence[Experiment]) -> bool:
    return any(np.isnan(experiment.signals[tap]).any() for experiment in experiments for tap in taps.scored)


def tapped_records(taps: Taps, data: Any) -> tuple[list[Record], float | None]:
    """The taps of each experiment, and the sample time that they and the model agree on."""
    records = [select(part, taps.columns) for part in experiments_in(data)]
    steps = [step for record in records if (step := taps.model.sample_time(record.dt)) is not None]
    if any(steps_differ(step, steps[0]) for step in steps):
        raise BlockidError(f"The experiments have sample times from {min(steps):g} to {max(steps):g}. Resample them.")
    return records, steps[0] if steps else None


def experiment_of(taps: Taps, record: Mapping[str, Array], first: int = 0, label: str = "") -> Experiment:
    """A checked copy of the taps. Errors count samples from `first`, and add the label."""
    signals = {tap: np.array(record[tap]) for tap in taps.columns}

    def refuse(tap: str, faulty: Any, advice: str) -> None:
        if faulty.any():
            index = int(np.argmax(faulty))
            raise BlockidError(f"Tap {tap!r} is {signals[tap][index]:g} at sample {first + index}{label}. {advice}")

    for tap in taps.feeds.values():
        refuse(tap, ~np.isfinite(signals[tap]), "It drives the model: fill the gap, or split the record there.")
    codes = {}
    for sensor in taps.sensors:
        readings = signals[sensor.tap]
        refuse(sensor.tap, np.isinf(readings), "Mark a missing sample with NaN.")
        if sensor.kind != "exact":
            codes[sensor.tap], advice = _codes(taps, sensor, readings)
            refuse(sensor.tap, np.isnan(codes[sensor.tap]) & ~np.isnan(readings), advice)
    return Experiment(signals, codes, len(signals[taps.scored[0]]))


def _codes(taps: Taps, sensor: Sensor, readings: Array) -> tuple[Array, str]:
    block = taps.model[sensor.tap]
    if sensor.kind == "censored":
        return _limit_codes(block, readings), "That is beyond the sensor's limits. Check them, or the units."
    settings = {name: value for name, value in block.parameters().items() if not name.startswith("thresholds")}
    if unknown := [name for name, value in settings.items() if isinstance(value, Free)]:
        raise BlockidError(f"Tap {sensor.tap!r} cannot be read while its {listing(unknown)} is unknown. Give it.")
    levels: Sequence[float] = getattr(block, "readings", tuple)()
    if len(set(levels)) < len(levels):
        raise BlockidError(f"Tap {sensor.tap!r} has the same level for two cells. Merge them, or tell them apart.")
    shown = f" ({', '.join(f'{level:g}' for level in levels[:8])}{', ...' * (len(levels) > 8)})" if levels else ""
    return block.codes(readings), f"That is not one of the quantizer's levels{shown}. Check them, or the column."


def _limit_codes(block: Any, readings: Array) -> Array:
    codes = np.where(clip(readings, block.lower, block.upper) == readings, 0.0, np.nan)
    for limit, code in ((block.lower, -1.0), (block.upper, 1.0)):
        if limit is not None:
            codes[np.abs(readings - limit) <= _LIMIT_SLACK * abs(limit)] = code
    return codes


def prepare(taps: Taps, data: Any) -> tuple[Taps, list[Experiment], float | None]:
    """The experiments in the data, their sample time, and the taps as the data shows them to be.

    A tapped saturation is a saturating sensor only if readings rest on a limit and none lie beyond.
    """
    records, dt = tapped_records(taps, data)
    plain = []
    for sensor in taps.sensors:
        if sensor.kind == "censored" and sensor.own_noise:
            readings = np.concatenate([record[sensor.tap] for record in records])
            codes = _limit_codes(taps.model[sensor.tap], readings[~np.isnan(readings)])
            plain += [sensor.tap] if np.isnan(codes).any() or not codes.any() else []
    taps = taps.without_censoring(plain)
    labels = [f" of experiment {number}" if is_several(data) else "" for number in range(len(records))]
    return taps, [experiment_of(taps, x, label=label) for x, label in zip(records, labels, strict=True)], dt

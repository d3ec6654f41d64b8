"""Scores of a fitted model on data, in free run or some steps ahead."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...blocks.errors import BlockidError
from ...blocks.parameters import whole_number
from ...blocks.quantizers import CellSensor
from ...graph import Record
from ...graph.compiler import Array
from ...graph.selection import select
from ...graph.simulation import checked_signals
from ..gauge import numeric
from ..likelihood import Observation, standard_cell
from ..taps import TapNames
from .scores import Score, Scores
from .trial import Trial

if TYPE_CHECKING:
    from ..fit import Fit

_RUNAWAY = 1e6
"""A run has diverged once it is this many times the largest reading."""


def compare(fit: "Fit", data: Any, skip: int, horizon: int | None, taps: TapNames | None) -> Scores:
    skip = whole_number(skip, "skip", least=0, most=2**62)
    horizon = None if horizon is None else whole_number(horizon, "horizon", least=1, most=2**62)
    columns = _scored_columns(fit, taps)
    trial = Trial(fit, data, columns)
    if (shortest := min(x.samples for x in trial.experiments)) <= skip:
        raise BlockidError(f"skip is {skip}, which leaves nothing to score of {shortest} samples. Lower it.")
    comparison = _Comparison(trial, columns, skip, horizon)
    with np.errstate(all="ignore"):
        scores = {name: comparison.score(name) for name in columns}
    records = [
        [Record({name: run[name] for name in columns}, trial.dt) for run in runs]
        for runs in (comparison.measured, comparison.simulated)
    ]
    return Scores(scores, skip, *(x if trial.several else x[0] for x in records))


def _scored_columns(fit: "Fit", taps: TapNames | None) -> dict[str, str]:
    names = checked_signals(fit.model, fit.taps.scored if taps is None else taps)  # type: ignore[arg-type]
    if not names or set(names) & set(fit.model.inputs):
        raise BlockidError(f"taps lists the signals to score, without inputs, as in taps={fit.taps.scored}.")
    columns = fit.taps.columns | (dict(taps) if isinstance(taps, Mapping) else {})
    return {name: columns.get(name, name) for name in names}


def _rms(values: Array) -> float:
    return math.sqrt(np.einsum("i,i", values, values) / len(values))


def _peak(values: Array) -> float:
    """The largest magnitude, or NaN if there is one."""
    return float(max(values.max(), -values.min()))


class _Comparison:
    def __init__(self, trial: Trial, columns: Mapping[str, str], skip: int, horizon: int | None) -> None:
        self.trial, self.skip, self.horizon = trial, skip, horizon
        blocks = trial.forecaster.graph.wiring.blocks
        self.analogs = {x: blocks[x].inputs[0] for x in columns if isinstance(blocks.get(x), CellSensor)}
        self.signals = list(dict.fromkeys([*columns, *self.analogs.values()]))
        self.measured = [select(part, columns) for part in trial.data]
        for record, experiment in zip(self.measured, trial.experiments, strict=True):
            Record({**experiment.signals, **record})  # Refuses signals of different lengths.
        self.starts = [trial.start(number, skip) for number in range(len(trial.experiments))]
        self.simulated = self._runs(0.0)

    def _runs(self, noise: float) -> list[dict[str, Array]]:
        """Each experiment's signals. Draws of +-`noise` give white noise its exact size in any stretch."""
        forecaster, random, runs = self.trial.forecaster, np.random.default_rng(0), []
        for start, experiment in zip(self.starts, self.trial.experiments, strict=True):
            shape = len(forecaster.noises), experiment.samples
            draws = random.choice([-noise, noise], shape) if noise else np.zeros(shape)
            if self.horizon is None:
                rows = forecaster.free_run(start, experiment, draws, self.signals, self.skip)
            else:
                rows = forecaster.ahead(start, experiment, draws, self.signals, self.horizon)
            runs.append(dict(zip(self.signals, rows, strict=True)))
        return runs

    @cached_property
    def _noisy(self) -> list[dict[str, Array]]:
        return self._runs(1.0)

    def _joined(self, runs: Sequence[Mapping[str, Array]], name: str) -> Array:
        parts = [run[name][self.skip :] for run in runs]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def score(self, name: str) -> Score:
        measured = self._joined(self.measured, name)
        finite = np.isfinite(measured)
        if not finite.any():
            raise BlockidError(f"Signal {name!r} has no readings to score. Check its column, or lower skip.")
        present = slice(None) if finite.all() else finite  # A slice copies nothing.
        readings, simulated = measured[present], self._joined(self.simulated, name)[present]
        if diverged := self._divergence(name, _peak(readings)):
            return Score(self.horizon, len(readings), math.inf, -math.inf, diverged=diverged)
        rmse, spread = _rms(readings - simulated), _rms(readings - readings.mean())
        percent = 100 * (1 - rmse / spread) if spread else -math.inf if rmse else 100.0
        score = Score(self.horizon, len(readings), rmse, percent)
        if name not in self.analogs:
            return score
        block: Any = numeric(self.trial.forecaster.graph, name, self.trial.fit.params)
        codes, mean = block.codes(readings), self._joined(self.simulated, self.analogs[name])
        cell = Observation(mean[present], self._spread(name, mean)[present], readings, True, block.cell(codes))
        log_loss = float(np.mean(standard_cell(cell).cost))
        hit_rate = float(np.mean(block.codes(simulated) == codes))
        return replace(score, hit_rate=hit_rate, log_loss=None if math.isnan(log_loss) else log_loss)

    def _spread(self, name: str, mean: Array) -> Array:
        """How far noise moves the signal behind a quantizer over the horizon: one step's worth or more."""
        trial = self.trial
        moved = self._joined(self._noisy, self.analogs[name]) - mean
        spread: Array = np.full(len(mean), _rms(moved))
        if self.horizon is None or name not in trial.taps.scored:
            return spread
        rows = map(trial.forecaster.spreads, self.starts, trial.experiments)
        predicted = self._joined([dict(zip(trial.taps.scored, x, strict=True)) for x in rows], name)
        return np.maximum(spread, predicted, out=spread)

    def _divergence(self, name: str, largest: float) -> str | None:
        watched = self.analogs.get(name, name)
        limit = math.inf if name in self.analogs or not largest else _RUNAWAY * largest
        for number, run in enumerate(self.simulated):
            if not _peak(scored := run[watched][self.skip :]) < limit:
                sample = self.skip + np.argmin(np.abs(scored) < limit)
                place = f"sample {sample}" + f" of experiment {number}" * self.trial.several
                reached = f"{name!r} reaches {run[watched][sample]:.3g} at {place}"
                return f"The run diverged: {reached}. {self._advice()}"
        return None

    def _advice(self) -> str:
        taps = self.trial.taps
        if cut := [tap for tap in taps.driving if tap not in taps.model.inputs]:
            return f"If the plant needs its controller, close the loop with taps={[*cut, *taps.scored]}."
        return "The model is unstable on this input, or started far from the plant's state."

"""A fit set against data: what drives the model, what informs its state, and where each run starts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...blocks.errors import BlockidError
from ...graph.compiler import Array
from ...graph.record import MissingSignalError
from ...graph.selection import column_names, experiments_in, is_several, match_column
from ...graph.simulation import state_vector
from ..experiments import Experiment, has_gaps, prepare
from ..taps import Taps
from .forecast import Forecaster
from .initial_state import initial_state

if TYPE_CHECKING:
    from ..fit import Fit


class Trial:
    """With no `data`, the fitted data is used. `scored` maps the signals of interest to their columns."""

    def __init__(self, fit: "Fit", data: Any, scored: Mapping[str, str]) -> None:
        self.fit, self.own = fit, data is None
        self.experiments: Sequence[Experiment]
        if self.own and not fit.experiments:
            raise BlockidError("This fit does not hold its data. Pass a record, as in fit.compare(data).")
        taps = _informing(fit, data, scored)
        if self.own:
            parts = [{fit.taps.columns[tap]: x.signals[tap] for tap in x.signals} for x in fit.experiments]
            data = parts if len(parts) > 1 or fit.listed else parts[0]
        self.data, self.several = experiments_in(data), is_several(data)
        self.taps, self.experiments, dt = prepare(taps, data)
        self.dt = fit.graph.sample_time(dt)
        if lost := [name for name in scored if name not in self.taps.complete.signals]:
            raise BlockidError(f"Signal {lost[0]!r} depends on an input that is not a tap, so it has no score.")
        gaps = has_gaps(self.taps, self.experiments)
        self.forecaster = Forecaster(self.taps, self._noise_levels() | fit.values, self.dt, gaps, list(scored))

    def _noise_levels(self) -> dict[str, float]:
        """For a sensor that the fit did not have. They only weigh its readings against the state's prior."""
        known = list(self.fit.noise_std.values()) or [x for name, x in self.fit.values.items() if name.endswith(".std")]
        return {f"{x.own_noise}.std": min(known, default=1.0) for x in self.taps.sensors if x.own_noise}

    def start(self, number: int, window: int) -> Array:
        """An experiment's initial state: from its first `window` samples, or else as fitted, or at rest."""
        if window or not self.own:
            return initial_state(self.forecaster, self.experiments[number][:window])
        initial, equations = self.fit.initial, self.forecaster.equations
        by_block = initial[number] if isinstance(initial, list) else initial
        kept = {key: state for key, state in by_block.items() if key not in self.taps.driving}
        return state_vector(equations, {key: state for key, state in kept.items() if key in equations.spans})


def _informing(fit: "Fit", data: Any, scored: Mapping[str, str]) -> Taps:
    """The fit's taps, less the driving ones that are to be simulated, and the sensors that the data lacks.

    If it lacks them all, the scored signals stand in.
    """
    taps, parts = fit.taps, [] if data is None else experiments_in(data)
    columns = {tap: scored.get(tap, column) for tap, column in taps.columns.items()}
    simulated = [tap for tap in taps.driving if tap in scored]
    absent = [tap for tap in taps.scored if tap not in scored and not all(_holds(x, columns[tap]) for x in parts)]
    kept = {tap: column for tap, column in columns.items() if tap not in (*simulated, *absent)}
    if len(absent) == len(taps.scored):
        kept |= {name: column for name, column in scored.items() if name not in simulated}
    return taps if kept == taps.columns else taps.with_columns(kept)


def _holds(data: Any, column: str) -> bool:
    try:
        match_column(column, column_names(data))
    except MissingSignalError:
        return False
    return True

"""From an estimate to a Fit: its standard errors, and an honest verdict. Every identifier ends here."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ..blocks.errors import listing
from ..graph import Record
from ..graph.compiler import Array
from .correlation import Leftovers, leftovers
from .descent import Descent
from .fit import Fit
from .gauge import Pins, numeric
from .identifiability import open_combinations
from .likelihood import normal_cost
from .predictor import Inversion
from .problem import Mask, Problem
from .stability import pole_radius
from .start.stages import behind_jumps
from .taps import block_of
from .uncertainty import chance_gain, inverted, sandwich

_MOST_HISTORY = 2000
_MANY_CELLS = 8
_KINK = 8.0


class Conclusion:
    """What the data says of an estimate.

    `active` marks the variables that were estimated. The estimate has converged if one Gauss-Newton step would
    move no parameter by more than `slack` standard errors, those in `settled` aside.
    """

    def __init__(
        self, problem: Problem, theta: Array, active: Mask, slack: float = 0.5, settled: Collection[str] = ()
    ) -> None:
        self.problem, self.active, self.theta = problem, active, problem.with_noise_levels(theta)
        self.notes: list[str] = []
        self.faults: list[str] = []
        """The reasons, if any, why the fit did not work."""
        self._misjudged = False
        self._inflation = 1.0
        """How many times the residual's colour multiplies the variances."""
        self.moving = active & ~problem.mask(settled)
        for slots in problem.inside:
            if pole_radius(np.nan_to_num(theta[slots])) > 1 - 1e-9:
                self.moving &= ~np.isin(problem.variables, slots)
                self.notes.append(
                    f"{problem.names[slots[0]].removesuffix('[0]')} has a root on the unit circle, which is its bound. "
                    "Its order may be higher than the data needs."
                )
        descent = Descent(problem, theta, self.moving)
        self.cost = float(descent.cost[0])
        skipped = [x.signals[tap][: problem.skip] for x in problem.experiments for tap in problem.taps.scored]
        self.count = sum(map(len, problem.readings)) - sum(int(np.isfinite(x).sum()) for x in skipped)
        self.covariance = np.full((len(active), len(active)), math.nan)
        self.left = Leftovers((), (), uneven=False, negligible=False)
        if not math.isfinite(self.cost):
            self.faults.append("The model diverges on this data. Try other orders, bounds, or starting values.")
            return
        if self.cost < math.log(2) and all(sensor.kind == "cell" for sensor in problem.sensors):
            self._judge_separable()
            return
        self.left = leftovers(problem, theta)
        self._misjudged = not self._noise_level_agrees()
        trusted = self.left.white and problem.criterion.prediction.exact and not self._misjudged
        self._find_covariance(descent.at.hessian[0], trusted)
        self._check_bounds()
        self._check_settled(descent, slack)
        self._check_residuals()
        self._check_explains()

    def _judge_separable(self) -> None:
        """Every reading lies in its predicted cell. Many narrow cells still fix the model; a few wide ones do not."""
        problem = self.problem
        self.left = Leftovers((), (), uneven=False, negligible=True)
        levels = [np.unique(readings) for readings in problem.readings]
        if min(map(len, levels)) < _MANY_CELLS or not isinstance(prediction := problem.criterion.prediction, Inversion):
            self.faults.append(
                "There is no finite estimate: the readings are separable, so that a range of models explains "
                "every one of them without noise. Record longer, or where the signal crosses a threshold."
            )
            return
        blurred, values = self.theta.copy(), problem.values(self.theta)
        for sensor, noise in zip(problem.sensors, prediction.noises, strict=True):
            block = numeric(problem.graph, sensor.reading, values)
            step = getattr(block, "step", None) or np.median(np.diff(getattr(block, "thresholds", ())))
            blurred[problem.graph.layout.slots[f"{noise}.std"]] = step / math.sqrt(12)
        self._find_covariance(problem.evaluate(blurred[None]).hessian[0], trusted=True)
        self.forget_errors(problem.mask([name for name in values if block_of(name) in prediction.noises]))
        self.notes.append(
            "The noise is too small to see between the sensor's steps, so its size is unknown. The standard errors "
            "are those that the rounding would give, and err on the large side."
        )

    def _find_covariance(self, hessian: Array, trusted: bool) -> None:
        problem, information = self.problem, inverted(hessian, self.active)
        covariance = information.inverse if trusted else sandwich(problem, self.theta, information.inverse)
        told = np.diag(information.inverse) * ~problem.is_state > 0
        if not trusted and told.any():
            self._inflation = float(np.median(np.diag(covariance)[told] / np.diag(information.inverse)[told]))
        if problem.criterion.profiled:
            covariance = covariance * (self.count / max(self.count - int(self.active.sum()), 1))
        lost = information.unidentifiable
        self.covariance = covariance.copy()
        self.forget_errors(lost)
        self.notes += open_combinations(problem, self.theta, self.active, information)
        if (lost | ~self.active)[~problem.is_state].all() and (self.active & ~problem.is_state).any():
            self.faults.append("The data determines none of the parameters.")

    def forget_errors(self, variables: Mask) -> None:
        """Mark these as not determined by the data."""
        self.covariance[variables], self.covariance[:, variables] = math.nan, math.nan

    def _noise_level_agrees(self) -> bool:
        """A `std` that was given, and is wrong, would make every plain standard error wrong with it."""
        problem = self.problem
        if problem.criterion.profiled or problem.loss != "normal":
            return True
        residuals = np.concatenate(problem.residuals(self.theta), axis=1)
        agrees = True
        for sensor, residual, readings in zip(problem.sensors, residuals, problem.readings, strict=True):
            ratio = math.sqrt(residual @ residual / len(readings))
            if sensor.kind == "exact" and abs(ratio - 1) > 0.05 + 3 / math.sqrt(len(readings)):
                self.notes.append(
                    f"The residual of {sensor.tap!r} is {ratio:.3g} times as large as the model's noise. "
                    "Check the std that was given, or free it."
                )
                agrees = agrees and ratio < 1
        return agrees

    def _check_bounds(self) -> None:
        problem = self.problem
        position = self.theta[problem.variables]
        for index in np.flatnonzero(self.active & ((position <= problem.lower) | (position >= problem.upper))):
            self.notes.append(
                f"{problem.names[problem.variables[index]]} is at its bound, {position[index]:g}: "
                "the data would take it further, and its standard error holds on one side only."
            )

    def _check_settled(self, descent: Descent, slack: float) -> None:
        problem = self.problem
        step = np.abs(descent.newton_steps()[0][0])
        with np.errstate(all="ignore"):
            distance = np.nan_to_num(step / np.sqrt(np.diag(self.covariance)), posinf=0.0)
        distance[problem.is_state | (step <= 1e-7 * np.abs(self.theta[problem.variables]))] = 0
        if distance.max(initial=0.0) <= slack or self.left.negligible:
            return
        # On a kink, such as a dead time of whole samples, each side promises a gain that the other side takes back.
        descent.damping[:] = 1e-4
        if distance.max() > _KINK * slack or descent.run(6, 0.01).cost[0] < self.cost - slack**2 / 8:
            self.faults.append(
                f"The estimate is not at the optimum: one more Gauss-Newton step would move "
                f"{problem.names[problem.variables[distance.argmax()]]} by {distance.max():.3g} standard errors."
            )

    def _check_explains(self) -> None:
        """Compare with the model in which each sensor reads independent draws of one distribution."""
        problem, baseline = self.problem, 0.0
        if self.faults or self._misjudged or not problem.graph.inputs or problem.skip:
            return
        for sensor, readings in zip(problem.sensors, problem.readings, strict=True):
            if sensor.kind == "censored":
                return
            if sensor.kind == "cell":
                counts = np.unique(readings, return_counts=True)[1]
                baseline -= float(counts @ np.log(counts / len(readings)))
            else:
                # An initial state can draw a drift, while the response to the inputs is left in the residual.
                spread = (readings if self.left.white or _inputs_level(problem) else _detrended(readings)).std()
                baseline += normal_cost(len(readings), spread or 1e-300)
        chance = chance_gain(max(int((self.active & ~problem.is_state).sum()), 1))
        # A wandering signal resembles any other by chance, but a residual half its size is taken as explained.
        if baseline - self.cost < max(chance, min(chance * self._inflation, self.count * math.log(2))):
            self.faults.append(
                f"The model explains no more of {listing(problem.taps.scored)} than a straight line does. "
                "Check the columns, the delay, any drift, and that the input moves enough."
            )

    def _check_residuals(self) -> None:
        for tap in dict.fromkeys([*(tap for tap, _ in self.left.driven), *self.left.coloured]):
            inputs = [source for other, source in self.left.driven if other == tap]
            finding = (
                f"correlates with {listing(inputs)}, so the model may miss part of the plant"
                if inputs and tap not in self.left.coloured
                else "is not white, so the model misses part of the plant or of the noise's colour"
            )
            self.notes.append(
                f"The residual of {tap!r} {finding}. The standard errors allow for the scatter from that, but not "
                "for the bias from a wrong structure or from feedback."
            )

    def fit(self, identifier: str, pins: Pins, history: Record, notes: Sequence[str] = ()) -> Fit:
        """`history` has a column for each parameter, against time or iteration."""
        problem = self.problem
        chosen = np.flatnonzero(self.active & ~problem.is_state)
        slots = [*problem.variables[chosen], *problem.criterion.profiled_slots]
        covariance = np.zeros((len(slots), len(slots)))
        covariance[: len(chosen), : len(chosen)] = self.covariance[np.ix_(chosen, chosen)]
        for index, readings in zip(range(len(chosen), len(slots)), problem.readings, strict=False):
            covariance[index, index] = self.theta[slots[index]] ** 2 / (2 * len(readings))
        if frozen := [name for name in behind_jumps(problem) if name not in pins.names]:
            jump = (
                f"A jump follows {listing(frozen)}. It fixes them far better than derivatives show, so their "
                "standard errors are too large, often ten times or more."
            )
            notes = [jump, *notes]
        states, theta = int((self.active & problem.is_state).sum()), self.theta.copy()
        # Each initial state soaks up one residual, which adds up over many short experiments.
        theta[problem.criterion.profiled_slots] *= math.sqrt(self.count / max(self.count - states, 1))
        return Fit(
            identifier=identifier,
            taps=problem.taps,
            dt=problem.dt,
            values=problem.values(theta),
            estimated=[problem.names[slot] for slot in slots],
            covariance=covariance,
            pinned=list(pins.names),
            faults=self.faults,
            notes=[*pins.notes, *notes, *["The initial state was estimated."] * bool(states), *self.notes],
            likelihood=problem.criterion.prediction.method
            + " (an approximation)" * (not problem.criterion.prediction.exact)
            + ", robust" * (problem.loss == "robust"),
            log_likelihood=-self.cost,
            samples=self.count,
            unknowns=int(self.active.sum()) + len(problem.criterion.profiled_slots),
            history=history[:: -(-history.samples // _MOST_HISTORY) or 1],
            experiments=problem.experiments,
        )


def _inputs_level(problem: Problem) -> bool:
    """Whether the inputs move only at the very start, if at all. A ramp is then what an integrator answers with."""
    inputs = (x.signals[tap] for x in problem.experiments if x.samples for tap in problem.inputs)
    return all(np.ptp(x[len(x) // 20 :]) <= 0.1 * np.ptp(x) for x in inputs)


def _detrended(values: Array) -> Array:
    time = np.linspace(-1, 1, len(values))
    return values - time * (time @ values) / (time @ time)

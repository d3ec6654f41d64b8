"""The gain rules. Each says what the loop reads at every sample, and takes its scales from a stretch of data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...blocks.parameters import Value
from ...graph.compiler import Array, Expr, held, ordered, symbols
from ..likelihood import Observation, term
from .innovations import Innovation, probability, raw
from .plan import CONTEXT, INTERNAL_ITERATION, LEAST_SQUARES, MEAN, SPREAD, WINDOW
from .regressors import Regression
from .setting import Setting

if TYPE_CHECKING:
    from .recursion import Recursion

_RIDGE = 1e-10
_VAGUE = 1e8
"""How many times less than one sample the start of least squares weighs."""
_HIGHEST_GAIN = 100.0
_DESIGN_LENGTH = 4
_FIRST_STEP = 0.05


@dataclass
class Row:
    """One regressor of a sample."""

    fields: Sequence[Value]
    """What the rule reads besides phi."""
    value: Value
    """Its derivatives are phi."""
    sensor: int | None = None
    """The sensor whose weighted error this row has, if any."""
    curved: bool = True
    """Whether it adds to the information."""


class GainRule:
    """How theta moves, given phi and the errors. The arithmetic of each rule is in the compiled loop."""

    @property
    def window(self) -> int:
        """How many samples it keeps. A rule that keeps none keeps a covariance instead."""
        return 0

    def rows(self, setting: Setting, regression: Regression) -> list[Row]:
        raise NotImplementedError

    def verdicts(self, setting: Setting, regression: Regression) -> list[Value]:
        """For a rule that judges past samples again, each row's error from its fields, which are the inputs."""
        return []

    def start(self, recursion: "Recursion") -> None:
        """Set up the plan with the constants as they were given."""
        raise NotImplementedError

    def tune(self, recursion: "Recursion", fields: Array, slopes: Array) -> None:
        """Take the scales from what a stretch of data gives, indexed by row, then field or lane, then sample."""
        raise NotImplementedError


@dataclass(frozen=True)
class LeastSquares(GainRule):
    """theta += P phi e and P^-1 += phi phi'. On the sensitivity and the likelihood, this is Gauss-Newton."""

    covariance: float
    """P starts as this times the identity, until it is tuned."""
    headroom: float
    """How far forgetting may let a variance grow over its size under the excitation of the warm-up."""
    startup: float = 1.0
    """A forgetting factor that applies at first, and dies away over some hundred samples."""
    fading: float = 0.0
    """Sample k weighs k to this power, so that what was learnt round a poor estimate fades."""
    annealing: tuple[float, float] | None = None
    """With (s, n), a quantized tap's noise level is raised by s exp(-k / n) at sample k."""

    def rows(self, setting: Setting, regression: Regression) -> list[Row]:
        added = self.annealing[0] * np.exp(-setting.age / self.annealing[1]) if self.annealing else 0.0
        moving = {symbol for lane in regression.lanes for symbol in lane}
        rows, costs = [], []
        for sensor, x in enumerate(regression.observations):
            steady = not any(node.varying or node in moving for node in ordered([x.spread]))
            if x.cell is None and steady:
                known = not (regression.levels or regression.redundant)
                weight = held(1 / regression.widened(sensor, x.spread if known else 1 / setting.weights[sensor]))
                rows.append(Row([(x.reading - x.mean) * weight], x.mean * weight, sensor))
            else:
                share = term(replace(x, spread=regression.widened(sensor, x.spread + (added if x.cell else 0.0))))
                rows += [Row([0.0], row) for row in share.rows if type(row) is Expr]
                costs.append(share.cost)
        return [*rows, Row([1.0], -sum(costs), curved=False)] if costs else rows

    def start(self, recursion: "Recursion") -> None:
        plan = recursion.plan
        plan["rule"], plan["fading"] = LEAST_SQUARES, self.fading
        plan["startup"] = 1.0 if plan["fixed"] else self.startup
        recursion.covariance[:] = self.covariance * np.eye(len(recursion.theta))
        recursion.ceiling[:] = self.covariance

    def tune(self, recursion: "Recursion", fields: Array, slopes: Array) -> None:
        slopes = np.concatenate(slopes[recursion.curvature > 0], axis=1)
        slopes = slopes[:, np.isfinite(slopes).all(axis=0)]
        information, samples = slopes @ slopes.T, fields.shape[-1]
        energies, remembered = np.diag(information).copy(), min(1.0, recursion.memory / samples)
        if recursion.scheme.regression.redundant:
            vague = _VAGUE * samples / np.where(energies > 0, energies, samples)
            recursion.covariance[:] = np.diag(vague)
            variances = np.diag(_inverse(information + np.diag(1 / vague)))
            recursion.ceiling[:] = np.minimum(vague, self.headroom * variances / remembered)
        else:
            # A positive size is known to within itself, however little the data says of it. The same is taken
            # of an entry that the stretch never reached, such as a limit, so that later samples can move it.
            prior = (recursion.scheme.positive | (energies == 0)) / np.maximum(recursion.sizes() ** 2, 1e-300)
            recursion.covariance[:] = _inverse(information * remembered + np.diag(_RIDGE * energies + prior))
            recursion.ceiling[:] = self.headroom * np.diag(recursion.covariance)
        if recursion.memory == math.inf:
            recursion.ceiling[:] = math.inf


def _inverse(information: Array) -> Array:
    """It is positive, and symmetric to the last bit, however badly the matrix is conditioned."""
    scales = 1 / np.sqrt(np.maximum(np.diag(information), 1e-300))
    sizes, directions = np.linalg.eigh(information * scales * scales[:, None])
    factor = directions / np.sqrt(np.maximum(sizes, 1e-14)) * scales[:, None]
    product: Array = factor @ factor.T
    return (product + product.T) / 2


@dataclass(frozen=True)
class Gradient(GainRule):
    """r += |phi|^2, and theta += gain / r times the sum of phi e over the last `length` samples."""

    length: int = 1
    gain: float | None = None
    energy: float | None = None
    """The first value of r."""
    innovation: Innovation = probability
    every_term: bool = False
    """Whether r grows with every term of the window, and not only with the newest."""
    whitening: bool = False
    """Whether phi and e pass through 1 + rho z^-1, with rho adapted to whiten e."""
    one_by_one: bool = False
    """Whether the terms are separate steps, each judged with the estimate that the one before it left."""
    smoothing: float = 1.0
    """The rate of a filter that gives samples less weight while the reading changes often. 1 switches it off."""

    @property
    def window(self) -> int:
        return self.length

    def rows(self, setting: Setting, regression: Regression) -> list[Row]:
        weighted = zip(regression.observations, setting.weights, strict=True)
        rows = []
        for sensor, (x, weight) in enumerate(weighted):
            fields = [x.mean * weight, regression.widened(sensor, x.spread), x.reading, *(x.cell or (0.0, 0.0))]
            rows.append(Row(fields, x.mean * weight, sensor))
        return rows

    def verdicts(self, setting: Setting, regression: Regression) -> list[Value]:
        blocks, errors = setting.graph.equations(setting.dt).blocks, []
        for number, (x, sensor) in enumerate(zip(regression.observations, setting.taps.sensors, strict=True)):
            mean, spread, reading, lower, upper = symbols("input", len(CONTEXT), first=number * len(CONTEXT))
            weight = setting.weights[number]
            again = Observation(mean / weight, spread, reading, 1.0)
            if x.cell is not None:
                again = replace(again, cell=(lower, upper), cell_shape=x.cell_shape)
            thresholds = getattr(blocks[sensor.reading], "thresholds", ()) if x.cell else ()
            error = (self.innovation if x.cell else raw)(again, thresholds, weight)
            errors.append(np.where(reading == reading, error, math.nan))
        return errors

    def start(self, recursion: "Recursion") -> None:
        plan = recursion.plan
        plan["rule"] = INTERNAL_ITERATION if self.one_by_one else WINDOW
        plan["whitening"], plan["every_term"], plan["smoothing"] = self.whitening, self.every_term, self.smoothing
        plan["gain"], plan["energy"] = self.gain or 1.0, self.energy or 1.0
        plan["least_energy"] = plan["energy"]
        recursion.metric[:] = 1.0

    def tune(self, recursion: "Recursion", fields: Array, slopes: Array) -> None:
        """Scale phi so that the error is equally steep along each entry, and let the slowest direction set the gain."""
        shift = np.zeros_like(fields)
        # The error's slope is taken over one standard deviation of the noise, in weighted units.
        shift[:, MEAN] = 1.0 if recursion.scheme.regression.levels else fields[:, SPREAD] * recursion.weights[:, None]
        steepness = (recursion.judged(fields - shift) - recursion.judged(fields + shift)) / (2 * shift[:, MEAN])
        slopes, steepness = np.concatenate(slopes, axis=1), steepness.ravel()
        usable = np.isfinite(slopes).all(axis=0) & np.isfinite(steepness)
        slopes, steepness, samples = slopes[:, usable], steepness[usable], fields.shape[-1]
        curvature = (slopes * steepness) @ slopes.T / samples
        moving = np.diag(curvature) > 0
        if not moving.any():
            return
        metric = moving / np.where(moving, np.diag(curvature), 1.0)
        scaled = (curvature * np.sqrt(metric * metric[:, None]))[np.ix_(moving, moving)]
        rate = 1 / max(np.linalg.eigvalsh(scaled)[0], 1 / _HIGHEST_GAIN) / _DESIGN_LENGTH
        energy = metric @ (slopes * slopes).sum(axis=1) / samples
        terms = self.length if self.every_term else 1
        plan, gain = recursion.plan, self.gain or rate * energy * terms
        recursion.metric[:] = metric
        plan["gain"], plan["steepness"] = gain, steepness.mean()
        plan["least_energy"] = gain * self.length * moving.sum() / _FIRST_STEP
        plan["energy"] = self.energy or plan["least_energy"] + energy * terms * min(samples, recursion.memory)
        plan["least_energy"] = min(plan["least_energy"], plan["energy"])

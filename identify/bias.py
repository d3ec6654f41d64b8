"""The bias of an approximate likelihood, measured by simulating the fitted model and then removed."""

import zlib
from collections.abc import Iterator

import numpy as np

from ..blocks.errors import BlockidError, listing
from ..graph.compiler import Array
from ..graph.simulation import noise_blocks
from .conclusion import Conclusion
from .descent import Descent
from .experiments import Experiment, experiment_of
from .kalman import Filtering
from .problem import Problem
from .taps import Taps
from .uncertainty import inverted, principal_axes

_SIMULATED_SAMPLES, _FEWEST_COPIES, _MOST_COPIES = 2_000_000, 4, 32
_MOST_ROUNDS, _PIECES = 8, 12
_SETTLED = 0.7
"""In standard errors. A round leaves only a fraction of its own move for the next."""
_LARGE = 1.5
"""A bias of this many standard errors may itself change with the parameters, which widens the errors."""
_PROBE, _MOST_GAIN = 4.0, 5.0


def remove_bias(conclusion: Conclusion) -> None:
    """Move the estimate to the parameters whose simulated records would, on average, have given it.

    This is indirect inference. At the estimate, the gradient of the cost is 0 on the data; the result makes
    it 0 on copies of the data too, each with noise of its own. That holds at the true parameters, however
    rough the filter is, and it costs a share 1 / copies of extra variance.
    """
    problem = conclusion.problem
    prediction = problem.criterion.prediction
    if prediction.exact or not isinstance(prediction, Filtering) or conclusion.faults:
        return
    try:
        matching = _Matching(conclusion)
        theta = matching.solve()
    except BlockidError:
        conclusion.notes.append(
            "The fitted model diverges when it is simulated, so the bias of the approximation was not measured "
            "and is still in the estimates. If the plant runs under feedback, draw the loop and tap its reference."
        )
        return
    if theta is None:
        conclusion.faults.append(
            f"The approximation does not hold for the noise of {listing(noise_blocks(problem.graph))} here: no "
            "values were found whose simulated records give this estimate back. Record longer, give more of "
            "the values, or tap a signal nearer to the noise."
        )
        return
    move = matching.largest((theta - conclusion.theta)[problem.variables])
    conclusion.theta, conclusion.covariance = theta, matching.covariance()
    conclusion.notes.append(
        f"The bias of the approximation was measured on {matching.copies} simulated records and removed. "
        f"That moved the estimates by up to {move:.1f} standard errors."
    )


class _Matching:
    """Newton's method on the mismatch: how far the estimate would move on records simulated from theta."""

    def __init__(self, conclusion: Conclusion) -> None:
        self._problem = problem = conclusion.problem
        self._rig, self._plain = problem.taps.with_loops_closed(), conclusion.covariance
        self.copies = int(np.clip(_SIMULATED_SAMPLES // problem.samples, _FEWEST_COPIES, _MOST_COPIES))
        self._errors = np.sqrt(np.diag(self._plain))
        self._moving = conclusion.moving & ~problem.is_state & (self._errors > 0)
        self._descent = Descent(problem, conclusion.theta, conclusion.moving)
        self._gain = np.diag(1.0 * self._moving)
        """d theta / d mismatch, which is the identity as long as the bias is small."""
        self._gradients = np.zeros(0)
        """Of the latest copies, indexed by copy, stretch and variable."""

    def largest(self, step: Array) -> float:
        """In standard errors."""
        return float(np.abs(step[self._moving] / self._errors[self._moving]).max(initial=0.0))

    def covariance(self) -> Array:
        """No error is let below the scatter of the copies, which hold rare events that one record may lack."""
        descent, block = self._descent, np.ix_(self._moving, self._moving)
        moves = (self._gradients - self._gradients.mean(axis=0)) @ inverted(
            descent.at.hessian[0], descent.active
        ).inverse
        scatter = (moves * moves).sum(axis=(0, 1)) / (self.copies - 1)
        covariance = self._plain.copy()
        growth = np.sqrt(np.maximum(scatter[self._moving] / np.diag(covariance[block]), 1.0))
        covariance[block] *= np.outer(growth, growth)
        covariance[block] = self._gain[block] @ covariance[block] @ self._gain[block].T * (1 + 1 / self.copies)
        return covariance

    def solve(self) -> Array | None:
        theta, stride, last = self._descent.thetas[0], 1.0, np.zeros(self._moving.sum())
        for number in range(_MOST_ROUNDS):
            step = -self._gain @ self._mismatch(theta, self.copies)
            direction = step[self._moving] / self._errors[self._moving]
            # The gain is itself noisy, and where it is too high the rounds would swing to and fro.
            stride, last = stride / 2 if direction @ last < 0 else stride, direction
            before, theta = theta, self._moved(theta, stride * step)
            move = self.largest((theta - before)[self._problem.variables])
            if move < _SETTLED:
                return theta
            if number == 0 and move > _LARGE and not self._measure_gain(theta):
                break
        return None

    def _moved(self, theta: Array, step: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._descent.moved(theta, step)

    def _mismatch(self, theta: Array, copies: int) -> Array:
        problem, descent = self._problem, self._descent
        records = (problem.on(x, problem.skip) for x in _copies(problem, self._rig, theta, copies))
        with np.errstate(all="ignore"):
            self._gradients = np.array([x.piecewise_gradients(descent.thetas[0], _PIECES) for x in records])
        if not np.isfinite(self._gradients).all():
            raise BlockidError("The filter diverges on a simulated record.")
        descent.at.gradient = self._gradients.sum(axis=1).mean(axis=0)[None]
        return np.where(self._moving, descent.newton_steps([0], np.array([1e-9]))[0][0], 0.0)

    def _measure_gain(self, theta: Array) -> bool:
        """Finite differences along the axes of the covariance. False if the estimate hardly follows theta."""
        block, copies = np.ix_(self._moving, self._moving), max(self.copies // 4, 2)
        centre, moves, changes = self._mismatch(theta, copies), [], []
        for axis in principal_axes(self._plain[block]):
            step = np.zeros(len(centre))
            step[self._moving] = _PROBE * axis
            probe = self._moved(theta, step)
            moves.append((probe - theta)[self._problem.variables][self._moving])
            changes.append((self._mismatch(probe, copies) - centre)[self._moving])
        scales = self._errors[self._moving]
        gain = np.linalg.lstsq(changes / scales, moves / scales, rcond=None)[0].T
        self._gain[block] = gain * scales[:, None] / scales
        return bool(np.abs(np.linalg.eigvals(gain)).max() < _MOST_GAIN)


def _copies(problem: Problem, rig: Taps, theta: Array, count: int) -> Iterator[list[Experiment]]:
    """The experiments as these parameters would have played out: the same inputs, start and gaps."""
    values, taps = problem.values(theta), problem.taps
    plant = rig.graph.with_params({name: values[name] for name in rig.graph.layout.unknown_names()})
    controls = {tap: tap for tap in taps.driving if tap in plant.signals}
    sources = controls | {sensor.tap: sensor.reading for sensor in rig.sensors}
    spans = problem.graph.equations(problem.dt).spans
    plant = plant.of_parts(plant.blocks, problem.dt)
    # Repeatable, yet different for each record: the same draws in every fit would be a bias of their own.
    first_seed = zlib.crc32(np.concatenate(problem.readings).tobytes())
    for copy in range(count):
        experiments = []
        for number, real in enumerate(problem.experiments):
            state = problem.initial_states(theta[None], number)[0]
            run = plant.simulate(
                {key: real.signals[rig.feeds[key]] for key in plant.inputs},
                seed=first_seed + copy * len(problem.experiments) + number,
                taps=list(sources.values()),
                initial={key: state[span] for key, span in spans.items() if state[span].any()},
                samples=real.samples,
            )
            made = {tap: np.where(np.isnan(real.signals[tap]), np.nan, run[x]) for tap, x in sources.items()}
            experiments.append(experiment_of(taps, {**real.signals, **made}))
        yield experiments

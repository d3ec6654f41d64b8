"""What all recursive identifiers share. One of them is a choice of regressor and of gain rule."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from ...blocks.errors import BlockidError
from ...graph import SignalGraph
from ..estimator import Identifier
from ..experiments import prepare
from ..fit import Fit
from ..predictor import Inversion
from ..solver import Solution
from ..taps import TapNames, Taps
from .gains import GainRule
from .recursion import Recursion
from .regressors import Regression
from .scheme import Scheme
from .setting import Setting
from .starts import first_guess, from_batch
from .tracker import Tracker
from .verdict import conclude

if TYPE_CHECKING:
    from .online import OnlineEstimator

MOST_UNKNOWNS = 1000
LONGEST_WARMUP = 2**18


class RecursiveIdentifier(Identifier):
    """A method that takes one sample at a time. A new one defines `regression` and `rule`."""

    forgetting: float = Field(default=1.0, gt=0, le=1)
    """Each sample weighs this much less than the next, so the memory is 1 / (1 - forgetting) samples long."""
    warmup: int = Field(default=1000, ge=0, le=LONGEST_WARMUP)
    """How many samples set the start and the scales. At 0 the recursion runs as published, from rest."""
    reflection: float | None = Field(default=None, gt=0, lt=1)
    """Clip each filter's reflection coefficients to this, instead of refusing a step that makes it unstable."""

    linear: ClassVar[bool] = False
    """Whether the regression is linear in theta, so that it needs no start."""

    def regression(self, setting: Setting) -> Regression:
        """The regressor on this model. Raises a BlockidError that names other identifiers if there is none."""
        raise NotImplementedError

    def rule(self) -> GainRule:
        raise NotImplementedError

    def attach(self, model: SignalGraph, taps: TapNames) -> "OnlineEstimator":
        from .online import OnlineEstimator

        attached = Taps(model, taps)
        dt = model.dt or (1.0 if any(x.needs_dt for x in attached.complete.blocks.values()) else None)
        # Whatever does not suit the model is refused now, and not at the first sample.
        self.scheme(attached, dt, first_guess(attached, dt, self.linear)[1].names)
        return OnlineEstimator(self, attached)

    def scheme(self, taps: Taps, dt: float | None, held: Collection[str], careful: bool = False) -> Scheme:
        """The compiled parts, with these unknowns held."""
        key = ("scheme", self, tuple(taps.columns.items()), taps.sensors, dt, frozenset(held), careful)
        return taps.model.derived(key, lambda: self._compiled(Setting(taps, dt, held, self.forgetting, careful)))

    def _compiled(self, setting: Setting) -> Scheme:
        name = type(self).__name__
        if not setting.unknowns:
            raise BlockidError(f"{name} has nothing to follow: at most a noise level is unknown. Use PEM.")
        regression = self.regression(setting)
        if len(regression.theta) > MOST_UNKNOWNS:
            raise BlockidError(
                f"{name} would follow {len(regression.theta)} numbers, and the limit is {MOST_UNKNOWNS}. "
                "Lower the model's orders."
            )
        return Scheme(setting, regression, self.rule(), self.reflection)

    def needs_care(self, taps: Taps, solution: Solution) -> bool:
        """Whether a batch fit of the warm-up shows that the fastest predictor or regressor would be wrong."""
        return solution.problem.criterion.gaps and not isinstance(solution.problem.criterion.prediction, Inversion)

    def warmed_up(self, taps: Taps, solution: Solution) -> Recursion:
        """The recursion that carries on from a batch fit of the warm-up."""
        problem = solution.problem
        scheme = self.scheme(taps, problem.dt, solution.pins.names, self.needs_care(taps, solution))
        recursion = Recursion(scheme, problem.values(solution.theta))
        from_batch(recursion, solution)
        return recursion

    def estimate(self, taps: Taps, data: Any) -> Fit:
        taps, experiments, dt = prepare(taps, data)
        if not all(experiment.samples for experiment in experiments):
            raise BlockidError("A record has no samples. Check how it was read or cut.")
        tracker = Tracker(self, taps, dt, observing=False)
        for number, experiment in enumerate(experiments):
            if number:
                tracker.begin_experiment(experiment)
            tracker.feed(experiment)
        return conclude(tracker, experiments)

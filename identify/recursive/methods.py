"""The recursive identifiers.

RLS and RGELS are those of Xiong, Fan and Ding (J. Appl. Math. 2012, article 684074). The gradient methods are
reconstructed from the prose of Lei, Zhang and Lu (PLOS ONE 2025, e0321175).
"""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...blocks.errors import BlockidError
from ..solver import Solution
from ..taps import Taps
from .contraction import contracts
from .expansion import NotLinear
from .gains import GainRule, Gradient, LeastSquares
from .identifier import LONGEST_WARMUP, RecursiveIdentifier
from .innovations import INNOVATIONS, InnovationName
from .recovery import RecoveryName
from .recursion import Recursion
from .regressors import Regression, key_term, over_parameterised, sensitivity
from .setting import Setting

Size = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_LINEAR_HEADROOM, _NONLINEAR_HEADROOM = 30.0, 10.0
_FADING = 0.5
"""Without a warm-up there is none, so that the recursion runs as published."""


class RLS(RecursiveIdentifier):
    """Recursive least squares for A y = B f(u) + e, with an entry of theta for each product b[i] c[j]."""

    warmup: int = Field(default=256, ge=0, le=LONGEST_WARMUP)
    recovery: RecoveryName = "weighted"
    """How b and c follow from their products: by least squares in the metric of P, as averages, or by an SVD."""
    covariance: Size = 1e6
    """The first P, as a multiple of the identity. A warm-up replaces it by one in the data's own units."""

    linear = True
    coloured: ClassVar[bool] = False

    def regression(self, setting: Setting) -> Regression:
        try:
            return over_parameterised(setting, self.coloured, self.recovery)
        except NotLinear as reason:
            others = ("RGELS, " if _suits_rgels(setting) else "") + "RecursivePEM, AuxiliaryRLS or PEM"
            raise BlockidError(
                f"{type(self).__name__} needs a model of the form A y = B f(u) + noise, but here {reason}. "
                f"Use {others}."
            ) from None

    def rule(self) -> GainRule:
        return LeastSquares(self.covariance, _LINEAR_HEADROOM)


def _suits_rgels(setting: Setting) -> bool:
    try:
        return bool(over_parameterised(setting, coloured=True))
    except NotLinear:
        return False


class RGELS(RLS):
    """Generalised extended least squares: RLS for coloured noise, with its estimated past among the regressors."""

    startup: float = Field(default=0.95, gt=0, le=1)
    """A forgetting factor that dies away, and takes the first poor estimates of the noise with it. 1 is none."""

    coloured = True

    def rule(self) -> GainRule:
        return LeastSquares(self.covariance, _LINEAR_HEADROOM, self.startup)


class RecursivePEM(RecursiveIdentifier):
    """Recursive Gauss-Newton on the likelihood of any graph. It is the online method to try first."""

    warmup: int = Field(default=5000, ge=0, le=LONGEST_WARMUP)
    covariance: Size = 0.1
    """The first P, as a multiple of the identity. A warm-up replaces it."""
    annealing: tuple[Size, Size] | None = None
    """With (s, n), a quantized tap's noise level is raised by s exp(-k / n) at sample k."""

    def regression(self, setting: Setting) -> Regression:
        return sensitivity(setting, with_sizes=True, carrying=self.warmup > 0)

    def rule(self) -> GainRule:
        fading = _FADING if self.warmup else 0.0
        return LeastSquares(self.covariance, _NONLINEAR_HEADROOM, fading=fading, annealing=self.annealing)


class AuxiliaryMethod(RecursiveIdentifier):
    """A method whose regressor holds hidden signals, as the auxiliary model rebuilds them."""

    regressor: Literal["auto", "key-term", "sensitivity"] = "auto"
    """With "auto", the key-term regressor where the graph has one, unless the warm-up shows that it would lead
    away from the optimum; else the sensitivity."""

    def needs_care(self, taps: Taps, solution: Solution) -> bool:
        if self.regressor == "key-term":
            return False
        problem = solution.problem
        scheme = self.scheme(taps, problem.dt, solution.pins.names)
        return super().needs_care(taps, solution) or (
            scheme.regression.by_key_terms
            and not contracts(Recursion(scheme, problem.values(solution.theta)), solution)
        )

    def regression(self, setting: Setting) -> Regression:
        found = None if self.regressor == "sensitivity" or setting.careful else key_term(setting)
        if found is None and self.regressor == "key-term":
            raise BlockidError(
                f"{type(self).__name__}: this model's prediction cannot be written with key terms. "
                'Use regressor="auto", RecursivePEM or PEM.'
            )
        return found or sensitivity(setting, carrying=self.warmup > 0)


class AuxiliaryRLS(AuxiliaryMethod):
    """Recursive least squares with an auxiliary model. A quantized reading weighs what it tells of its signal."""

    covariance: Size = 1.0
    """The first P, as a multiple of the identity. A warm-up replaces it."""

    def rule(self) -> GainRule:
        return LeastSquares(self.covariance, _NONLINEAR_HEADROOM, fading=_FADING if self.warmup else 0.0)


class SG(AuxiliaryMethod):
    """Stochastic gradient: r += |phi|^2, theta += (gain / r) phi e."""

    innovation: InnovationName = "probability"
    """The error of a quantized reading. "raw" is biased, and is there to show that."""
    gain: Size | None = None
    energy: Size | None = None
    """The first r. The warm-up sets whichever of these two is not given, and scales phi; without one they are 1."""

    def rule(self) -> Gradient:
        return Gradient(gain=self.gain, energy=self.energy, innovation=INNOVATIONS[self.innovation])


class MISG(SG):
    """Multi-innovation stochastic gradient: each step sums phi e over the last `length` samples."""

    length: int = Field(default=4, ge=1, le=1000)
    every_term: bool = False
    """Whether r grows with every term of the sum, so that a longer window does not also raise the gain."""

    def rule(self) -> Gradient:
        return replace(super().rule(), length=self.length, every_term=self.every_term)


class FilteredMISG(MISG):
    """MISG with data filtering (D-MISG): phi and e pass through 1 + rho z^-1, and rho is adapted to whiten e."""

    def rule(self) -> Gradient:
        return replace(super().rule(), whitening=True)


class InternalIteration(MISG):
    """MISG's step taken as `length` scalar steps, the first of which starts where the last sample's ended."""

    smoothing: float = Field(default=0.96, gt=0, le=1)
    """The rate of the adaptive filter, which lowers the gain while the reading changes often. 1 is no filter."""

    def rule(self) -> Gradient:
        return replace(super().rule(), one_by_one=True, smoothing=self.smoothing)

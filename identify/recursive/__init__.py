"""Identifiers that take one sample at a time: a regressor, an innovation, a gain rule and a projection, in one loop."""

from .gains import Gradient, LeastSquares
from .identifier import RecursiveIdentifier
from .methods import MISG, RGELS, RLS, SG, AuxiliaryRLS, FilteredMISG, InternalIteration, RecursivePEM
from .online import OnlineEstimator
from .regressors import key_term, over_parameterised, sensitivity

__all__ = [
    "MISG",
    "RGELS",
    "RLS",
    "SG",
    "AuxiliaryRLS",
    "FilteredMISG",
    "Gradient",
    "InternalIteration",
    "LeastSquares",
    "OnlineEstimator",
    "RecursiveIdentifier",
    "RecursivePEM",
    "key_term",
    "over_parameterised",
    "sensitivity",
]

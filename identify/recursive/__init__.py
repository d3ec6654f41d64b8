"""Identifiers that take one sample at a time: a regressor, an innovation, a gain rule and a projection, in one loop."""

from .identifier import RecursiveIdentifier
from .methods import MISG, RGELS, RLS, SG, AuxiliaryRLS, FilteredMISG, InternalIteration, RecursivePEM
from .online import OnlineEstimator

__all__ = [
    "MISG",
    "RGELS",
    "RLS",
    "SG",
    "AuxiliaryRLS",
    "FilteredMISG",
    "InternalIteration",
    "OnlineEstimator",
    "RecursiveIdentifier",
    "RecursivePEM",
]

"""Taps and auxiliary models, predictors, starts, identifiers, results and studies."""

from . import plot
from .delay import estimate_delay
from .estimator import Estimator, Identifier
from .fit import Fit
from .pem import PEM
from .planning import cramer_rao
from .ranking import Ranking, rank
from .recursive import (
    MISG,
    RGELS,
    RLS,
    SG,
    AuxiliaryRLS,
    FilteredMISG,
    InternalIteration,
    OnlineEstimator,
    RecursiveIdentifier,
    RecursivePEM,
)
from .studies import Study, study
from .three_step import ThreeStep

__all__ = [
    "MISG",
    "PEM",
    "RGELS",
    "RLS",
    "SG",
    "AuxiliaryRLS",
    "Estimator",
    "FilteredMISG",
    "Fit",
    "Identifier",
    "InternalIteration",
    "OnlineEstimator",
    "Ranking",
    "RecursiveIdentifier",
    "RecursivePEM",
    "Study",
    "ThreeStep",
    "cramer_rao",
    "estimate_delay",
    "plot",
    "rank",
    "study",
]

"""Taps and auxiliary models, predictors, starts, identifiers, results and studies."""

from . import plot
from .delay import estimate_delay
from .estimator import Estimator, Identifier
from .fit import Fit
from .pem import PEM
from .planning import cramer_rao
from .ranking import Ranking, rank

__all__ = [
    "PEM",
    "Estimator",
    "Fit",
    "Identifier",
    "Ranking",
    "cramer_rao",
    "estimate_delay",
    "plot",
    "rank",
]

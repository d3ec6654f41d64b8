"""Taps and auxiliary models, predictors, starts, identifiers, results and studies."""

from .estimator import Estimator, Identifier
from .fit import Fit
from .pem import PEM

__all__ = [
    "PEM",
    "Estimator",
    "Fit",
    "Identifier",
]

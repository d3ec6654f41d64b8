"""Monte Carlo comparisons of identifiers on one graph."""

from .results import Study
from .running import study

__all__ = ["Study", "study"]

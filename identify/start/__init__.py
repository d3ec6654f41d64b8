"""The cold start: from a graph with no starting values to the neighbourhood of the best estimate."""

from . import balance as balance  # These two register their guesses.
from . import physical as physical
from .stages import cold_start

__all__ = ["cold_start"]

"""The cold start: from a graph with no starting values to the neighbourhood of the best estimate."""

from . import physical as physical  # Registers its guesses.
from .stages import cold_start

__all__ = ["cold_start"]

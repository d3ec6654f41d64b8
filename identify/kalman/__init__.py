"""A Kalman filter traced from the graph, for noise that the readings do not reveal draw by draw."""

from .filter import Filtering, TooManyStatesError, kalman_filter

__all__ = ["Filtering", "TooManyStatesError", "kalman_filter"]

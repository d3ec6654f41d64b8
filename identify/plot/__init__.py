"""Plots of records and fits.

Each function draws on the axes given as `ax`, or else on a new pyplot figure, and returns them: one Axes, or
an array where there are several panels.
"""

from .blocks import bode, curve
from .series import comparison, history, residuals, signals
from .study import errors, spread

__all__ = ["bode", "comparison", "curve", "errors", "history", "residuals", "signals", "spread"]

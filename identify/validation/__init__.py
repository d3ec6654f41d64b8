"""How well a fitted model predicts data: scores at any horizon, and tests of the residuals."""

from .comparison import compare
from .residuals import Correlation, Residuals, residual_tests
from .scores import Score, Scores

__all__ = ["Correlation", "Residuals", "Score", "Scores", "compare", "residual_tests"]

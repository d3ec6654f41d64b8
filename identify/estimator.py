"""Identifiers, which are settings, and estimators, which are identifiers attached to a model."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ..blocks.errors import BlockidError
from ..blocks.frozen import Frozen
from ..graph import SignalGraph
from ..graph.selection import is_several
from .taps import TapNames, Taps

if TYPE_CHECKING:
    from ..graph.diagram import EstimatorView
    from .fit import Fit


class _NotOnlineError(BlockidError, AttributeError):
    pass


class Identifier(Frozen):
    """Immutable settings of a method. A new batch method needs only `estimate`."""

    def attach(self, model: SignalGraph, taps: TapNames) -> "Estimator":
        """An estimator of the model's unknowns. `taps` lists the measured signals, or maps each to its column."""
        return Estimator(self, Taps(model, taps))

    def estimate(self, taps: Taps, data: Any) -> "Fit":
        raise NotImplementedError


class Estimator:
    """An identifier attached to the measured signals of a model."""

    def __init__(self, identifier: Identifier, taps: Taps) -> None:
        self.identifier, self.taps = identifier, taps

    @property
    def model(self) -> SignalGraph:
        return self.taps.model

    @property
    def auxiliary(self) -> SignalGraph:
        """The auxiliary model: a graph that rebuilds the unmeasured signals from the taps."""
        return self.taps.auxiliary

    def fit(self, data: Any) -> "Fit":
        """Estimate the unknowns afresh from one record, or from a list of separate experiments."""
        return replace(self.identifier.estimate(self.taps, data), listed=is_several(data))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in ("update", "params", "result", "save") and not hasattr(type(self), name):
                raise _NotOnlineError(
                    f"{type(self.identifier).__name__} works on whole records, so it has no {name!r}. Call "
                    "fit(data) and use the result, or attach an online identifier such as RecursivePEM()."
                )
            return object.__getattribute__(self, name)

    def draw(self, path: str | PathLike[str]) -> None:
        """Write the model's diagram with its taps, the auxiliary model and the identifier."""
        from ..graph.diagram import draw

        draw(self.model, path, self.view())

    def _repr_svg_(self) -> str:
        from ..graph.diagram import svg

        return svg(self.model, self.view())

    def view(self) -> "EstimatorView":
        """What the functions of `blockid.graph.diagram` show of this estimator."""
        from ..graph.diagram import EstimatorView

        return EstimatorView(list(self.taps.columns), self.auxiliary, type(self.identifier).__name__)

    def __repr__(self) -> str:
        return f"{self.identifier!r}.attach(model, taps={list(self.taps.columns)})"

"""Rounds of independent explorations, each building on the best model so far."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from ..identify.parallel import Failure, run_all
from ..identify.pem import PEM
from ..identify.progress import Progress
from ..identify.ranking import Candidate
from .carry import Sketch
from .plans import Plan, conversions, finer_curves
from .stepwise import Bench, explore

_MOST_ROUNDS = 4
_DECISIVE = 20.0
"""A fall in BIC that makes another round worth its time."""
_FINALISTS = 3


class Rounds:
    def __init__(self, bench: Bench, kinds: Sequence[str], method: PEM, workers: int, progress: Progress) -> None:
        self.bench, self.kinds, self.method, self.workers, self.progress = bench, kinds, method, workers, progress
        self.sketches: list[Sketch] = []
        """The best first."""
        self._failed: dict[str, Candidate] = {}

    def explore(self, plans: Sequence[Plan]) -> None:
        """Carry out these plans, and those that follow from them, while that pays."""
        before = None
        for number in range(_MOST_ROUNDS):
            self.sketches = _best_of_each([*self.sketches, *self._round(plans, number)], lambda x: x.structure)
            if not self.sketches or (before and self.sketches[0].bic > before.bic - _DECISIVE):
                return
            leader = self.sketches[0]
            plans = [*conversions(self.bench, leader, self._rivals(leader, before)), *finer_curves(self.bench, leader)]
            before = leader

    def _rivals(self, leader: Sketch, before: Sketch | None) -> Sequence[str]:
        """The kinds to try again. The others have had their chance against a leader of this kind."""
        if before is None or before.structure.kind != leader.structure.kind:
            return self.kinds
        return [] if leader.structure.knots else [leader.structure.kind]

    def _round(self, plans: Sequence[Plan], number: int) -> list[Sketch]:
        effort, seed = self.method.effort, self.method.seed + number
        tasks = [partial(explore, self.bench, x.structure, x.starts, x.effort * effort, seed) for x in plans]
        found: list[Sketch] = []
        for plan, result in zip(plans, run_all(tasks, self.workers, self.progress), strict=True):
            if isinstance(result, Failure):
                row = Candidate(str(plan.structure), failure=result.reason, details=plan.structure.details())
                self._failed.setdefault(plan.structure.kind, row)
            else:
                found += result
        return found

    def finalists(self) -> list[Sketch]:
        """The best few, and the best of each kind."""
        return [*self.sketches[:_FINALISTS], *_best_of_each_kind(self.sketches)]

    def simulators(self) -> list[Sketch]:
        """The best of each kind again, with white noise in place of its noise model.

        Where the structure is not quite the plant's, a noise model hides slow errors that a free run shows.
        """
        return [replace(x, structure=replace(x.structure, ar=0, ma=0)) for x in _best_of_each_kind(self.sketches)]

    def failures(self) -> list[Candidate]:
        """A row for each kind of which no model could be fitted."""
        fitted = {x.structure.kind for x in self.sketches}
        return [row for kind, row in self._failed.items() if kind not in fitted]


def _best_of_each(sketches: Sequence[Sketch], group: Callable[[Sketch], Hashable]) -> list[Sketch]:
    """The one with the lowest BIC in each group, the best first."""
    best: dict[Hashable, Sketch] = {}
    for sketch in sorted(sketches, key=lambda x: x.bic):
        best.setdefault(group(sketch), sketch)
    return list(best.values())


def _best_of_each_kind(sketches: Sequence[Sketch]) -> list[Sketch]:
    return _best_of_each(sketches, lambda x: x.structure.kind)

"""The joint normal distribution of everything that is uncertain within one time step, on traced values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...blocks.parameters import Value

Form = Mapping[int, Value]
"""A sparse vector, with an entry for some of the errors."""


@dataclass(frozen=True)
class Normal:
    """offset + form . errors"""

    offset: Value
    form: Form = field(default_factory=dict)


def weighted_sum(terms: Iterable[tuple[Value, Form]]) -> Form:
    total: dict[int, Value] = {}
    for weight, form in terms:
        for error, entry in form.items():
            total[error] = total.get(error, 0.0) + weight * entry
    return total


def _dot(first: Form, second: Form) -> Value:
    return sum((entry * second[error] for error, entry in first.items() if error in second), 0.0)


class Belief:
    """The errors are those of the states, then independent ones: noise draws, and what a linearisation leaves over.

    Their covariance is the prior one, less a term of rank one for each reading so far.
    """

    def __init__(self, covariance: Sequence[Sequence[Value]]) -> None:
        self._prior: list[Form] = [dict(enumerate(row)) for row in covariance]
        self._mean: Form = {}
        self._explained: list[tuple[Value, Form]] = []

    def new_error(self, variance: Value) -> Form:
        error = len(self._prior)
        self._prior.append({error: variance})
        return {error: 1.0}

    def normal(self, mean: Value, form: Form) -> Normal:
        """The variable of this form that now has this mean."""
        return Normal(mean - _dot(form, self._mean), form)

    def mean(self, x: Normal) -> Value:
        return x.offset + _dot(x.form, self._mean)

    def _prior_cross(self, x: Normal) -> Form:
        return weighted_sum((entry, self._prior[error]) for error, entry in x.form.items())

    def _cross(self, x: Normal) -> Form:
        """Cov(errors, x)"""
        explained = ((-(weight * _dot(x.form, cross)), cross) for weight, cross in self._explained)
        return weighted_sum([(1.0, self._prior_cross(x)), *explained])

    def prior_variance(self, x: Normal) -> Value:
        """Var(x) before this step's readings."""
        return _dot(x.form, self._prior_cross(x))

    def covariances(self, x: Normal, others: Iterable[Normal]) -> list[Value]:
        cross = self._cross(x)
        return [_dot(other.form, cross) for other in others]

    def variance(self, x: Normal) -> Value:
        return self.covariances(x, [x])[0]

    def axes(self, variables: Sequence[Normal]) -> list[tuple[Form, list[Value]]]:
        """Independent standard variables that span these, each with how far it moves them: a Cholesky factor."""
        axes: list[tuple[Form, list[Value]]] = []
        for index, x in enumerate(variables):
            variance, *shared = self.covariances(x, variables[index:])
            own, mean = variance - sum(reach[index] ** 2 for _, reach in axes), self.mean(x)
            # A spread of 0 would leave the axis undefined, and this much changes no result.
            spread = np.sqrt(np.maximum(own, 1e-10 * np.abs(variance)) + 1e-18 * mean * mean + 1e-60)
            later = [
                (entry - sum(reach[index] * reach[other] for _, reach in axes)) / spread
                for other, entry in enumerate(shared, index + 1)
            ]
            form = weighted_sum([(1 / spread, x.form), *((-reach[index] / spread, axis) for axis, reach in axes)])
            axes.append((form, [*[0.0] * index, spread, *later]))
        return axes

    def condition(self, x: Normal, precision: Value, shift: Value, shrinkage: Value) -> None:
        """Take in a reading that moves x by `shift` standard deviations and removes a share of its variance.

        `precision` is 1 / std(x). Everything else follows by regression on x.
        """
        cross = self._cross(x)
        self._mean = weighted_sum([(1.0, self._mean), (shift * precision, cross)])
        self._explained.append((shrinkage * precision * precision, cross))

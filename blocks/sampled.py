"""Linear blocks that belong to one sample time, such as imported or linearized ones."""

from typing import Annotated, Any

from pydantic import Field

from .linear import TransferFunction
from .state_space import StateSpace

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SampledTransferFunction(TransferFunction):
    """A `TransferFunction` whose coefficients hold only at `sample_time`."""

    sample_time: Seconds | None = None


class SampledStateSpace(StateSpace):
    """A `StateSpace` whose matrices hold only at `sample_time`."""

    sample_time: Seconds | None = None


def sampled(b: Any, a: Any, dt: float | None) -> TransferFunction:
    """A transfer function that remembers its sample time, if it has one."""
    return TransferFunction(b, a) if dt is None else SampledTransferFunction(b, a, dt)

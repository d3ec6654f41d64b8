"""A transfer function that belongs to one sample time."""

from typing import Any

from pydantic import Field

from .linear import TransferFunction


class SampledTransferFunction(TransferFunction):
    """A `TransferFunction` whose coefficients hold only at `sample_time`, such as an imported one."""

    sample_time: float = Field(default=1.0, gt=0, allow_inf_nan=False)


def sampled(b: Any, a: Any, dt: float | None) -> TransferFunction:
    """A transfer function that remembers its sample time, if it has one."""
    return TransferFunction(b, a) if dt is None else SampledTransferFunction(b, a, dt)

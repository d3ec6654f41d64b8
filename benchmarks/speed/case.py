"""One row of the speed table."""

from collections.abc import Callable
from dataclasses import dataclass, field

PEERS = {
    "python-control": "control",
    "bdsim": "bdsim",
    "PathSim": "pathsim",
    "Jaxonomy": "jaxonomy",
    "lax.scan": "jaxonomy",
    "jax-sysid": "jax-sysid",
    "SIPPY": "sippy-unipi",
    "pysib": "pysib",
    "SysIdentPy": "sysidentpy",
    "padasip": "padasip",
}
"""The package in whose environment a contender runs. Any other contender runs in blockid's own."""
ALONGSIDE = {"jaxonomy": ["control"], "padasip": ["scipy"]}


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    data: Callable[[], dict]
    """Makes the arrays and numbers that every contender is given."""
    contenders: dict[str, Callable]
    """Each takes the data by keyword, and returns the work to time, which returns its answer as an array.

    The first is blockid, with which the others are compared.
    """
    targets: dict[str, float] = field(default_factory=dict)
    """How many times as fast as a contender the first should be."""
    tolerance: float | None = 1e-9
    """How far answers may differ, relative to the largest entry. A shorter answer is compared as far as it goes."""
    per: str = ""
    """If given, times are divided by a count of these: the work's `count` if it has one, or the answer's length."""
    cores: int = 1
    """On one core the clock is CPU time, and on more it is the wall clock."""
    memory: bool = False
    """Whether to show how far the work raises the peak memory of the process."""

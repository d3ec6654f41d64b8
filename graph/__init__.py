"""The signal graph and its checks, records, the compiler, simulation, diagrams and files."""

from .exchange import from_control, from_scipy, to_control, to_scipy
from .files import load
from .linearization import linearize
from .reading import read
from .record import Record
from .signal_graph import SignalGraph
from .stepper import Stepper

__all__ = [
    "Record",
    "SignalGraph",
    "Stepper",
    "from_control",
    "from_scipy",
    "linearize",
    "load",
    "read",
    "to_control",
    "to_scipy",
]

"""The signal graph and its checks, records, the compiler, simulation, diagrams and files."""

from .files import load
from .record import Record
from .signal_graph import SignalGraph
from .simulation import Stepper

__all__ = ["Record", "SignalGraph", "Stepper", "load"]

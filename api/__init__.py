"""Block-diagram simulation and system identification."""

from .blocks import *
from .graph import *

"""Block-diagram simulation and system identification."""

from . import plants as plants
from .blocks import *
from .graph import *
from .identify import *
from .structures import *

"""The block contract, parameters, and one module for each family of blocks."""

from .basic import Constant, Delay, Gain, Input, Sum
from .block import Block
from .control import PID, Integrator
from .curves import Polynomial, Spline
from .errors import BlockidError
from .friction import SmoothFriction, Stribeck
from .limits import Abs, DeadZone, Saturation
from .linear import ARMANoise, TransferFunction
from .parameters import Free, Param
from .quantizers import Quantizer, UniformQuantizer
from .sampled import SampledTransferFunction
from .subsystem import Subsystem

__all__ = [
    "PID",
    "ARMANoise",
    "Abs",
    "Block",
    "BlockidError",
    "Constant",
    "DeadZone",
    "Delay",
    "Free",
    "Gain",
    "Input",
    "Integrator",
    "Param",
    "Polynomial",
    "Quantizer",
    "SampledTransferFunction",
    "Saturation",
    "SmoothFriction",
    "Spline",
    "Stribeck",
    "Subsystem",
    "Sum",
    "TransferFunction",
    "UniformQuantizer",
]

"""The block contract, parameters, and one module for each family of blocks."""

from .basic import Constant, Delay, Gain, Input, Product, Sum
from .block import Block
from .continuous import ContinuousTransferFunction, ProcessModel
from .control import PID, Integrator
from .curves import PiecewiseLinear, Polynomial, Spline
from .errors import BlockidError
from .friction import SmoothFriction, Stribeck
from .hysteresis import Backlash, RateLimiter, Relay
from .limits import Abs, DeadZone, Saturation
from .linear import ARMANoise, TransferFunction
from .mass import StickingMass
from .parameters import Free, Param
from .quantizers import Quantizer, UniformQuantizer
from .sampled import SampledStateSpace, SampledTransferFunction
from .state_space import StateSpace
from .subsystem import Subsystem
from .user import ODE, DifferenceEquation, Function

__all__ = [
    "ODE",
    "PID",
    "ARMANoise",
    "Abs",
    "Backlash",
    "Block",
    "BlockidError",
    "Constant",
    "ContinuousTransferFunction",
    "DeadZone",
    "Delay",
    "DifferenceEquation",
    "Free",
    "Function",
    "Gain",
    "Input",
    "Integrator",
    "Param",
    "PiecewiseLinear",
    "Polynomial",
    "ProcessModel",
    "Product",
    "Quantizer",
    "RateLimiter",
    "Relay",
    "SampledStateSpace",
    "SampledTransferFunction",
    "Saturation",
    "SmoothFriction",
    "Spline",
    "StateSpace",
    "StickingMass",
    "Stribeck",
    "Subsystem",
    "Sum",
    "TransferFunction",
    "UniformQuantizer",
]

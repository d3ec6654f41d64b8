"""Linear blocks to and from scipy.signal and python-control.

Those libraries list a discrete system in descending powers of z, and blocks in ascending powers of z^-1.
The two agree only when numerator and denominator are equally long, so the shorter one is padded.
"""

from typing import Any

import numpy as np

from ..blocks.block import Block
from ..blocks.continuous import ContinuousSystem, ContinuousTransferFunction
from ..blocks.errors import BlockidError, listing
from ..blocks.linear import TransferFunction
from ..blocks.sampled import SampledStateSpace, sampled
from ..blocks.state_space import StateSpace
from ..blocks.traits import unknown_entries
from .clock import steps_differ
from .compiler import Array
from .linearization import linearize
from .polynomials import transfer_polynomials
from .record import as_step
from .signal_graph import SignalGraph

Parts = tuple[Array, ...]
"""A system as (numerator, denominator) in descending powers, or as (A, B, C, D)."""


def from_scipy(system: Any, dt: float | None = None) -> Block:
    """The block with the same response as a `scipy.signal.dlti` or `lti`, in any of its three forms.

    A discrete system keeps its sample time, which `dt` supplies or must match. A continuous one stays
    continuous, unless `dt` asks for it to be sampled behind a zero-order hold.
    """
    from scipy import signal

    if not isinstance(system, signal.lti | signal.dlti):
        raise BlockidError(
            f"from_scipy takes a scipy.signal.dlti or lti, not a {type(system).__name__}. "
            "For the b and a of lfilter or butter, write bi.TransferFunction(b, a)."
        )
    if isinstance(system, signal.ZerosPolesGain):
        parts = signal.zpk2tf(system.zeros, system.poles, system.gain)
    elif isinstance(system, signal.StateSpace):
        parts = system.A, system.B, system.C, system.D
    else:
        parts = (system.num, system.den) if system.outputs == 1 else signal.tf2ss(system.num, system.den)
    return _imported(parts, system.dt or 0, dt)


def from_control(system: Any, dt: float | None = None) -> Block:
    """The block with the same response as a python-control system. `dt` is as for `from_scipy`."""
    control = _control()
    if isinstance(system, control.StateSpace):
        parts: Parts = system.A, system.B, system.C, system.D
    elif isinstance(system, control.TransferFunction) and system.issiso():
        parts = system.num[0][0], system.den[0][0]
    else:
        raise BlockidError(
            "from_control takes a StateSpace, or a TransferFunction of one input and one output, which this "
            f"{type(system).__name__} is not. Convert it with control.ss, or take one entry, system[0, 0]."
        )
    if system.dt is None and len(system.poles()):
        raise BlockidError("The system has dt=None, so it may be in s or in z. Build it with dt=0 or a sample time.")
    return _imported(parts, True if system.dt is None else system.dt, dt)


def to_scipy(block: Block, dt: float | None = None) -> Any:
    """A `scipy.signal.dlti` with the same response as a linear block, or an `lti` for a continuous one.

    `dt` supplies a discrete block's sample time, or samples a continuous one, dead time included.
    """
    from scipy import signal

    parts, own = _exported(block, dt)
    timing = {"dt": own} if own else {}
    if len(parts) == 4:
        return signal.StateSpace(*parts, **timing)
    system = signal.TransferFunction([1.0], [1.0], **timing)
    # The constructor would drop leading coefficients below 1e-14, however small the rest are.
    system.num, system.den = (part / parts[1][0] for part in parts)
    return system


def to_control(block: Block, dt: float | None = None) -> Any:
    """The python-control system with the same response as a linear block. `dt` is as for `to_scipy`."""
    parts, own = _exported(block, dt)
    return (_control().ss if len(parts) == 4 else _control().tf)(*parts, dt=own)


def _control() -> Any:
    try:
        import control
    except ImportError:
        raise BlockidError("This needs python-control. Install it with `pip install control`.") from None
    return control


def _agreed(own: Any, given: float | None) -> float | None:
    """The one sample time. Both libraries write True for one that is not stated."""
    own = None if own is None or own is True else as_step(own)
    given = None if given is None else as_step(given)
    if steps_differ(own, given):
        raise BlockidError(
            f"The system's sample time is {own:g}, not {given:g}, and its coefficients hold only there. "
            "Leave dt out, or resample the system first."
        )
    return own or given


def _imported(given: Any, own: Any, dt: float | None) -> Block:
    """`own` is the system's sample time: 0 if it is continuous."""
    if not all(np.isreal(part).all() and np.isfinite(part).all() for part in given):
        raise BlockidError("The system has complex or infinite coefficients. Give its complex roots in pairs.")
    parts = tuple(np.asarray(np.real(part), dtype=float) for part in given)
    single = len(parts) == 2 or parts[3].size == 1
    if len(parts) == 4 and single and not (own and parts[0].size):
        parts = _descending(*transfer_polynomials(np.block([[*parts[:2]], [*parts[2:]]])))
    if not own and single:
        block = ContinuousTransferFunction(_without_leading_zeros(parts[0]), _without_leading_zeros(parts[1]))
        return block if dt is None else _behind_hold(block, dt)
    if not own and dt is None:
        raise BlockidError("A continuous system with several inputs or outputs must be sampled. Give dt=.")
    dt = _agreed(own or None, dt)
    if len(parts) == 2:
        return sampled(*_ascending(*parts), dt)
    if not own:
        from scipy.signal import cont2discrete

        parts = cont2discrete(parts, dt)[:4]
    matrices: dict[str, Any] = dict(zip("ABCD", parts, strict=True))
    return StateSpace(**matrices) if dt is None else SampledStateSpace(**matrices, sample_time=dt)


def _exported(block: Block, dt: float | None) -> tuple[Parts, float | bool]:
    """The block's parts and its sample time: 0 if it is continuous, and True if none is stated."""
    if not isinstance(block, TransferFunction | StateSpace | ContinuousSystem):
        raise BlockidError(
            "Only a transfer function, process model or state space can be exported, not a "
            f"{type(block).__name__}. Get one with bi.linearize(graph, input, output)."
        )
    if unknown := unknown_entries(block):
        raise BlockidError(f"Cannot export a block with {listing(unknown)} unknown. Take it from fit.graph.")
    if isinstance(block, ContinuousSystem):
        if dt is not None:
            return _exported(_behind_hold(block, dt), None)
        if block.dead_time:
            raise BlockidError("The other library has no continuous dead time. Give dt= to export it sampled.")
        # A sample time of 0 leaves even the shortest time constant as it is.
        return tuple(np.array(part or [0], dtype=float) for part in block.bound({}, 0.0).polynomials()), 0
    own = _agreed(getattr(block, "sample_time", None), dt) or True
    if isinstance(block, TransferFunction):
        return _descending(np.array(block.b), np.array(block.a)), own
    feedthrough = block.D or np.zeros((len(block.C), block.input_count()))
    return tuple(np.array(matrix) for matrix in (block.A, block.B, block.C, feedthrough)), own


def _behind_hold(block: Block, dt: float) -> TransferFunction:
    return linearize(SignalGraph.series({"y": block()}, dt=dt), "u", "y")


def _descending(b: Array, a: Array) -> Parts:
    b, a = (np.pad(part, (0, max(len(b), len(a)) - len(part))) for part in (b, a))
    return _without_leading_zeros(b), a


def _ascending(numerator: Array, denominator: Array) -> tuple[Array, Array]:
    numerator, denominator = _without_leading_zeros(numerator), _without_leading_zeros(denominator)
    delay = len(denominator) - len(numerator)
    if delay < 0:
        raise BlockidError(
            "The system has more zeros than poles, so its output would come before its input. "
            "If the lists were in powers of z^-1, write bi.TransferFunction(b, a)."
        )
    b, a = (_without_leading_zeros(part[::-1])[::-1] for part in (np.pad(numerator, (delay, 0)), denominator))
    return b, a


def _without_leading_zeros(coefficients: Array) -> Array:
    return np.trim_zeros(coefficients, "f") if coefficients.any() else np.zeros(1)

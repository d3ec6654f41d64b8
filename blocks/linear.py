"""Discrete transfer functions, and noise coloured by one."""

from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from .basic import history_unknowns, pushed
from .block import Block, Changes, State
from .maths import is_zero
from .parameters import Coefficients, Free, Monic, Positive, Value, unknowns, whole_number


class _Filter(Block):
    """a(z^-1) y = b(z^-1) u. The state is the past outputs, then the past inputs, each newest first.

    This form, unlike lfilter's, keeps the meaning of its state while an online estimator moves a and b.
    """

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        """The numerator and the denominator."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _check_causal(self) -> Self:
        if self.polynomials()[1][0] == 0:
            raise ValueError("the denominator cannot start with 0. For a delay, put zeros before the numerator.")
        return self

    def state_size(self, dt: float) -> int:
        b, a = self.polynomials()
        return len(a) + len(b) - 2

    def split(self, state: State) -> tuple[State, State]:
        """The past outputs and the past inputs."""
        poles = len(self.polynomials()[1]) - 1
        return state[:poles], state[poles:]

    def filtered(self, state: State, u: Value) -> Value:
        b, a = self.polynomials()
        past_y, past_u = self.split(state)
        total = 0.0
        # The newest values are ready last, so adding them last shortens the chain from sample to sample.
        for age in range(max(len(a), len(b)) - 1, 0, -1):
            if age < len(a):
                total = total - a[age] / a[0] * past_y[age - 1]
            if age < len(b) and not is_zero(b[age]):
                total = total + b[age] / a[0] * past_u[age - 1]
        return total + b[0] / a[0] * u

    def advanced(self, state: State, u: Value) -> State:
        past_y, past_u = self.split(state)
        return [*pushed(self.filtered(state, u), past_y), *pushed(u, past_u)]

    def initial_unknowns(self, dt: float) -> Sequence[Sequence[int]]:
        b, a = self.polynomials()
        past_y, past_u = range(len(a) - 1), range(len(a) - 1, self.state_size(dt))
        return [*history_unknowns(past_y, len(past_y)), *history_unknowns(past_u, len(b) - len(a))]


class TransferFunction(_Filter):
    """a(z^-1) y = b(z^-1) u, in ascending powers of z^-1, exactly as `scipy.signal.lfilter`."""

    b: Coefficients
    a: Monic = (1.0,)

    @classmethod
    def unknown(cls, nb: int = 2, na: int = 2, delay: int = 1) -> Self:
        """`nb` free numerator coefficients after `delay` zeros, and `na` free poles."""
        zeros = (0.0,) * whole_number(delay, "delay")
        return cls((*zeros, *unknowns(nb, "nb", least=1)), (1.0, *unknowns(na, "na")))

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        return self.b, self.a

    def output(self, state: State, u: Value) -> Value:
        return self.filtered(state, u)

    def update(self, state: State, u: Value) -> State:
        return self.advanced(state, u)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"b": tuple(entry * (output_gain / input_gain) for entry in self.b)}

    def rescaled_state(self, state: State, input_gain: float, output_gain: float) -> State:
        past_y, past_u = self.split(state)
        return [*(y * output_gain for y in past_y), *(u * input_gain for u in past_u)]


class ARMANoise(_Filter):
    """ar(z^-1) v = ma(z^-1) e, where e is white and Gaussian with standard deviation `std`."""

    ar: Monic = (1.0,)
    ma: Monic = (1.0,)
    std: Positive = Free()

    source = "noise"

    @classmethod
    def unknown(cls, ar: int = 0, ma: int = 0) -> Self:
        """Free polynomials of these orders, and a free size."""
        return cls((1.0, *unknowns(ar, "ar")), (1.0, *unknowns(ma, "ma")))

    def polynomials(self) -> tuple[Sequence[Value], Sequence[Value]]:
        return self.ma, self.ar

    def output(self, state: State, draw: Value) -> Value:
        return self.filtered(state, self.std * draw)

    def update(self, state: State, draw: Value) -> State:
        return self.advanced(state, self.std * draw)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {"std": self.std * abs(output_gain)}

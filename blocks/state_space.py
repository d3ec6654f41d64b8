"""Discrete linear systems with several inputs and outputs."""

from typing import Annotated, Self

from pydantic import model_validator

from .block import Block, Changes, State
from .maths import dot
from .parameters import Free, Names, Role, Rows, Value, whole_number

Matrix = Annotated[Rows, Role(coefficients=True)]
_LARGEST_SIZE = 200


class StateSpace(Block):
    """x[k+1] = A x + B u, y = C x + D u. Exact zeros are structure, so each output has its own feedthrough.

    Several outputs are the ports "y0", "y1", ..., unless `outputs` names them.
    """

    A: Matrix
    B: Matrix
    C: Matrix
    D: Annotated[Rows | None, Role(coefficients=True)] = None
    outputs: Names = ()

    @classmethod
    def unknown(cls, order: int = 2, inputs: int = 1, outputs: int = 1, feedthrough: bool = False) -> Self:
        """The observability canonical form, which has no entry to spare."""
        for count, what in ((order, "order"), (inputs, "inputs"), (outputs, "outputs")):
            whole_number(count, what, 1, _LARGEST_SIZE)
        rows = [[float(i == j) if i < order else Free() for j in range(order)] for i in range(order + outputs)]
        free = [Free()] * inputs
        return cls(rows[outputs:], [free] * order, rows[:outputs], [free] * outputs if feedthrough else None)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        states, inputs, outputs = len(self.A), len(self.B[0]), len(self.C)
        whole_number(max(states, inputs, outputs), "the longest side of a matrix", 1, _LARGEST_SIZE)
        shapes = {"A": (states, states), "B": (states, inputs), "C": (outputs, states), "D": (outputs, inputs)}
        for name, (rows, columns) in shapes.items():
            matrix = getattr(self, name)
            if matrix is not None and [len(row) for row in matrix] != [columns] * rows:
                raise ValueError(f"{name} must be {rows} by {columns}, as a list of rows.")
        if len(self.outputs) not in (0, outputs):
            raise ValueError(f"give one name in outputs for each of the {outputs} rows of C.")
        return self

    def input_count(self) -> int:
        return len(self.B[0])

    def ports(self) -> tuple[str, ...]:
        return self.outputs or (tuple(f"y{row}" for row in range(len(self.C))) if len(self.C) > 1 else ())

    def state_size(self, dt: float) -> int:
        return len(self.A)

    def output(self, state: State, *inputs: Value) -> Value:
        outputs = _affine(self.C, state, self.D or [[0.0] * len(inputs)] * len(self.C), inputs)
        return outputs if self.ports() else outputs[0]

    def update(self, state: State, *inputs: Value) -> State:
        return _affine(self.A, state, self.B, inputs)

    def rescaled(self, input_gain: float, output_gain: float) -> Changes:
        return {
            name: tuple(tuple(entry * (output_gain / input_gain) for entry in row) for row in matrix)
            for name, matrix in (("B", self.B), ("D", self.D))
            if matrix is not None
        }


def _affine(left: Value, state: State, right: Value, inputs: State) -> list[Value]:
    return [dot(on_input, inputs) + dot(on_state, state) for on_state, on_input in zip(left, right, strict=True)]

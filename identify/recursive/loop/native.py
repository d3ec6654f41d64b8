# mypy: ignore-errors
"""What the loop needs beyond numba's own: raw addresses, calls to kernels, and vectors of eight numbers."""

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from ....graph.compiler import LANES

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANES)


class _Wide(types.Type):
    pass


_WIDE = _Wide("wide")


@register_model(_Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, _VECTOR)


def _pointer_to(kind):
    @intrinsic
    def cast(typing, address):
        def build(context, builder, signature, arguments):
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.int64), build

    return cast


floats, integers = _pointer_to(types.float64), _pointer_to(types.int64)


@intrinsic
def invoke(typing, function, argument):
    """Call the C function void(int64) at an address."""

    def build(context, builder, signature, arguments):
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(types.int64, types.int64), build


def _place(builder, pointer, index):
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


@intrinsic
def load(typing, pointer, index):
    def build(context, builder, signature, arguments):
        return builder.load(_place(builder, *arguments), align=8)

    return _WIDE(pointer, types.int64), build


@intrinsic
def gather(typing, pointer, first, stride):
    def build(context, builder, signature, arguments):
        (start, index, step), vector = arguments, _VECTOR(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, builder.load(builder.gep(start, [index])), _INDEX(lane))
            index = builder.add(index, step)
        return vector

    return _WIDE(pointer, types.int64, types.int64), build


@intrinsic
def store(typing, pointer, index, value):
    def build(context, builder, signature, arguments):
        builder.store(arguments[2], _place(builder, *arguments[:2]), align=8)

    return types.void(pointer, types.int64, _WIDE), build


@intrinsic
def splat(typing, value):
    def build(context, builder, signature, arguments):
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _WIDE(types.float64), build


@intrinsic
def times(typing, left, right):
    return _WIDE(_WIDE, _WIDE), lambda context, builder, signature, arguments: builder.fmul(*arguments)


@intrinsic
def times_plus(typing, left, right, added):
    def build(context, builder, signature, arguments):
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64"), arguments)

    return _WIDE(_WIDE, _WIDE, _WIDE), build


@intrinsic
def total(typing, value):
    def build(context, builder, signature, arguments):
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE, _VECTOR])
        reduce = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
        return builder.call(reduce, [_DOUBLE(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(_WIDE), build

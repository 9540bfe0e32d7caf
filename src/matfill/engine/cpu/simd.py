"""A short vector of floats as a Numba value.

LLVM vectorises single loops well, but not the sums of a whole row or tile. This type lets a kernel
say so. It is plain LLVM vector arithmetic, so it compiles for any processor. Offsets count elements of
a C-contiguous array and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8


def padded(width: int, lanes: int | None = None) -> int:
    """The least whole number of vectors' worth of elements that holds `width`, and at least one."""
    lanes = lanes or LANES
    return -(-max(width, 1) // lanes) * lanes


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"vector({dtype} x {LANES})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(_Vector(kind.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def element(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.load(builder.gep(context.make_array(kind)(context, builder, array).data, [offset]))


@intrinsic
def _load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, *args), align=1)

    return _Vector(array.dtype)(array, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, _Vector(array.dtype)), emit


def repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


@intrinsic
def _fill(_: Any, like: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return repeat(builder, args[1])

    return _Vector(like.dtype)(like, like.dtype), emit


@intrinsic
def _broadcast(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return repeat(builder, element(context, builder, array, *args))

    return _Vector(array.dtype)(array, types.intp), emit


def _call(builder: Any, name: str, vector: Any, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{vector.dtype.bitwidth}")
    return builder.call(function, args, fastmath=("reassoc",))


@intrinsic
def _sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "sqrt", vector, args[0].type, list(args))

    return vector(vector), emit


@intrinsic
def _total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = args[0].type.element
        return _call(builder, "vector.reduce.fadd", vector, scalar, [scalar(-0.0), args[0]])

    return vector.dtype(vector), emit


@intrinsic
def _maximum(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return first(first, first), emit


def fetch(builder: Any, pointer: Any) -> None:
    hints = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to be read, kept near, and data
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(hint.type for hint in hints)])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *hints])


@intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        fetch(builder, address(context, builder, array, *args))

    return types.void(array, types.intp), emit


def _define(operators: tuple[Any, Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return first(first, first), emit

    def choose(first: Any, second: Any) -> Any:
        def implementation(first: Any, second: Any) -> Any:
            return apply(first, second)

        return implementation if isinstance(first, _Vector) and first == second else None

    for each in operators:
        overload(each)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")

load: Any = _load  # (array, offset): the next LANES elements
store: Any = _store  # (array, offset, vector)
broadcast: Any = _broadcast  # (array, offset): one element in every lane
fill: Any = _fill  # (array, number): the number in every lane, in the array's precision
prefetch: Any = _prefetch  # (array, offset): start fetching that cache line
sqrt: Any = _sqrt
total: Any = _total  # the sum of the lanes
maximum: Any = _maximum  # the second argument where the first is NaN

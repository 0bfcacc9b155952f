"""Wide vectors for Numba, so that a kernel can keep its running sums in registers.

Numba's own vectoriser writes sums back to memory at every step. These are portable LLVM vectors:
the compiler splits them over whatever registers the CPU has. Offsets count elements of a
contiguous array, and are not checked.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

_FEATURES = numba.config.CPU_FEATURES or get_host_cpu_features()
_LANES = 16 if "+avx512bw" in _FEATURES else 8
FLOATS = 8 * _LANES  # eight registers of sums hide the latency of a multiply-add
INTS = 2 * _LANES  # two registers for each of four rows

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. NaN and the order of sums keep their meaning."""
    options = {"nogil": True, "cache": True, "fastmath": {"contract"}, "error_model": "numpy"}
    return cast(Function, numba.njit(**options)(function))


class Vector(types.Type):
    def __init__(self, element: types.Type, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_FLOATS, _INTS = Vector(types.float32, FLOATS), Vector(types.int32, INTS)
_I32 = ir.IntType(32)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), to.as_pointer())


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _splat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _pick(builder, single, [0] * count)


@intrinsic
def zeros(_typing: Any) -> Any:
    """FLOATS zeros."""
    return _FLOATS(), lambda context, *_: context.get_value_type(_FLOATS)(None)


@intrinsic
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """FLOATS values of a float32 array, or INTS of an int32 array."""
    vector = _FLOATS if array.dtype == types.float32 else _INTS

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, *args, context.get_value_type(vector))
        return builder.load(pointer, align=4)

    return vector(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], pointer, align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def add_scaled(_typing: Any, sums: Any, scale: Any, vector: Any) -> Any:
    """sums + scale * vector."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        signature = ir.FunctionType(args[0].type, [args[0].type] * 3)
        fma = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.fmuladd.v{FLOATS}f32"
        )
        return builder.call(fma, [_splat(builder, args[1], FLOATS), args[2], args[0]])

    return _FLOATS(_FLOATS, types.float32, _FLOATS), emit


@intrinsic
def add_pair_products(_typing: Any, sums: Any, one: Any, i: Any, many: Any, j: Any) -> Any:
    """sums + the dot products of the int16 pair at `one[i]` with the INTS pairs from `many[j]`.

    x86 has a single instruction for this pattern, at twice the rate of float32 multiply-adds.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        short, wide = ir.VectorType(ir.IntType(16), 2 * INTS), ir.VectorType(_I32, 2 * INTS)
        pair = builder.load(_pointer(context, builder, one, args[1], args[2], _I32), align=2)
        left = builder.bitcast(_splat(builder, pair, INTS), short)
        right = builder.load(_pointer(context, builder, many, args[3], args[4], short), align=2)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        even, odd = (_pick(builder, products, list(range(k, 2 * INTS, 2))) for k in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return _INTS(_INTS, one, types.intp, many, types.intp), emit

"""Wide vectors for Numba, so that a kernel can keep its running sums in registers.

Numba's own vectoriser writes sums back to memory at every step. These are LLVM vectors, which the
compiler splits over whatever registers the CPU has. Offsets count elements of a contiguous array,
and are not checked.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

_CHOSEN = numba.config.CPU_FEATURES  # type: ignore[attr-defined]  # empty for a generic CPU
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
AVX2, AVX512 = "+avx2" in _FEATURES, "+avx512bw" in _FEATURES
VNNI = AVX512 and "+avx512vnni" in _FEATURES
LANES = 16 if AVX512 else 8
FLOATS = 8 * LANES  # eight registers of sums hide the latency of a multiply-add
INTS = 64 if AVX512 else 16  # for each of four rows, which together fill half the registers

_SOURCES = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))  # an editor's lock files are hidden
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

I32, F32 = ir.IntType(32), ir.FloatType()
intrinsic: Any = numba.extending.intrinsic  # callers leave out its first argument


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk. NaN and the order of sums keep their meaning."""
    # Numba files a kernel under this name, and would miss a change to what it takes from other files.
    function.__qualname__ += f"_{_DIGEST}"
    compile_ = numba.njit(nogil=True, fastmath={"contract"}, error_model="numpy")
    compiled = compile_(function)
    with suppress(RuntimeError):  # neither the package nor the home folder can be written
        compiled.enable_caching()
    return cast(Function, compiled)


class Vector(types.Type):
    def __init__(self, element: types.Type, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Vector({element}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


FloatSums, IntSums = Vector(types.float32, FLOATS), Vector(types.int32, INTS)


def pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), to.as_pointer())


def pick(builder: Any, vector: Any, lanes: Any, other: Any = None) -> Any:
    """The given lanes of `vector` followed by `other`."""
    mask = ir.VectorType(I32, len(lanes))(list(lanes))
    return builder.shuffle_vector(vector, vector if other is None else other, mask)


def splat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return pick(builder, single, [0] * count)


def join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [pick(builder, a, lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def folded(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """One value, by combining the halves again and again."""
    while half := vector.type.count // 2:
        vector = combine(*(pick(builder, vector, range(k, k + half)) for k in (0, half)))
    return builder.extract_element(vector, I32(0))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@intrinsic
def zeros(_typing: Any) -> Any:
    """FLOATS zeros."""
    return FloatSums(), lambda context, *_: context.get_value_type(FloatSums)(None)


def _loader(vector: Vector) -> Any:
    @intrinsic
    def load(_typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            kind = context.get_value_type(vector)
            return builder.load(pointer(context, builder, array, args[0], args[1], kind), align=4)

        return vector(array, types.intp), emit

    return load


load, load_half = _loader(FloatSums), _loader(Vector(types.float32, FLOATS // 2))


@intrinsic
def add(_typing: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def store(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        target = pointer(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], target, align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def add_scaled(_typing: Any, sums: Any, scale: Any, vector: Any) -> Any:
    """sums + scale * vector."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        name, scales = f"llvm.fmuladd.v{FLOATS}f32", splat(builder, args[1], FLOATS)
        return call(builder, name, args[0].type, scales, args[2], args[0])

    return FloatSums(FloatSums, types.float32, FloatSums), emit


@intrinsic
def add_product(_typing: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left * right."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return call(builder, f"llvm.fmuladd.v{FLOATS}f32", args[0].type, args[1], args[2], args[0])

    return FloatSums(FloatSums, FloatSums, FloatSums), emit


@intrinsic
def total(_typing: Any, sums: Any) -> Any:
    return types.float32(FloatSums), lambda _, builder, __, args: folded(
        builder, args[0], builder.fadd
    )


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache lines of FLOATS values. An address past the array's end is harmless."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        start = pointer(context, builder, array, args[0], args[1], ir.IntType(8))
        for line in range(0, 4 * FLOATS, 64):
            address = builder.gep(start, [I32(line)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    return types.void(array, types.intp), emit


@kernel
def aligned_zeros(size: int) -> np.ndarray:
    """float32 zeros that start on a cache line, so that no vector load straddles two."""
    memory = np.zeros(size + 16, np.float32)
    skip = (-np.int64(memory.ctypes.data) % 64) // 4
    return memory[skip : skip + size]

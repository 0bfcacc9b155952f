"""Operations across the lanes of a vector, which Numba's vectoriser cannot find by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from rsmdist.kernels.cpu.simd import (
    F32,
    FLOATS,
    I32,
    add_scaled,
    call,
    folded,
    intrinsic,
    kernel,
    load,
    pick,
    pointer,
    splat,
    total,
    zeros,
)

_SIXTEEN = ir.VectorType(F32, 16)


@intrinsic
def running_sums(_typing: Any, array: Any, offset: Any) -> Any:
    """Replace 16 values by their running sums, and return the last."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        place = pointer(context, builder, array, args[0], args[1], _SIXTEEN)
        sums = builder.load(place, align=4)
        for shift in (1, 2, 4, 8):
            sums = builder.fadd(
                sums, pick(builder, _SIXTEEN(None), range(16 - shift, 32 - shift), sums)
            )
        builder.store(sums, place, align=4)
        return builder.extract_element(sums, I32(15))

    return types.float32(array, types.intp), emit


@intrinsic
def first_above(_typing: Any, array: Any, offset: Any, bound: Any) -> Any:
    """The position of the first of 16 values that exceeds `bound`; 16 if none does."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = builder.load(pointer(context, builder, array, args[0], args[1], _SIXTEEN), align=4)
        above = builder.fcmp_ordered(">", values, splat(builder, args[2], 16))
        first = builder.cttz(builder.bitcast(above, ir.IntType(16)), ir.IntType(1)(0))
        return builder.zext(first, ir.IntType(64))

    return types.int64(array, types.intp, types.float32), emit


@intrinsic
def nonzero_bits(_typing: Any, array: Any, offset: Any) -> Any:
    """One bit for each of 64 values, set where the value is not zero."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector = ir.VectorType(F32, 64)
        values = builder.load(pointer(context, builder, array, args[0], args[1], vector), align=4)
        return builder.bitcast(builder.fcmp_unordered("!=", values, vector(None)), ir.IntType(64))

    return types.uint64(array, types.intp), emit


@intrinsic
def transpose(_typing: Any, source: Any, i: Any, down: Any, out: Any, j: Any, across: Any) -> Any:
    """Copy 16 x 16 values, transposed. Their rows lie `down` apart, and will lie `across` apart."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        def row(kind: Any, array: Any, start: Any, stride: Any, number: int) -> Any:
            offset = builder.add(start, builder.mul(stride, stride.type(number)))
            return pointer(context, builder, kind, array, offset, _SIXTEEN)

        rows = [builder.load(row(source, args[0], args[1], args[2], k), align=4) for k in range(16)]
        halves = [[half + k // 2 + k % 2 * 16 for k in range(16)] for half in (0, 8)]
        for _ in range(4):  # four perfect shuffles
            rows = [pick(builder, rows[k], half, rows[k + 8]) for k in range(8) for half in halves]
        for k, values in enumerate(rows):
            builder.store(values, row(out, args[3], args[4], args[5], k), align=4)

    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), emit


@intrinsic
def times_power_of_two(_typing: Any, value: Any, exponent: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.shl(builder.add(builder.fptosi(args[1], I32), I32(127)), I32(23))
        return builder.fmul(args[0], builder.bitcast(bits, F32))

    return types.float32(types.float32, types.float32), emit


@intrinsic
def nearest_whole(_typing: Any, value: Any) -> Any:
    return types.float32(types.float32), lambda _, builder, __, args: call(
        builder, "llvm.rint.f32", F32, args[0]
    )


@kernel
def exp_below_zero(x: np.float32) -> np.float32:
    """exp(x) for x <= 0 to float32 precision, in a form that vectorises. Below -80 it is 0."""
    bounded = x if x > np.float32(-80) else np.float32(-80)
    n = nearest_whole(bounded * np.float32(1.4426950408889634))
    r = bounded - n * np.float32(0.693359375) + n * np.float32(2.12194440e-4)  # ln 2 in two parts
    series = np.float32(1 / 5040)
    for coefficient in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * r + np.float32(coefficient)
    return times_power_of_two(series, n) if x > np.float32(-80) else np.float32(0)


@kernel
def sum_of(values: np.ndarray) -> np.float32:
    """The sum of a multiple of FLOATS values."""
    sums = zeros()
    for start in range(0, len(values), FLOATS):
        sums = add_scaled(sums, np.float32(1), load(values, start))
    return total(sums)


@intrinsic
def _largest(_typing: Any, values: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return folded(
            builder, args[0], lambda *own: builder.select(builder.fcmp_ordered(">", *own), *own)
        )

    return types.float32(values), emit


@kernel
def largest_of(values: np.ndarray) -> np.float32:
    """The largest of a multiple of FLOATS values, of which none is NaN."""
    most = values[0]
    for start in range(0, len(values), FLOATS):
        most = max(most, _largest(load(values, start)))
    return most

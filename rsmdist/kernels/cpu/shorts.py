"""A weight gradient from sparse counts and 16-bit factors, for CPUs without products of bytes.

A vector holds twice as many of them as of float32. The tiles are those of `panels`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from rsmdist.kernels.cpu.simd import F32, FLOATS, Vector, call, intrinsic, kernel, pointer, splat
from rsmdist.kernels.cpu.sparse import Csr

Array = np.ndarray

SHORTS = 2 * FLOATS
MOST_COUNTS = 255  # in one run of sums, which factors of up to 127 then cannot overflow
_SUMS, _WIDE = Vector(types.int16, SHORTS), ir.VectorType(F32, SHORTS)


@intrinsic
def _no_sums(_typing: Any) -> Any:
    return _SUMS(), lambda context, *_: context.get_value_type(_SUMS)(None)


@intrinsic
def _add_scaled(_typing: Any, sums: Any, count: Any, panel: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        row = builder.load(
            pointer(context, builder, panel, args[2], args[3], args[0].type), align=4
        )
        return builder.add(args[0], builder.mul(splat(builder, args[1], SHORTS), row))

    return _SUMS(_SUMS, types.int16, panel, types.intp), emit


@intrinsic
def _pour(_typing: Any, sums: Any, unit: Any, out: Any, offset: Any) -> Any:
    """Add `unit * sums` to floats."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        place, name = (
            pointer(context, builder, out, args[2], args[3], _WIDE),
            f"llvm.fmuladd.v{SHORTS}f32",
        )
        terms = builder.sitofp(args[0], _WIDE), splat(builder, args[1], SHORTS)
        builder.store(
            call(builder, name, _WIDE, *terms, builder.load(place, align=4)), place, align=4
        )

    return types.void(_SUMS, types.float32, out, types.intp), emit


@kernel
def accumulate_shorts(
    tiles: Csr, first: int, count: int, panel: Array, unit: np.float32, out: Array, stride: int
) -> None:
    """As `accumulate`. The tiles' counts are int16, and the panel's memory holds int16 too."""
    (starts, offsets, counts), one = tiles, np.uint64(1)
    for row in range(count):
        here = np.uint64(first + row)
        k, stop = np.uint64(starts[here]), np.uint64(starts[here + one])
        while k < stop:
            sums, used, scale = _no_sums(), 0, unit
            while k < stop and used + counts[k] <= MOST_COUNTS:
                sums = _add_scaled(sums, counts[k], panel, offsets[k])
                used, k = used + counts[k], k + one
            if k < stop and not used:  # this count is too large even by itself
                sums = _add_scaled(sums, np.int16(1), panel, offsets[k])
                scale, k = unit * np.float32(counts[k]), k + one
            _pour(sums, scale, out, row * stride)

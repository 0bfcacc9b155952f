"""Exact products of unsigned bytes with signed bytes, at two to four times the rate of float32.

The signed side is packed into panels of INTS vectors, with GROUP neighbouring dimensions together.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types

from rsmdist.kernels.cpu.simd import (
    I32,
    INTS,
    VNNI,
    IntSums,
    aligned_zeros,
    call,
    intrinsic,
    join,
    kernel,
    pick,
    pointer,
    splat,
    store,
)

Array = np.ndarray

# Without VNNI, x86 multiplies pairs of 16-bit numbers instead.
GROUP, UNSIGNED, SIGNED = (4, np.uint8, np.int8) if VNNI else (2, np.int16, np.int16)
MAX_WIDTH = 16_000  # twice the dot product of two byte vectors must fit in int32


@intrinsic
def _no_sums(_typing: Any) -> Any:
    return IntSums(), lambda context, *_: context.get_value_type(IntSums)(None)


@intrinsic
def _add_products(_typing: Any, sums: Any, one: Any, i: Any, many: Any, j: Any) -> Any:
    """sums + the dot products of the group at `one[i]` with the INTS groups from `many[j]`."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        group = builder.load(pointer(context, builder, one, args[1], args[2], I32), align=1)
        right = builder.load(
            pointer(context, builder, many, args[3], args[4], args[0].type), align=4
        )
        whole = args[0], splat(builder, group, INTS), right
        if one.dtype == types.uint8:
            parts = [
                [pick(builder, v, range(k, k + 16)) for v in whole] for k in range(0, INTS, 16)
            ]
            name = "llvm.x86.avx512.vpdpbusd.512"
            return join(builder, [call(builder, name, part[0].type, *part) for part in parts])
        short, wide = ir.VectorType(ir.IntType(16), 2 * INTS), ir.VectorType(I32, 2 * INTS)
        products = builder.mul(*(builder.sext(builder.bitcast(v, short), wide) for v in whole[1:]))
        even, odd = (pick(builder, products, range(k, 2 * INTS, 2)) for k in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return IntSums(IntSums, one, types.intp, many, types.intp), emit


@kernel
def empty_rows(count: int, width: int) -> Array:
    """Zeros for the unsigned side, padded as `dots` needs."""
    return np.zeros((-(-count // 4) * 4, -(-width // GROUP) * GROUP), UNSIGNED)


@kernel
def empty_panels(count: int, width: int) -> Array:
    """Zeros for the signed side: (panel, group, vector, dimension within the group)."""
    panels, groups = -(-count // INTS), -(-width // GROUP)
    return aligned_zeros(panels * groups * INTS).view(SIGNED).reshape(panels, groups, INTS, GROUP)


@numba.njit(inline="always")
def four_dots(rows: Array, i: int, panel: Array) -> tuple[Any, Any, Any, Any]:
    """The products of four rows from `i` with each vector of the panel, in registers."""
    width, size = rows.shape[1], panel.shape[2]
    a = b = c = d = _no_sums()
    for group in range(len(panel)):
        here, there = i * width + group * size, group * size * INTS
        a = _add_products(a, rows, here, panel, there)
        b = _add_products(b, rows, here + width, panel, there)
        c = _add_products(c, rows, here + 2 * width, panel, there)
        d = _add_products(d, rows, here + 3 * width, panel, there)
    return a, b, c, d


@numba.njit(inline="always")
def store_four(out: Array, corner: int, stride: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(out, corner, a)
    store(out, corner + stride, b)
    store(out, corner + 2 * stride, c)
    store(out, corner + 3 * stride, d)


@kernel
def dots(rows: Array, panel: Array, out: Array, corner: int, stride: int) -> None:
    """out[corner + i * stride + j] = rows[i] . vector j of the panel."""
    for i in range(0, len(rows), 4):
        a, b, c, d = four_dots(rows, i, panel)
        store_four(out, corner + i * stride, stride, a, b, c, d)


@intrinsic
def keep_nearer(_typing: Any, products: Any, norms: Any, panel: Any, best: Any, row: Any) -> Any:
    """Where norm - 2 * product is below best[row, 0], put it there, and `panel` in best[row, 1]."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        def vector_at(kind: Any, array: Any, index: Any, stride: int) -> Any:
            offset = builder.mul(index, index.type(stride))
            return pointer(context, builder, kind, array, offset, args[0].type)

        scores = builder.load(vector_at(norms, args[1], args[2], INTS), align=4)
        scores = builder.sub(scores, builder.add(args[0], args[0]))
        place = vector_at(best, args[3], args[4], 2 * INTS)
        nearer = builder.icmp_signed("<", scores, builder.load(place, align=4))
        for k, new in enumerate((scores, splat(builder, builder.trunc(args[2], I32), INTS))):
            slot = builder.gep(place, [I32(k)])
            builder.store(builder.select(nearer, new, builder.load(slot, align=4)), slot, align=4)

    return types.void(IntSums, norms, types.intp, best, types.intp), emit

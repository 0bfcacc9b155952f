"""A frozen transformer's layers in int16, of which x86 multiplies twice as many as of float32.

Each row of either side of a product is scaled to the length LENGTH. No entry can then pass int16,
and no dot product int32. A row's result does not depend on the rows that come with it.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types

from rsmdist.kernels.cpu.integer import four_dots
from rsmdist.kernels.cpu.lanes import largest_of, nearest_whole, sum_of, times_power_of_two
from rsmdist.kernels.cpu.simd import (
    F32,
    FLOATS,
    INTS,
    add_product,
    aligned_zeros,
    call,
    intrinsic,
    kernel,
    load,
    pointer,
    splat,
    total,
    zeros,
)

Array = np.ndarray
Packed = tuple[Array, Array]  # the panels of `integer`, and what one step of each vector is worth

LENGTH = np.float32(32_000)
BLOCK = 96  # rows, which stay in the second cache while every panel passes
ASKING = 16  # queries, whose scores stay near the first cache


@intrinsic
def _pour(_typing: Any, out: Any, i: Any, sums: Any, unit: Any, terms: Any, j: Any) -> Any:
    """out[i:] = sums * unit * terms[j:] + terms[j + INTS:], INTS of each."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        wide = ir.VectorType(F32, INTS)
        first = pointer(context, builder, terms, args[4], args[5], wide)
        units, offsets = (
            builder.load(builder.gep(first, [args[5].type(k)]), align=4) for k in (0, 1)
        )
        own = builder.fmul(builder.sitofp(args[2], wide), splat(builder, args[3], INTS))
        found = call(builder, f"llvm.fmuladd.v{INTS}f32", wide, own, units, offsets)
        builder.store(found, pointer(context, builder, out, args[0], args[1], wide), align=4)

    return types.void(out, types.intp, sums, types.float32, terms, types.intp), emit


@kernel
def _padded(size: int, step: int) -> int:
    return -(-size // step) * step


@kernel
def _round(rows: Array, out: Array, units: Array) -> None:
    width = rows.shape[1]
    whole = width - width % FLOATS
    for i in range(len(rows)):
        sums, row, target = zeros(), rows[i], out[i]
        for j in range(0, whole, FLOATS):
            sums = add_product(sums, load(row, j), load(row, j))
        square = total(sums)
        for j in range(whole, width):
            square += row[j] * row[j]
        units[i] = np.sqrt(square) / LENGTH
        scale = np.float32(1) / units[i] if square else np.float32(0)
        for j in range(width):
            target[j] = np.int16(np.int32(np.rint(row[j] * scale)))


@kernel
def pack(vectors: Array, offsets: Array) -> Packed:
    count, pairs = _padded(len(vectors), INTS), _padded(vectors.shape[1], 2) // 2
    rows, units = np.zeros((count, 2 * pairs), np.int16), np.zeros(count, np.float32)
    _round(vectors, rows, units)
    panels = aligned_zeros(count * pairs).view(np.int32).reshape(-1, pairs, INTS)
    terms = np.zeros((len(panels), 2, INTS), np.float32)
    for i in range(len(vectors)):
        row, panel, place = rows[i].view(np.int32), i // INTS, i % INTS
        terms[panel, 0, place], terms[panel, 1, place] = units[i], offsets[i]
        for pair in range(pairs):
            panels[panel, pair, place] = row[pair]
    return panels.view(np.int16).reshape(-1, pairs, INTS, 2), terms


@numba.njit(inline="always")
def _products(rows: Array, units: Array, count: int, packed: Packed, out: Array) -> None:
    (panels, terms), width = packed, out.shape[1]
    for p in range(len(panels)):
        panel, there = panels[p], 2 * p * INTS
        for i in range(0, count, 4):
            a, b, c, d = four_dots(rows, i, panel)
            here = i * width + p * INTS
            _pour(out, here, a, units[i], terms, there)
            _pour(out, here + width, b, units[i + 1], terms, there)
            _pour(out, here + 2 * width, c, units[i + 2], terms, there)
            _pour(out, here + 3 * width, d, units[i + 3], terms, there)


@kernel
def affine(inputs: Array, packed: Packed, out: Array) -> None:
    """`out` has room for whole panels, and for a multiple of four rows."""
    rows, units = np.zeros((BLOCK, 2 * packed[0].shape[1]), np.int16), np.zeros(BLOCK, np.float32)
    for top in range(0, len(inputs), BLOCK):
        block = inputs[top : top + BLOCK]
        _round(block, rows, units)
        _products(rows, units, len(block), packed, out[top:])


@kernel
def _power_of_two(x: np.float32) -> np.float32:
    """For x <= 0, to five digits. Below -40 it stays there, so that no square is subnormal."""
    bounded = x if x > np.float32(-40) else np.float32(-40)
    whole = nearest_whole(bounded)
    rest, series = bounded - whole, np.float32(0.0095701)
    for coefficient in (0.0559179, 0.2402474, 0.6931218, 0.9999993):
        series = series * rest + np.float32(coefficient)
    return times_power_of_two(series, whole)


@kernel
def attend(queries: Array, keys: Array, values: Array, scale: np.float32, out: Array) -> None:
    """One head."""
    (count, depth), wide = values.shape, _padded(len(keys), FLOATS)
    across = np.empty((depth, count), np.float32)
    for j in range(count):
        for row in range(depth):
            across[row, j] = values[j, row]
    none, used = np.zeros(max(count, depth), np.float32), _padded(count, 32)
    asked, given = pack(np.ascontiguousarray(keys), none), pack(across, none)
    queries, factor = np.ascontiguousarray(queries), scale * np.float32(1.442695)
    scores, shares = np.zeros((ASKING, wide), np.float32), np.zeros((ASKING, wide), np.int16)
    rows, units = np.zeros((ASKING, 2 * asked[0].shape[1]), np.int16), np.zeros(ASKING, np.float32)
    found = np.empty((ASKING, _padded(depth, INTS)), np.float32)
    for top in range(0, len(queries), ASKING):
        size = min(ASKING, len(queries) - top)
        _round(queries[top : top + size], rows, units)
        _products(rows, units, size, asked, scores)
        for i in range(size):
            row = scores[i]
            row[count:] = -np.inf
            most = largest_of(row)
            for j in range(used):
                row[j] = _power_of_two((row[j] - most) * factor)
            row[used:] = 0
            _round(scores[i : i + 1], shares[i:], units[i:])
            units[i] /= sum_of(row)
        _products(shares, units, size, given, found)
        for i in range(size):
            target, own = out[top + i], found[i]
            for j in range(depth):
                target[j] = own[j]


@kernel
def gelu(values: Array, out: Array) -> None:
    """A normal tail's logarithm is nearly a polynomial. This one is right to float32."""
    for i in range(len(values)):
        size, series = min(abs(values[i]), np.float32(6)), np.float32(0)
        for coefficient in (
            -0.0004760077,
            0.007101752,
            -0.05186668,
            -0.4599527,
            -1.150806,
            -1.000035,
        ):
            series = series * size + np.float32(coefficient)
        out[i] = max(values[i], np.float32(0)) - size * _power_of_two(series)

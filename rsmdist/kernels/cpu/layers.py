"""A frozen transformer's layers in int16, of which x86 multiplies twice as many as of float32.

Each row of either side of a product is scaled to the length LENGTH. No entry can then pass int16,
and no dot product int32. A row's result does not depend on the rows that come with it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from rsmdist.kernels.cpu.integer import four_dots
from rsmdist.kernels.cpu.lanes import exp_below_zero, largest_of, sum_of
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
BLOCK = 64  # rows, which stay in the second cache while every panel passes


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


@kernel
def affine(inputs: Array, packed: Packed, out: Array) -> None:
    """`out` has room for whole panels, and for a multiple of four rows."""
    (panels, terms), width = packed, out.shape[1]
    rows = np.zeros((BLOCK, 2 * panels.shape[1]), np.int16)
    units = np.zeros(BLOCK, np.float32)
    for top in range(0, len(inputs), BLOCK):
        block = inputs[top : top + BLOCK]
        _round(block, rows, units)
        for p in range(len(panels)):
            panel, there = panels[p], 2 * p * INTS
            for i in range(0, len(block), 4):
                a, b, c, d = four_dots(rows, i, panel)
                here = (top + i) * width + p * INTS
                _pour(out, here, a, units[i], terms, there)
                _pour(out, here + width, b, units[i + 1], terms, there)
                _pour(out, here + 2 * width, c, units[i + 2], terms, there)
                _pour(out, here + 3 * width, d, units[i + 3], terms, there)


@kernel
def attend(queries: Array, keys: Array, values: Array, scale: np.float32, out: Array) -> None:
    """One head. `values` is transposed."""
    count, wide = len(keys), _padded(len(keys), max(FLOATS, INTS))
    across = np.zeros((len(values), wide), np.float32)
    for row in range(len(values)):
        for j in range(count):
            across[row, j] = values[row, j]
    none = np.zeros(max(count, len(values)), np.float32)
    asked, given = pack(keys, none), pack(across, none)
    scores = np.zeros((BLOCK, wide), np.float32)
    found = np.empty((BLOCK, _padded(len(values), INTS)), np.float32)
    sums = np.empty(BLOCK, np.float32)
    for top in range(0, len(queries), BLOCK):
        block = queries[top : top + BLOCK]
        affine(block, asked, scores)
        for i in range(len(block)):
            row = scores[i]
            row[count:] = -np.inf
            most = largest_of(row)
            for j in range(wide):
                below = (row[j] - most) * scale  # a smaller share's square would be subnormal
                row[j] = exp_below_zero(below) if below > -30 else np.float32(0)
            sums[i] = sum_of(row)
        affine(scores[: len(block)], given, found)
        for i in range(len(block)):
            target, own, share = out[top + i], found[i], np.float32(1) / sums[i]
            for j in range(len(target)):
                target[j] = own[j] * share


@kernel
def gelu(values: Array, out: Array) -> None:
    """By formula 7.1.26 of Abramowitz and Stegun, which is exact to float32."""
    for i in range(len(values)):
        x = values[i]
        t, series = np.float32(1) / (np.float32(1) + np.float32(0.23164189) * abs(x)), np.float32(0)
        for coefficient in (0.5307027145, -0.7265760135, 0.7107068705, -0.142248368, 0.127414796):
            series = (series + np.float32(coefficient)) * t
        tail = series * exp_below_zero(np.float32(-0.5) * x * x)
        out[i] = x * (np.float32(1) - tail if x > 0 else tail)

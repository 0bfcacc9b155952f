"""The product of binary states with a weight matrix, by table look-up (the Four Russians method).

Four weights of a word have 16 possible sums, which fill one AVX-512 register. A permutation then
looks up the sums of 16 rows at once. It is exact, and three times as fast as multiplying.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import types
from torch import Tensor

from rsmdist.kernels.cpu.lanes import transpose
from rsmdist.kernels.cpu.simd import (
    F32,
    FLOATS,
    I32,
    FloatSums,
    add_scaled,
    aligned_zeros,
    call,
    intrinsic,
    join,
    kernel,
    load,
    pointer,
    prefetch,
    splat,
    store,
)
from rsmdist.kernels.threads import spread

Array = np.ndarray

WORDS, GROUPS = 32, 32  # a block of sums and a block of codes share the level 1 cache


def suits(states: Tensor, bias: Tensor) -> bool:
    return len(states) >= FLOATS // 3 and len(bias) >= WORDS


def binary_product(states: Tensor, offset: float, weights: Tensor, bias: Tensor) -> Tensor:
    out = torch.empty(-(-len(states) // FLOATS) * FLOATS, len(bias))
    for top in range(0, len(states), FLOATS):
        coded = _encode(states.numpy()[top : top + FLOATS], np.float32(offset))
        task = partial(_look_up, *coded, weights.numpy(), bias.numpy(), out.numpy()[top:])
        spread(task, len(bias), WORDS, work=FLOATS * weights.numel() / 3)
    return out[: len(states)]


@intrinsic
def _add_chosen(_typing: Any, sums: Any, weights: Any, i: Any, codes: Any, j: Any, low: Any) -> Any:
    """Add to each sum the four weights from `i`, each times `low` plus its bit of that sum's code."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector, table = ir.VectorType(F32, 16), None
        first = pointer(context, builder, weights, args[1], args[2], F32)
        for bit in range(4):
            bits = vector([float(code >> bit & 1) for code in range(16)])
            levels = builder.fadd(splat(builder, args[5], 16), bits)
            weight = splat(builder, builder.load(builder.gep(first, [I32(bit)])), 16)
            if table is None:
                table = builder.fmul(weight, levels)
            else:
                table = call(builder, "llvm.fmuladd.v16f32", vector, weight, levels, table)
        start = pointer(context, builder, codes, args[3], args[4], ir.VectorType(I32, 16))
        chosen = [builder.load(builder.gep(start, [I32(k)]), align=4) for k in range(FLOATS // 16)]
        found = [call(builder, "llvm.x86.avx512.permvar.sf.512", vector, table, c) for c in chosen]
        return builder.fadd(args[0], join(builder, found))

    return FloatSums(FloatSums, weights, types.intp, codes, types.intp, types.float32), emit


@kernel
def _encode(states: Array, offset: np.float32) -> tuple[Array, Array, np.float32]:
    """Each group of four states as a number, and the states that are left over as they are."""
    groups = states.shape[1] // 4
    codes = aligned_zeros(groups * FLOATS).view(np.int32).reshape(groups, FLOATS)
    rest = np.zeros((states.shape[1] % 4, FLOATS), np.float32)
    for row in range(len(states)):
        bits = states[row]
        for g in range(groups):
            low, high = bits[4 * g] + 2 * bits[4 * g + 1], bits[4 * g + 2] + 2 * bits[4 * g + 3]
            codes[g, row] = np.int32(low) + 4 * np.int32(high)
        for k in range(len(rest)):
            rest[k, row] = bits[4 * groups + k] - offset
    return codes, rest, -offset


@kernel
def _look_up(
    codes: Array,
    rest: Array,
    low: np.float32,
    weights: Array,
    bias: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    words, hidden = weights.shape
    sums = aligned_zeros(WORDS * FLOATS)
    for top in range(start, stop, WORDS):
        count = min(WORDS, stop - top)
        for k in range(count):
            sums[k * FLOATS : (k + 1) * FLOATS] = bias[top + k]
            for j in range(len(rest)):
                weight = weights[top + k, 4 * len(codes) + j]
                store(
                    sums,
                    k * FLOATS,
                    add_scaled(load(sums, k * FLOATS), weight, load(rest, j * FLOATS)),
                )
        for first in range(0, len(codes), GROUPS):
            for k in range(0, count, 2):  # two words share each load of the codes
                one, two = (top + k) * hidden, min(top + k + 1, words - 1) * hidden
                a, b = load(sums, k * FLOATS), load(sums, (k + 1) * FLOATS)
                for ahead in range(4 * first, min(4 * (first + GROUPS), hidden), FLOATS):
                    prefetch(weights, one + WORDS * hidden + ahead)
                    prefetch(weights, two + WORDS * hidden + ahead)
                for g in range(first, min(first + GROUPS, len(codes))):
                    a = _add_chosen(a, weights, one + 4 * g, codes, g * FLOATS, low)
                    b = _add_chosen(b, weights, two + 4 * g, codes, g * FLOATS, low)
                store(sums, k * FLOATS, a)
                store(sums, (k + 1) * FLOATS, b)
        for row in range(0, FLOATS, 16):
            for k in range(0, count - 15, 16):
                transpose(sums, k * FLOATS + row, FLOATS, out, row * words + top + k, words)
        for k in range(count - count % 16, count):
            for row in range(FLOATS):
                out[row, top + k] = sums[k * FLOATS + row]

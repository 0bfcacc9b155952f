"""The product of binary states with a weight matrix, for CPUs without AVX-512's permutations.

This is the Four Russians method across words: the 16 sums of four hidden units' weights are built
once for a strip of words, and each row adds the one that its states choose. It is exact.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import types
from torch import Tensor

from rsmdist.kernels.cpu.simd import (
    F32,
    FLOATS,
    add,
    aligned_zeros,
    intrinsic,
    join,
    kernel,
    load_half,
    pick,
    pointer,
    store,
)
from rsmdist.kernels.threads import spread

Array = np.ndarray

WORDS = FLOATS // 2  # in a strip; two rows at a time fill the registers
UNITS = 64  # whose tables fill the level 1 cache


def suits(states: Tensor, bias: Tensor) -> bool:
    return len(states) >= 24 and len(bias) >= WORDS


def binary_product(states: Tensor, offset: float, weights: Tensor, bias: Tensor) -> Tensor:
    out, codes = torch.empty(len(states), len(bias)), _encode(states.contiguous().numpy())
    task = partial(_add_up, codes, np.float32(offset), weights.numpy(), bias.numpy(), out.numpy())
    spread(task, len(bias), WORDS, work=len(states) * weights.numel() / 3)
    return out


@kernel
def _encode(states: Array) -> Array:
    """(block of units, row, group): where the group's chosen sum lies in the block's tables."""
    rows, hidden = states.shape
    codes = np.zeros((-(-hidden // UNITS), rows + rows % 2, UNITS // 4), np.uint16)
    bits = np.zeros(len(codes) * UNITS, np.uint8)
    fours = bits.view(np.uint32).reshape(len(codes), -1)
    for row in range(rows):
        for j in range(hidden):
            bits[j] = states[row, j] != 0
        for block in range(len(codes)):
            for group in range(UNITS // 4):
                code = fours[block, group] * 0x01020408 >> 24 & 15  # gathers four bytes' low bits
                codes[block, row, group] = (16 * group + code) * WORDS
    return codes


@intrinsic
def _tabulate(_typing: Any, weights: Any, corner: Any, down: Any, tables: Any, place: Any) -> Any:
    """For eight words, which lie `down` apart, the sums of each subset of four units' weights."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        def at(kind: Any, array: Any, start: Any, offset: Any, count: int) -> Any:
            to = ir.VectorType(F32, count)
            return pointer(context, builder, kind, array, builder.add(start, offset), to)

        steps = (builder.mul(args[2], args[2].type(word)) for word in range(8))
        words = [builder.load(at(weights, args[0], args[1], step, 4), align=4) for step in steps]
        units = [join(builder, [words[k], words[k + 4]]) for k in range(4)]
        for _ in range(2):  # a transposition within each half, which is quicker than across them
            lanes = [[k + own for own in (0, 8, 1, 9, 4, 12, 5, 13)] for k in (0, 2)]
            units = [pick(builder, units[k], own, units[k + 2]) for k in (0, 1) for own in lanes]
        sums: list[Any] = []
        for unit in units:
            sums += [unit, *(builder.fadd(own, unit) for own in sums)]
        for code, own in enumerate(sums, 1):
            builder.store(own, at(tables, args[3], args[4], args[4].type(code * WORDS), 8), align=4)

    return types.void(weights, types.intp, types.intp, tables, types.intp), emit


@kernel
def _fill(tables: Array, weights: Array, top: int, left: int, groups: int, edge: Array) -> None:
    words, hidden = weights.shape
    for word in range(top, top + WORDS, 8):
        for unit in range(left, left + 4 * groups, 4):
            place = 4 * (unit - left) * WORDS + word - top
            if word + 8 <= words and unit + 4 <= hidden:
                _tabulate(weights, word * hidden + unit, hidden, tables, place)
                continue
            for cell in range(32):
                i, j = word + cell // 4, unit + cell % 4
                edge[cell] = weights[i, j] if i < words and j < hidden else 0
            _tabulate(edge, 0, 4, tables, place)


@kernel
def _add_up(
    codes: Array, offset: np.float32, weights: Array, bias: Array, out: Array, start: int, stop: int
) -> None:
    rows = codes.shape[1]
    tables, edge = aligned_zeros(4 * UNITS * WORDS), aligned_zeros(32)
    sums = aligned_zeros((rows + 1) * WORDS)  # the last row sums all units, for the offset
    everything = sums[rows * WORDS :]
    for top in range(start, stop, WORDS):
        sums[:] = 0
        for block in range(len(codes)):
            groups = -(-min(UNITS, weights.shape[1] - block * UNITS) // 4)
            _fill(tables, weights, top, block * UNITS, groups, edge)
            total = load_half(everything, 0)
            for group in range(groups):
                total = add(total, load_half(tables, (16 * group + 15) * WORDS))
            store(everything, 0, total)
            for row in range(0, rows, 2):
                one, two = load_half(sums, row * WORDS), load_half(sums, (row + 1) * WORDS)
                for group in range(np.uint64(groups)):
                    one = add(one, load_half(tables, codes[block, row, group]))
                    two = add(two, load_half(tables, codes[block, row + 1, group]))
                store(sums, row * WORDS, one)
                store(sums, (row + 1) * WORDS, two)
        count = min(WORDS, stop - top)
        for k in range(count):
            everything[k] = bias[top + k] - offset * everything[k]
        for row in range(len(out)):
            if count == WORDS:
                found = add(load_half(sums, row * WORDS), load_half(everything, 0))
                store(out, row * len(bias) + top, found)
            else:
                for k in range(count):
                    out[row, top + k] = sums[row * WORDS + k] + everything[k]

"""Dense mini-batches: taken from sparse rows, and thinned by dropout."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.fusing import next_key
from rsmdist.kernels.gpu.launching import launch, uniform, wait_turn


def take(
    starts: Tensor, columns: Tensor, values: Tensor, width: int, index: Tensor
) -> tuple[Tensor, Tensor]:
    """The rows, and their sums."""
    out, sums = values.new_empty(len(index), width), values.new_empty(len(index))
    launch(_take, (len(index),), out, sums, starts, columns, values, index, width, BLOCK=1024)
    return out, sums


def dropout(values: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """The thinned rows, and their sums."""
    out, sums = torch.empty_like(values := values.contiguous()), values.new_empty(len(values))
    inputs = values, *next_key(), float(rate), values.shape[1]
    launch(_dropout, (len(values),), out, sums, *inputs, BLOCK=1024, num_warps=16)
    return out, sums


@triton.jit(do_not_specialize=["index"])
def _take(
    out: tl.tensor, sums: tl.tensor, starts: tl.tensor, columns: tl.tensor, values: tl.tensor,
    index: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    place, j = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    out += place * width
    wait_turn(EARLY)
    row = tl.load(index + place)
    start, stop = tl.load(starts + row), tl.load(starts + row + 1)
    for first in range(0, width, BLOCK):
        tl.store(out + first + j, 0.0, first + j < width)
    tl.debug_barrier()  # the zeros come first
    total = tl.zeros((BLOCK,), tl.float32)
    for entry in range(start, stop, BLOCK):
        inside = entry + j < stop
        found = tl.load(values + entry + j, inside, 0.0)
        tl.store(out + tl.load(columns + entry + j, inside), found, inside)
        total += found
    tl.store(sums + place, tl.sum(total))


@triton.jit(do_not_specialize=["call"])
def _dropout(
    out: tl.tensor, sums: tl.tensor, values: tl.tensor, seed: tl.tensor, call: tl.tensor,
    rate: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    row, total = tl.program_id(0).to(tl.int64), tl.zeros((BLOCK,), tl.float32)
    wait_turn(EARLY)
    key = tl.load(seed)
    for first in range(0, width, BLOCK):
        j = first + tl.arange(0, BLOCK)
        found = tl.load(values + row * width + j, j < width, 0.0)
        found = tl.where(uniform(key, row, j, call, 0) < rate, 0.0, found / (1 - rate))
        tl.store(out + row * width + j, found, j < width)
        total += found
    tl.store(sums + row, tl.sum(total))

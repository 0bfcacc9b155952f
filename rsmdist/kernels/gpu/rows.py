"""Dense mini-batches from sparse rows."""

import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.batch import DenseBatch
from rsmdist.kernels.gpu.launching import launch, wait_turn


def take(starts: Tensor, columns: Tensor, values: Tensor, width: int, index: Tensor) -> DenseBatch:
    out, sums = values.new_empty(len(index), width), values.new_empty(len(index))
    launch(_take, (len(index),), out, sums, starts, columns, values, index, width, BLOCK=1024)
    return DenseBatch(out, sums)


@triton.jit(do_not_specialize=["index"])
def _take(
    out, sums, starts, columns, values, index, width, BLOCK: tl.constexpr, EARLY: tl.constexpr
):  # fmt: skip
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

"""From partial products to hidden states, in one pass."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.fusing import next_key
from rsmdist.kernels.gpu.launching import block_of, blocks, launch, uniform, wait_turn
from rsmdist.kernels.gpu.products import partial_products
from rsmdist.kernels.hidden import Inputs

WIDE, NARROW = {"BLOCK": 128, "PARTS": 8}, {"BLOCK": 64, "PARTS": 16}


def respond(inputs: Inputs, levels: int, sampled: bool) -> tuple[Tensor, Tensor]:
    """As `binomial_response`. At no levels, the means are the inputs themselves."""
    parts, base = partial_products(inputs.batch.dense(), inputs.weights), inputs.baseline
    count, rows, width = parts.shape
    means = parts.new_empty(rows, width)
    states = torch.empty_like(means) if sampled else means
    terms = base.unit, base.unit.stride(0), base.bias, base.sizes.contiguous(), base.shift
    key = next_key() if sampled else (None, 0)
    sizes = count, rows, width, base.sizes.shape[1], levels
    tile = NARROW if count > 16 else WIDE
    grid = (rows * blocks(width, tile["BLOCK"]),)
    launch(_respond, grid, parts, means, states, *terms, *key, *sizes, **tile, num_warps=2)
    return means, states


@triton.jit(do_not_specialize=["apart", "call", "count", "rows", "wings", "levels"])
def _respond(
    parts: tl.tensor, means: tl.tensor, states: tl.tensor, unit: tl.tensor, apart: tl.tensor,
    bias: tl.tensor, sizes: tl.tensor, shift: tl.tensor, seed: tl.tensor, call: tl.tensor,
    count: tl.tensor, rows: tl.tensor, width: tl.tensor, wings: tl.tensor, levels: tl.tensor,
    BLOCK: tl.constexpr, PARTS: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    row, j = (tl.program_id(0) % rows).to(tl.int64), block_of(tl.program_id(0) // rows, BLOCK)
    inside, cell = j < width, row * width + j
    wait_turn(EARLY)
    total = tl.load(unit + row * apart) * tl.load(bias + j, inside)
    if seed is not None:
        key = tl.load(seed)
    for first in range(0, count, PARTS):
        for part in tl.static_range(PARTS):  # unrolled, so that the loads wait together
            place = ((first + part) * rows + row) * width + j
            total += tl.load(parts + place, j < tl.where(first + part < count, width, 0), 0.0)
    if shift is not None:
        for wing in range(wings):
            total -= tl.load(sizes + row * wings + wing) * tl.load(shift + wing * width + j, inside)
    chances = tl.sigmoid(total)
    tl.store(means + cell, tl.where(levels > 0, levels * chances, total), inside)
    if seed is not None:
        successes = tl.zeros_like(total)
        for trial in range(levels):
            successes += tl.where(uniform(key, row, j, call, trial) < chances, 1.0, 0.0)
        tl.store(states + cell, successes, inside)

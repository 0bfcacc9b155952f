"""The exact multinomial sampler: one program for each row, and one search for each token."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.fusing import next_key
from rsmdist.kernels.gpu.launching import launch, wait_turn

TILE = {"BLOCK": 2048, "DRAWS": 1024, "num_warps": 16}


def multinomial(logits: Tensor, lengths: Tensor) -> Tensor:
    rows, words = logits.shape
    counts = logits.new_empty(rows, words)
    ends = torch.empty_like(counts, dtype=torch.int32)
    sizes = words, (words - 1).bit_length(), logits.stride(0), lengths.stride(0)
    launch(_multinomial, (rows,), logits, lengths, ends, counts, *next_key(), *sizes, **TILE)
    return counts


@triton.jit(do_not_specialize=["lengths", "call", "levels", "apart"])
def _multinomial(
    logits: tl.tensor, lengths: tl.tensor, ends: tl.tensor, counts: tl.tensor, seed: tl.tensor,
    call: tl.tensor, words: tl.tensor, levels: tl.tensor, stride: tl.tensor, apart: tl.tensor,
    BLOCK: tl.constexpr, DRAWS: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    """Each word owns a run of the whole numbers below about 2^31, so running sums are exact."""
    row, j = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    logits += row * stride
    ends += row * words
    counts += row * words
    wait_turn(EARLY)
    key, length = tl.load(seed), (tl.load(lengths + row * apart).to(tl.float64) + 0.5).to(tl.int64)
    peak, mass = -3e38, 0.0
    for first in range(0, words, BLOCK):
        values = tl.load(logits + first + j, first + j < words, float("-inf"))
        higher = tl.maximum(peak, tl.max(values))
        mass = mass * tl.exp(peak - higher) + tl.sum(tl.exp(values - higher))
        peak = higher
    total = tl.zeros((), tl.int32)
    for first in range(0, words, BLOCK):
        inside = first + j < words
        values = tl.load(logits + first + j, inside, float("-inf"))
        owned = (tl.exp(values - peak) * (2.1e9 / mass) + 0.5).to(tl.int32)
        owned = tl.maximum(owned, 0)  # NaN converts to 0 on a GPU, but not in the interpreter
        tl.store(ends + first + j, total + tl.cumsum(owned), inside)
        tl.store(counts + first + j, 0.0, inside)
        total += tl.sum(owned)
    tl.debug_barrier()  # other threads of this program read what was just stored
    draw, zero = tl.arange(0, DRAWS), tl.zeros((DRAWS,), tl.int32)
    for turn in range(tl.cdiv(length, DRAWS).to(tl.int32)):
        high, low, _, _ = tl.philox(key, draw, zero + tl.program_id(0), zero + call, zero + turn)
        bits = high.to(tl.uint32).to(tl.uint64) * total.to(tl.uint64) + tl.umulhi(
            low.to(tl.uint32), total.to(tl.uint32)
        )
        point, word = (bits >> 32).to(tl.int32), zero
        wanted = draw < length - tl.cast(turn, tl.int64) * DRAWS
        for level in range(levels):
            further = word + (1 << (levels - 1 - level))
            possible = wanted & (further < words)
            word = tl.where(
                possible & (tl.load(ends + further - 1, possible) <= point), further, word
            )
        tl.atomic_add(counts + word, 1.0, wanted, sem="relaxed")

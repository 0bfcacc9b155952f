"""The nearest-centre search, which never stores the distances."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.gpu.launching import block_of, blocks, launch, wait_turn

EXACT_UP_TO = 128  # dimensions; for bytes, float32 then holds every score exactly
POINTS, CENTRES, DEPTH = 128, 128, 64


def nearest(points: Tensor, centres: Tensor, count: int) -> Tensor:
    origin = centres[0].float()  # see `plain_nearest`
    moved, width = centres.float() - origin, points.shape[1]
    halves = moved.square().sum(1) / 2
    if points.dtype == centres.dtype == torch.uint8 and width <= EXACT_UP_TO:
        points, moved = (points - origin).half(), moved.half()
    else:
        points = points.float() - origin
    out = torch.empty(len(points), count, dtype=torch.int64, device=points.device)
    sizes = len(points), len(centres), width, count
    tile = {"POINTS": POINTS, "CENTRES": CENTRES, "DEPTH": DEPTH // (points.element_size() // 2)}
    inputs = points.contiguous(), moved.contiguous(), halves
    launch(
        _nearest,
        (blocks(len(points), POINTS),),
        out,
        *inputs,
        *sizes,
        **tile,
        num_warps=8,
        num_stages=2,
    )
    return out


@triton.jit(do_not_specialize=["size", "words", "count"])
def _nearest(
    out: tl.tensor, points: tl.tensor, centres: tl.tensor, halves: tl.tensor, size: tl.tensor,
    words: tl.tensor, width: tl.tensor, count: tl.tensor, POINTS: tl.constexpr,
    CENTRES: tl.constexpr, DEPTH: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    """Each rank is a pass of its own, for the best centre that comes after the last one found."""
    i = block_of(tl.program_id(0), POINTS)
    last, last_word = tl.full((POINTS,), float("inf"), tl.float32), tl.full((POINTS,), -1, tl.int32)
    wait_turn(EARLY)
    for rank in range(count):
        best, word = tl.full((POINTS,), float("-inf"), tl.float32), tl.zeros((POINTS,), tl.int32)
        for first in range(0, words, CENTRES):
            j, scores = first + tl.arange(0, CENTRES), tl.zeros((POINTS, CENTRES), tl.float32)
            for done in range(0, width, DEPTH):
                k = done + tl.arange(0, DEPTH)
                a = tl.load(
                    points + i[:, None] * width + k[None, :],
                    (i[:, None] < size) & (k[None, :] < width),
                    0.0,
                )
                b = tl.load(
                    centres + j[None, :].to(tl.int64) * width + k[:, None],
                    (j[None, :] < words) & (k[:, None] < width),
                    0.0,
                )
                scores = tl.dot(a, b, scores, input_precision="tf32x3")
            scores -= tl.load(halves + j, j < words, float("inf"))[None, :]
            tied = (scores == last[:, None]) & (j[None, :] > last_word[:, None])
            scores = tl.where((scores < last[:, None]) | tied, scores, float("-inf"))
            top, place = tl.max(scores, 1, return_indices=True)
            word, best = tl.where(top > best, first + place, word), tl.maximum(top, best)
        tl.store(out + i * count + rank, word, i < size)
        last, last_word = best, word

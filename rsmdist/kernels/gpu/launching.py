"""What all Triton kernels share."""

from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait

INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@cache
def _overlaps(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (9, 0)


def launch(
    kernel: Any, grid: tuple[int, ...], first: torch.Tensor, *others: Any, **fixed: Any
) -> None:
    """From Hopper on, a kernel is started while the one before it still runs. See `wait_turn`."""
    early = _overlaps(first.device)
    with torch.cuda.device_of(first):
        kernel[grid](first, *others, **fixed, EARLY=early, launch_pdl=early)


def blocks(size: int, block: int) -> int:
    return -(-size // block)


@triton.jit
def wait_turn(EARLY: tl.constexpr) -> None:
    """Each kernel calls this before it touches memory."""
    if EARLY:
        gdc_wait()


@triton.jit
def block_of(number: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    """In 64 bits, as a matrix can have more than 2^31 cells."""
    return number.to(tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def half_dot(left: tl.tensor, right: tl.tensor, total: tl.tensor) -> tl.tensor:
    """`total + left @ right`, with the factors rounded to bfloat16."""
    left, right = left.to(tl.bfloat16), right.to(tl.bfloat16)
    if INTERPRETED:  # Triton's interpreter can round to that type, but not multiply it
        left, right = left.to(tl.float32), right.to(tl.float32)
    return tl.dot(left, right, total)


@triton.jit
def uniform(
    key: tl.tensor, row: tl.tensor, columns: tl.tensor, call: tl.tensor, turn: tl.tensor
) -> tl.tensor:
    """A draw from [0, 1) for each of a row's columns."""
    zero = tl.zeros(columns.shape, tl.int32)
    bits, _, _, _ = tl.philox(
        key, columns.to(tl.int32), zero + row.to(tl.int32), zero + call, zero + turn
    )
    return tl.uint_to_uniform_float(bits)

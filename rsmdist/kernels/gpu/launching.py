"""What all Triton kernels share."""

from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

PDL = True


@cache
def _overlaps(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (9, 0)


def launch(
    kernel: Any, grid: tuple[int, ...], first: torch.Tensor, *others: Any, **fixed: Any
) -> None:
    """From Hopper on, a kernel is started while the one before it still runs. See `wait_turn`."""
    early = _overlaps(first.device) and PDL
    with torch.cuda.device_of(first):
        kernel[grid](first, *others, **fixed, EARLY=early, launch_pdl=early)


def blocks(size: int, block: int) -> int:
    return -(-size // block)


@triton.jit
def wait_turn(EARLY: tl.constexpr) -> None:
    """Each kernel calls this before it touches memory."""
    if EARLY:
        gdc_wait()
        gdc_launch_dependents()


@triton.jit
def block_of(number: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    """In 64 bits, as a matrix can have more than 2^31 cells."""
    return number.to(tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def dot(a, b, total, HALF: tl.constexpr, FLIP: tl.constexpr):
    if HALF:
        a = a.to(tl.bfloat16)
        b = b.to(tl.bfloat16)
    if FLIP:
        return tl.dot(tl.trans(b), tl.trans(a), total)
    else:
        return tl.dot(a, b, total)

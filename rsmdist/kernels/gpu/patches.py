"""Dense SIFT of one picture at one scale: its gradients, their cells, and the grid's descriptors."""

import math

import numpy as np
import torch
import triton
import triton.language as tl

from rsmdist.kernels.gpu.launching import block_of, blocks, launch, wait_turn
from rsmdist.kernels.patches import BLUR, Grid

PIXELS, PATCHES = 128, 8  # for each program


def dense_sift(
    grey: np.ndarray, triangle: np.ndarray, grid: Grid, device: torch.device
) -> np.ndarray:
    """Equal to the CPU's, but for a last bit here and there."""
    (height, width), count = grey.shape, len(grid.tops) * len(grid.lefts)
    numbers = np.concatenate([grid.window, grid.tops, grid.lefts, triangle], dtype=np.float32)
    image, table = (torch.tensor(array, device=device) for array in (grey, numbers))
    polar, cells = (table.new_empty(height * width, depth) for depth in (2, 8))
    pixels, out = (blocks(height * width, PIXELS),), image.new_empty(count, 128)
    launch(_gradients, pixels, polar, image, height, width, BLUR=BLUR, PIXELS=PIXELS)
    launch(
        _cells,
        pixels,
        cells,
        polar,
        table[-len(triangle) :],
        height,
        width,
        PITCH=grid.pitch,
        PIXELS=PIXELS,
    )
    sizes = width, len(grid.tops), len(grid.lefts), grid.pitch
    limits = grid.flat, grid.cap, grid.length
    launch(
        _describe,
        (blocks(count, PATCHES),),
        out,
        cells,
        table,
        *sizes,
        *limits,
        ROOT=grid.root,
        PATCHES=PATCHES,
    )
    return out.cpu().numpy()


@triton.jit(do_not_specialize=["height", "width"])
def _gradients(
    polar: tl.tensor, image: tl.tensor, height: tl.tensor, width: tl.tensor, BLUR: tl.constexpr,
    PIXELS: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    """Central differences under a 5 x 5 Gaussian, as a magnitude and an angle in eighths of a turn."""
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    inside, y, x = pixel < height * width, tl.minimum(pixel // width, height - 1), pixel % width
    across, up, total = tl.zeros((PIXELS,), tl.float32), tl.zeros((PIXELS,), tl.float32), 0.0
    wait_turn(EARLY)
    for tap in range(25):
        down, right = tap // 5 - 2, tap % 5 - 2
        weight, v, u = (
            tl.exp((down * down + right * right) / (-2 * BLUR * BLUR)),
            y + down,
            x + right,
        )
        across += weight * (
            _at(image, v, u + 1, height, width) - _at(image, v, u - 1, height, width)
        )
        up += weight * (_at(image, v - 1, u, height, width) - _at(image, v + 1, u, height, width))
        total += weight
    a, b = tl.abs(across), tl.abs(up)
    ratio = tl.minimum(a, b) / (tl.maximum(a, b) + 1e-30)
    square = ratio * ratio  # the arc tangent, to 1e-5: Abramowitz and Stegun, 4.4.47
    turn = 0.999866 + square * (
        -0.3302995 + square * (0.180141 + square * (-0.085133 + square * 0.0208351))
    )
    turn *= ratio * (4 / math.pi)
    turn = tl.where(b > a, 2 - turn, turn)
    turn = tl.where(across < 0, 4 - turn, turn)
    tl.store(polar + 2 * pixel, tl.sqrt(a * a + b * b) / total, inside)
    tl.store(polar + 2 * pixel + 1, tl.where(up < 0, 8 - turn, turn), inside)


@triton.jit
def _at(
    image: tl.tensor, y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """The picture is mirrored at its edges."""
    y, x = height - 1 - tl.abs(height - 1 - tl.abs(y)), width - 1 - tl.abs(width - 1 - tl.abs(x))
    return tl.load(image + y * width + x).to(tl.float32)


@triton.jit(do_not_specialize=["triangle", "height", "width"])
def _cells(
    cells: tl.tensor, polar: tl.tensor, triangle: tl.tensor, height: tl.tensor, width: tl.tensor,
    PITCH: tl.constexpr, PIXELS: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    pixel, direction = block_of(tl.program_id(0), PIXELS)[:, None], tl.arange(0, 8)[None, :]
    y, x, total = (
        pixel.to(tl.int32) // width,
        pixel.to(tl.int32) % width,
        tl.zeros((PIXELS, 8), tl.float32),
    )
    wait_turn(EARLY)
    for down in range(1 - PITCH, PITCH):
        for right in range(1 - PITCH, PITCH):
            v, u = (
                tl.minimum(tl.maximum(y + down, 0), height - 1),
                tl.minimum(tl.maximum(x + right, 0), width - 1),
            )
            source = polar + 2 * (v * width + u)
            apart = tl.abs(tl.load(source + 1) - direction)
            share = tl.maximum(1 - tl.minimum(apart, 8 - apart), 0)
            weight = tl.load(triangle + PITCH - 1 + down) * tl.load(triangle + PITCH - 1 + right)
            total += weight * tl.load(source) * share
    tl.store(cells + 8 * pixel + direction, total, pixel < height * width)


@triton.jit(do_not_specialize=["width", "high", "wide"])
def _describe(
    out: tl.tensor, cells: tl.tensor, table: tl.tensor, width: tl.tensor, high: tl.tensor,
    wide: tl.tensor, pitch: tl.tensor, flat: tl.tensor, cap: tl.tensor, length: tl.tensor,
    ROOT: tl.constexpr, PATCHES: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    patch, k = block_of(tl.program_id(0), PATCHES)[:, None], tl.arange(0, 128)[None, :]
    inside = patch < high * wide
    wait_turn(EARLY)
    y = tl.load(table + 128 + patch // wide, inside, 0.0).to(tl.int64) + k // 32 * pitch
    x = tl.load(table + 128 + high + patch % wide).to(tl.int64) + k // 8 % 4 * pitch
    values = tl.load(cells + (y * width + x) * 8 + k % 8) * tl.load(table + k)
    textured = tl.sum(values, 1, keep_dims=True) >= flat
    values = tl.minimum(values, cap * tl.sqrt(tl.sum(values * values, 1, keep_dims=True)))
    squares = values if ROOT else values * values
    shares = tl.where(
        textured, squares / tl.maximum(tl.sum(squares, 1, keep_dims=True), 1e-30), 0.0
    )
    tl.store(
        out + patch * 128 + k, tl.minimum(length * tl.sqrt(shares) + 0.5, 255).to(tl.uint8), inside
    )

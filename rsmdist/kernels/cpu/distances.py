"""Nearest centres and all-to-all distances of byte descriptors, in exact integers."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.cpu.integer import (
    GROUP,
    MAX_WIDTH,
    dots,
    empty_panels,
    empty_rows,
    four_dots,
    keep_nearer,
    store_four,
)
from rsmdist.kernels.cpu.simd import INTS, aligned_zeros, kernel
from rsmdist.kernels.threads import spread

Array = np.ndarray

ROWS = 32  # points that share one pass over the packed centres


def suits(*sets: Tensor) -> bool:
    return all(points.dtype == torch.uint8 and points.shape[1] <= MAX_WIDTH for points in sets)


def nearest(points: Tensor, centres: Tensor, count: int) -> Tensor:
    out = np.empty((len(points), count), np.int64)
    packed, norms = _pack(centres.contiguous().numpy())
    task = partial(_nearest, points.contiguous().numpy(), packed, norms, out)
    spread(task, len(points), ROWS, work=points.numel() * len(centres) / 2)
    return torch.from_numpy(out)


def distance_histogram(points: Tensor, low: float, high: float, bins: int) -> Tensor:
    array = points.contiguous().numpy()
    return torch.from_numpy(_histogram(array, *_pack(array), low, high, bins))


@kernel
def _pack(points: Array) -> tuple[Array, Array]:
    """Panels of the points less 128, and their squared norms; a spare lane's is out of reach."""
    count, width = points.shape
    packed = empty_panels(count, width)
    norms = np.full(len(packed) * INTS, 2**31 - 1, np.int32)
    for i in range(count):
        panel, lane, norm = packed[i // INTS], i % INTS, 0
        for d in range(width):
            panel[np.uint64(d) // np.uint64(GROUP), lane, np.uint64(d) % np.uint64(GROUP)] = (
                np.int32(points[i, d]) - 128
            )
        for d in range(width):
            norm += np.int32(points[i, d]) * np.int32(points[i, d])  # type: ignore[assignment]
        norms[i] = norm
    return packed, norms


@kernel
def _fill(rows: Array, points: Array) -> None:
    for i in range(len(points)):
        for d in range(points.shape[1]):
            rows[i, d] = points[i, d]


@kernel
def _nearest(points: Array, packed: Array, norms: Array, out: Array, start: int, stop: int) -> None:
    """Each lane keeps its best panel. The shift by 128 moves all of a point's scores alike."""
    rows, several, stride = empty_rows(ROWS, points.shape[1]), out.shape[1] > 1, len(norms) + 16
    best = aligned_zeros(2 * ROWS * INTS).view(np.int32).reshape(ROWS, 2, INTS)
    products = aligned_zeros(ROWS * stride * several).view(np.int32)
    keys = np.empty(INTS, np.int64)
    for top in range(start, stop, ROWS):
        count = min(ROWS, stop - top)
        _fill(rows, points[top : top + count])
        best[:, 0] = 2**31 - 1
        for number, panel in enumerate(packed):
            for i in range(0, count, 4):
                a, b, c, d = four_dots(rows, i, panel)
                keep_nearer(a, norms, number, best, i)
                keep_nearer(b, norms, number, best, i + 1)
                keep_nearer(c, norms, number, best, i + 2)
                keep_nearer(d, norms, number, best, i + 3)
                if several:
                    store_four(products, i * stride + number * INTS, stride, a, b, c, d)
        for i in range(count):
            for j in range(len(keys)):  # a score and its centre in one number, which sorts by both
                keys[j] = (np.int64(best[i, 0, j]) << 32) + best[i, 1, j] * INTS + j
            _take_least(keys, products[i * stride :], norms, out[top + i])


@kernel
def _take_least(keys: Array, products: Array, norms: Array, out: Array) -> None:
    """`keys` holds each lane's least. A lane that gives one up is searched for its next."""
    for rank in range(len(out)):
        least = following = 2**63 - 1
        for j in range(len(keys)):
            least = min(least, keys[j])
        out[rank] = least & (2**32 - 1)
        if rank + 1 < len(out):
            lane = out[rank] % INTS
            for panel in range(len(norms) // INTS):
                centre = np.uint64(panel * INTS + lane)
                key = ((norms[centre] - 2 * np.int64(products[centre])) << 32) + np.int64(centre)
                following = min(following, key if key > least else following)
            keys[lane] = following


@kernel
def _histogram(
    points: Array, packed: Array, norms: Array, low: float, high: float, bins: int
) -> Array:
    inverse = np.empty(len(points), np.float32)
    for i in range(len(points)):
        inverse[i] = 1 / np.sqrt(max(norms[i], 1))
    rows, stride = empty_rows(ROWS, points.shape[1]), len(norms) + 16
    products = aligned_zeros(ROWS * stride).view(np.int32).reshape(ROWS, stride)
    cells, counts = np.empty(len(points), np.uint32), np.zeros(bins + 2, np.int64)
    zero, two, last = np.float32(0), np.float32(2), np.float32(bins + 1)
    scale = np.float32(bins / (high - low))
    shift = np.float32(1 - low * bins / (high - low))  # cells 0 and bins + 1 take the rest
    for top in range(0, len(points), ROWS):
        _fill(rows, points[top : top + ROWS])
        for panel in range(min(len(packed), -(-(top + ROWS) // INTS))):
            dots(rows, packed[panel], products, panel * INTS, stride)
        for i in range(top, min(top + ROWS, len(points))):
            row = products[i - top]
            twice = two * inverse[i]
            unshift = np.int32(128 * points[i].sum())
            for j in range(i):
                dot = np.float32(np.int32(row[j] + unshift))
                distance = np.sqrt(max(two - twice * inverse[j] * dot, zero))
                cells[j] = np.int32(min(max(distance * scale + shift, zero), last))
            for j in range(i):
                counts[cells[j]] += 1
    return counts[1:-1]

"""A weight gradient's two factors as small whole numbers, for the integer products."""

import numpy as np

from rsmdist.kernels.cpu.batch import SparseBatch
from rsmdist.kernels.cpu.integer import GROUP, empty_panels, empty_rows
from rsmdist.kernels.cpu.panels import tile_outer
from rsmdist.kernels.cpu.random import random_bits
from rsmdist.kernels.cpu.shorts import SHORTS
from rsmdist.kernels.cpu.simd import INTS, VNNI, kernel
from rsmdist.kernels.cpu.sparse import Csr, compress
from rsmdist.kernels.outer import Outer

Array = np.ndarray

BYTES_FROM = 0.1  # the density from which a dense product of bytes beats the sparse loops


def as_shorts(outer: Outer) -> tuple[Csr, Array, np.float32] | None:
    """As `as_bytes`, for sparse loops: the tiles by word, and the panels of `tile_outer`."""
    if outer.noise is None or not isinstance(batch := outer.batch, SparseBatch):
        return None
    factors, counts = outer.factors.contiguous().numpy(), batch.csr[2]
    if len(counts) < BYTES_FROM * len(factors) * batch.width or factors.shape[1] < SHORTS:
        return None
    if not (0 < (unit := _unit(factors)) < np.inf and _whole(counts) and counts.max() < 2**15):
        return None
    rounded = _rounded_to_shorts(factors, np.float32(1 / unit), outer.noise)
    (starts, offsets, counts), panels = tile_outer(batch.csr, batch.width, rounded.view(np.float32))
    return (starts, offsets, counts.astype(np.int16)), panels, np.float32(unit)


def as_bytes(outer: Outer) -> tuple[Array, Array, float] | None:
    """The counts by word, the factors' panels and their unit; None if that would not pay.

    Counts stay exact. Factors are rounded up or down at random, so the mean is exact too.
    """
    if outer.noise is None or not VNNI or len(outer.factors) > 4096:
        return None
    if isinstance(outer.batch, SparseBatch):
        counts = outer.batch.csr
    elif _whole((values := outer.batch.dense())[0].contiguous().numpy()):
        counts = compress(values.contiguous().numpy())
    else:
        return None
    factors, width = outer.factors.contiguous().numpy(), outer.batch.width
    if len(counts[1]) < BYTES_FROM * len(factors) * width or not _whole(counts[2]):
        return None
    unit = _unit(factors)
    by_word, rows = _as_bytes(counts, width)
    if not (len(rows) and 0 < unit < np.inf):
        return None
    return by_word, _rounded(factors, rows, np.float32(1 / unit), outer.noise), unit


def _unit(factors: Array) -> float:
    return max(float(factors.max()), -float(factors.min())) / 126


@kernel
def _round(value: np.float32, bits: np.uint64) -> np.int32:
    """Up or down, by the lowest 16 bits."""
    return np.int32(np.floor(value + np.float32(np.int32(bits) & 65535) * np.float32(2.0**-16)))


@kernel
def _rounded_to_shorts(factors: Array, scale: np.float32, key: int) -> Array:
    """Four rows share a draw."""
    rows, width = factors.shape
    out, bits = np.zeros((rows, width + width % 2), np.int16), np.empty(width, np.uint64)
    for row in range(rows):
        if row % 4 == 0:
            for j in range(width):
                bits[j] = random_bits(key + row * width + j)
        for j in range(width):
            out[row, j] = _round(factors[row, j] * scale, bits[j] >> np.uint64(16 * (row % 4)))
    return out


@kernel
def _whole(values: Array) -> bool:
    wrong = 0
    for i in range(len(values)):
        wrong |= np.float32(np.int32(values[i]) & (2**24 - 1)) != values[i]
    return wrong == 0


@kernel
def _as_bytes(matrix: Csr, width: int) -> tuple[Array, Array]:
    """The transpose, where a row with counts above 255 is a sum of several, and each one's row.

    Both are empty if that would double the rows.
    """
    starts, columns, values = matrix
    pieces = np.empty(len(starts) - 1, np.int64)
    for row in range(len(pieces)):
        peak = 1
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            peak = max(peak, np.int32(values[k]))  # type: ignore[assignment]
        pieces[row] = -(-peak // 255)
    if pieces.sum() > 2 * len(pieces):
        pieces[:] = 0
    out, done = empty_rows(width, int(pieces.sum())), np.uint64(0)
    for row in range(len(pieces)):
        for piece in range(pieces[row]):
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                out[np.uint64(columns[k]), done] = min(
                    max(np.int32(values[k]) - 255 * piece, 0), 255
                )
            done += np.uint64(1)
    return out, np.repeat(np.arange(len(pieces)), pieces)


@kernel
def _rounded(factors: Array, rows: Array, scale: np.float32, key: int) -> Array:
    width = factors.shape[1]
    panels = empty_panels(width, len(rows))
    words = panels.reshape(-1).view(np.int32).reshape(len(panels), -1, INTS)
    group = np.zeros(len(panels) * INTS, np.int32)
    for top in range(0, len(rows), GROUP):
        group[:] = 0
        for k in range(min(GROUP, len(rows) - top)):
            row = factors[rows[top + k]]
            for j in range(width):
                bits = random_bits(key + top * width + j) >> np.uint64(16 * k)
                group[j] |= (_round(row[j] * scale, bits) & 255) << (8 * k)
        for panel in range(len(panels)):
            for j in range(INTS):
                words[panel, top // GROUP, j] = group[panel * INTS + j]
    return panels

"""Sparse times dense products on the CPU.

The dense side is cut into panels, FLOATS wide and small enough for the level 1 cache. The sparse
side is cut into matching tiles: a CSR matrix with one block of rows for each panel, whose columns
are offsets into that panel. Every sum runs in the order of the inner index, on every path.
"""

from functools import partial

import numpy as np

from rsmdist.kernels.cpu.simd import (
    AVX512,
    FLOATS,
    add_scaled,
    aligned_zeros,
    kernel,
    load,
    prefetch,
    store,
    zeros,
)
from rsmdist.kernels.cpu.sparse import Csr
from rsmdist.kernels.threads import spread

Array = np.ndarray

PANEL_ROWS = (32_768 if AVX512 else 24_576) // (4 * FLOATS)
TILE_FROM = 0.08  # the density from which a panel is used often enough to repay packing it


def sparse_product(matrix: Csr, dense: Array) -> Array:
    """matrix @ dense, where each row of `matrix` has sorted columns."""
    rows, entries, (inner, width) = len(matrix[0]) - 1, len(matrix[1]), dense.shape
    out, work = np.zeros((rows, width), np.float32), 2 * entries * width
    if rows < 32 or entries < TILE_FROM * rows * inner:
        spread(partial(_streamed, matrix, dense, out), rows, 1, work)
    else:
        spread(partial(_packed, _tile(matrix, inner), dense, out), width, FLOATS, work)
    return out


def tile_outer(matrix: Csr, width: int, dense: Array) -> tuple[Csr, Array]:
    """The tiles of `matrix.T`, and the panels of `dense` as (column, tile, values)."""
    rows, entries = len(dense), len(matrix[1])
    tiles = 1 if entries < TILE_FROM * rows * width else -(-rows // PANEL_ROWS)
    height = -(-rows // tiles)
    return _tile_transposed(matrix, width, tiles, height), _pack_all(dense, tiles, height)


@kernel
def accumulate(
    tiles: Csr, first: int, count: int, panel: Array, out: Array, stride: int, fresh: bool
) -> None:
    """Add `count` rows of a tile, times its panel, to rows of `out` that lie `stride` apart."""
    starts, offsets, values = tiles
    for row in range(count):
        sums = zeros() if fresh else load(out, row * stride)
        here = np.uint64(first + row)
        for k in range(np.uint64(starts[here]), np.uint64(starts[here + np.uint64(1)])):
            sums = add_scaled(sums, values[k], load(panel, offsets[k]))
        store(out, row * stride, sums)


@kernel
def _pack(dense: Array, left: int, panel: Array) -> None:
    width = dense.shape[1]
    for row in range(len(dense)):
        if left + FLOATS <= width:
            store(panel, row * FLOATS, load(dense, row * width + left))
        else:
            for j in range(width - left):
                panel[row * FLOATS + j] = dense[row, left + j]


@kernel
def _pack_all(dense: Array, tiles: int, height: int) -> Array:
    columns = -(-dense.shape[1] // FLOATS)
    panels = aligned_zeros(columns * tiles * height * FLOATS).reshape(columns, tiles, -1)
    for tile in range(tiles):
        for column in range(columns):
            _pack(dense[tile * height : (tile + 1) * height], column * FLOATS, panels[column, tile])
    return panels


@kernel
def _tile(matrix: Csr, width: int) -> Csr:
    starts, columns, values = matrix
    rows, tiles = len(starts) - 1, -(-width // PANEL_ROWS)
    new = np.zeros(tiles * rows + 1, np.int64)
    offsets, new_values = np.empty_like(columns), np.empty_like(values)
    cursors, end, one = starts.astype(np.uint64), np.uint64(0), np.uint64(1)
    for tile in range(tiles):
        top = tile * PANEL_ROWS
        for row in range(rows):
            k, stop = cursors[row], np.uint64(starts[row + 1])
            while k < stop and columns[k] < top + PANEL_ROWS:
                offsets[end], new_values[end] = (columns[k] - top) * FLOATS, values[k]
                k, end = k + one, end + one
            cursors[row], new[tile * rows + row + 1] = k, end
    return new, offsets, new_values


@kernel
def _tile_transposed(matrix: Csr, width: int, tiles: int, height: int) -> Csr:
    starts, columns, values = matrix
    new = np.zeros(tiles * width + 2, np.int64)
    for row in range(len(starts) - 1):
        base = row // height * width + 2
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            new[np.uint64(base + columns[k])] += 1
    for i in range(1, len(new)):
        new[i] += new[i - 1]
    offsets, new_values = np.empty_like(columns), np.empty_like(values)
    for row in range(len(starts) - 1):
        base, offset = row // height * width + 1, row % height * FLOATS
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot = np.uint64(base + columns[k])
            end = np.uint64(new[slot])
            offsets[end], new_values[end] = offset, values[k]
            new[slot] += 1
    return new[:-1], offsets, new_values


@kernel
def _streamed(matrix: Csr, dense: Array, out: Array, start: int, stop: int) -> None:
    starts, columns, values = matrix
    width, last = dense.shape[1], len(columns) - 1
    whole, spare = width - width % FLOATS, aligned_zeros(FLOATS)
    for row in range(start, stop):
        for left in range(0, whole, FLOATS):
            sums = zeros()
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                prefetch(dense, columns[np.uint64(min(np.int64(k) + 6, last))] * width + left)  # type: ignore[arg-type]
                sums = add_scaled(sums, values[k], load(dense, columns[k] * width + left))
            store(out, row * width + left, sums)
        if whole < width:  # a load takes in the next row too, and those lanes are dropped
            sums = zeros()
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                here = columns[k] * width + whole
                if here + FLOATS <= dense.size:
                    sums = add_scaled(sums, values[k], load(dense, here))
                else:
                    _pack(dense[columns[k] : columns[k] + 1], whole, spare)
                    sums = add_scaled(sums, values[k], load(spare, 0))
            store(spare, 0, sums)
            for j in range(width - whole):
                out[row, whole + j] = spare[j]


@kernel
def _packed(tiles: Csr, dense: Array, out: Array, start: int, stop: int) -> None:
    (rows, width), columns = out.shape, -(-(stop - start) // FLOATS)
    panel = aligned_zeros(PANEL_ROWS * FLOATS)
    sums = aligned_zeros(columns * rows * FLOATS).reshape(columns, -1)
    share = -(-rows // PANEL_ROWS)
    for tile, top in enumerate(range(0, len(dense), PANEL_ROWS)):
        for column in range(columns):
            _pack(dense[top : top + PANEL_ROWS], start + column * FLOATS, panel)
            ahead = start + (top + (column + 1) // columns * PANEL_ROWS) * width
            ahead += (column + 1) % columns * FLOATS
            for k, row in enumerate(range(0, rows, share)):  # the next panel arrives meanwhile
                prefetch(dense, ahead + k * width)
                part, count = sums[column, row * FLOATS :], min(share, rows - row)
                accumulate(tiles, tile * rows + row, count, panel, part, FLOATS, False)
    for column in range(columns):
        for row in range(rows):
            target = out[row, start + column * FLOATS : start + (column + 1) * FLOATS]
            for j in range(len(target)):
                target[j] = sums[column, np.uint64(row * FLOATS + j)]

"""Loops over compressed sparse rows: `starts` (int64), `columns` (int32), `values` (float32)."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rsmdist.kernels.cpu.lanes import nonzero_bits, sum_of
from rsmdist.kernels.cpu.random import uniform
from rsmdist.kernels.cpu.simd import FLOATS, kernel

Array = np.ndarray
Csr = tuple[Array, Array, Array]


@kernel
def take_rows(matrix: Csr, rows: Array) -> Csr:
    starts, columns, values = matrix
    new = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        new[i + 1] = new[i] + starts[row + 1] - starts[row]
    new_columns, new_values = np.empty(new[-1], np.int32), np.empty(new[-1], np.float32)
    for i, row in enumerate(rows):
        for k in range(new[i + 1] - new[i]):
            source, target = np.uint64(starts[row] + k), np.uint64(new[i] + k)
            new_columns[target], new_values[target] = columns[source], values[source]
    return new, new_columns, new_values


@kernel
def compress(dense: Array) -> Csr:
    rows, width = dense.shape
    starts = np.zeros(rows + 1, np.int64)
    columns, values = np.empty(dense.size, np.int32), np.empty(dense.size, np.float32)
    end, one = np.uint64(0), np.uint64(1)
    for row in range(rows):
        for left in range(0, width, 64):
            bits = np.uint64(0)
            if left + 64 <= width:
                bits = nonzero_bits(dense, row * width + left)
            else:
                for k in range(width - left):
                    bits |= np.uint64(dense[row, left + k] != 0) << np.uint64(k)
            while bits:
                column = np.uint64(left) + trailing_zeros(bits)  # type: ignore[call-arg]
                columns[end], values[end] = column, dense[row, column]
                end, bits = end + one, bits & (bits - one)
        starts[row + 1] = end
    return starts, columns[: starts[-1]], values[: starts[-1]]


@kernel
def drop_entries(matrix: Csr, keep: float, key: int) -> Csr:
    """Keep each entry with probability `keep`, scaled so that its expectation is unchanged."""
    starts, columns, values = matrix
    new, new_columns, new_values = np.zeros_like(starts), columns.copy(), values.copy()
    end, scale = np.uint64(0), np.float32(1 / keep)
    for row in range(len(starts) - 1):
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            new_columns[end], new_values[end] = columns[k], values[k] * scale
            end += np.uint64(uniform(key + np.int64(k)) < keep)  # type: ignore[arg-type]
        new[row + 1] = end
    return new, new_columns[: new[-1]], new_values[: new[-1]]


@kernel
def row_sums(matrix: Csr, first: int, last: int) -> Array:
    """Each row's sum over the columns `first:last`."""
    starts, columns, values = matrix
    out = np.empty(len(starts) - 1, np.float32)
    for row in range(len(out)):
        own = slice(starts[row], starts[row + 1])
        part = values[own][
            np.searchsorted(columns[own], first) : np.searchsorted(columns[own], last)
        ]
        whole = len(part) - len(part) % FLOATS
        out[row] = sum_of(part[:whole]) + part[whole:].sum()
    return out


@kernel
def column_sums(matrix: Csr, width: int) -> Array:
    _, columns, values = matrix
    out = np.zeros(width, np.float32)
    for k in range(len(columns)):
        out[np.uint64(columns[k])] += values[k]
    return out

"""A data set on a device, from which mini-batches are taken."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from rsmdist.kernels import cpu, gpu
from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.switch import tuned

SPARSE_BELOW = 0.6  # the share of non-zeros under which the sparse loops beat BLAS
CHUNK_CELLS = 2**23  # bounds a chunk of rows, were it made dense


class Rows(Protocol):
    shape: tuple[int, int]
    device: torch.device

    def take(self, index: Tensor) -> Batch: ...


class DenseRows:
    def __init__(self, values: Tensor) -> None:
        self.values, self.device = values, values.device
        self.shape = len(values), values.shape[1]

    def take(self, index: Tensor) -> Batch:
        return DenseBatch(self.values.index_select(0, index))


class DeviceRows:
    """Sparse on any device. Batches come out dense, by static shapes and without a host wait."""

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        self.shape, self.device = matrix.shape, device
        self.starts = torch.as_tensor(matrix.indptr.astype(np.int64), device=device)
        # One spare zero entry fills the slots that a batch does not need.
        self.columns = torch.as_tensor(np.append(matrix.indices, np.int32(0)), device=device)
        self.values = torch.as_tensor(np.append(matrix.data, np.float32(0)), device=device)
        self.most_entries = np.sort(np.diff(matrix.indptr))[::-1].cumsum()  # of n distinct rows

    def take(self, index: Tensor) -> Batch:
        if fused():
            entries = self.starts, self.columns, self.values
            return DenseBatch(*gpu.rows.take(*entries, self.shape[1], index))
        stops = self.starts[index + 1]
        ends = (stops - self.starts[index]).cumsum(0)
        slots = torch.arange(int(self.most_entries[len(index) - 1]), device=self.device)
        row = torch.searchsorted(ends, slots, right=True).clamp(max=len(index) - 1)
        entry = torch.where(slots < ends[-1], slots + (stops - ends)[row], len(self.values) - 1)
        out = torch.zeros(len(index) * self.shape[1], device=self.device)
        out.index_add_(0, row * self.shape[1] + self.columns[entry], self.values[entry])
        return DenseBatch(out.view(len(index), -1))


class Subset:
    def __init__(self, rows: Rows, numbers: np.ndarray) -> None:
        self.rows, self.numbers = rows, torch.as_tensor(numbers, device=rows.device)
        self.shape, self.device = (len(numbers), rows.shape[1]), rows.device

    def take(self, index: Tensor) -> Batch:
        return self.rows.take(self.numbers[index])


def to_rows(matrix: Matrix, device: torch.device) -> Rows:
    """The fastest form for this data on this device. It goes by the values, not by their format."""
    cells = matrix.shape[0] * matrix.shape[1]
    if isinstance(matrix, np.ndarray) and np.count_nonzero(matrix) >= SPARSE_BELOW * cells:
        return DenseRows(torch.tensor(np.ascontiguousarray(matrix, np.float32), device=device))
    csr = sp.csr_array(matrix, dtype=np.float32)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    if device.type == "cpu" and tuned():
        return cpu.batch.SparseRows(csr, expand=csr.nnz >= SPARSE_BELOW * cells)
    return DeviceRows(csr, device)


def chunks(rows: Rows) -> Iterator[Batch]:
    """All rows in order, in pieces of bounded size."""
    size = max(1, min(512, CHUNK_CELLS // rows.shape[1]))
    for index in torch.arange(rows.shape[0], device=rows.device).split(size):
        yield rows.take(index)

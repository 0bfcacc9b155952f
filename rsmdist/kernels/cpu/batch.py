"""Rows of counts that stay sparse, and their mini-batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Generator, Tensor

from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.cpu import sparse
from rsmdist.kernels.cpu.panels import sparse_product
from rsmdist.kernels.random import draw_key


@dataclass(frozen=True)
class SparseBatch:
    csr: sparse.Csr
    width: int

    def __len__(self) -> int:
        return len(self.csr[0]) - 1

    def dense(self) -> Tensor:
        return torch.from_numpy(sp.csr_array(self.csr[::-1], (len(self), self.width)).toarray())

    def like(self, values: Tensor) -> Self:
        return type(self)(sparse.compress(values.contiguous().numpy()), self.width)

    def stack(self, other: Self) -> Self:
        (starts, columns, values), below = self.csr, other.csr
        starts = np.concatenate([starts, below[0][1:] + starts[-1]])
        csr = starts, np.concatenate([columns, below[1]]), np.concatenate([values, below[2]])
        return type(self)(csr, self.width)

    def times(self, weights: Tensor, *, rough: bool = False) -> Tensor:
        return torch.from_numpy(sparse_product(self.csr, weights.contiguous().numpy()))

    def row_sums(self, columns: slice) -> Tensor:
        return torch.from_numpy(sparse.row_sums(self.csr, columns.start, columns.stop))

    def column_sums(self) -> Tensor:
        return torch.from_numpy(sparse.column_sums(self.csr, self.width))

    def squared_norms(self) -> Tensor:
        starts, columns, values = self.csr
        return torch.from_numpy(sparse.row_sums((starts, columns, values**2), 0, self.width))

    def dropout(self, rate: float, generator: Generator) -> Self:
        return type(self)(sparse.drop_entries(self.csr, 1 - rate, draw_key(generator)), self.width)


class SparseRows:
    """`expand` gives dense batches, for rows with few zeros."""

    def __init__(self, matrix: sp.csr_array, expand: bool = False) -> None:
        self.shape, self.device, self.expand = matrix.shape, torch.device("cpu"), expand
        columns, values = matrix.indices.astype(np.int32, copy=False).view(), matrix.data.view()
        columns.flags.writeable = values.flags.writeable = False  # as in Ray's shared memory
        self.csr = matrix.indptr.astype(np.int64), columns, values

    def take(self, index: Tensor) -> Batch:
        batch = SparseBatch(sparse.take_rows(self.csr, index.numpy()), self.shape[1])
        return DenseBatch(batch.dense()) if self.expand else batch

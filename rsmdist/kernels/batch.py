"""A mini-batch of rows, dense on any device or sparse on the CPU, behind one interface."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Generator, Tensor

from rsmdist.kernels import sparse
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.panels import sparse_product
from rsmdist.kernels.random import bernoulli, draw_key


@dataclass(frozen=True)
class DenseBatch:
    """The reference form."""

    values: Tensor

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def dense(self) -> Tensor:
        return self.values

    def like(self, values: Tensor) -> Self:
        """Other rows, held in the same form as these."""
        return type(self)(values)

    def stack(self, other: Self) -> Self:
        return type(self)(torch.cat([self.values, other.values]))

    def times(self, weights: Tensor, *, rough: bool = False) -> Tensor:
        return matmul(self.values, weights, rough=rough)

    def row_sums(self, columns: slice) -> Tensor:
        return self.values[:, columns].sum(1)

    def column_sums(self) -> Tensor:
        return self.values.sum(0)

    def squared_norms(self) -> Tensor:
        return self.values.square().sum(1)

    def dropout(self, rate: float, generator: Generator) -> Self:
        """Drop each entry with probability `rate`, and scale up the rest."""
        kept = bernoulli(torch.full_like(self.values, 1 - rate), generator)
        return type(self)(kept.mul_(self.values).div_(1 - rate))


@dataclass(frozen=True)
class SparseBatch:
    """The tuned form, for counts on the CPU."""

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


Batch = DenseBatch | SparseBatch

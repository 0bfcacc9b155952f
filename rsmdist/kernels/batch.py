"""A mini-batch of rows: one interface for every form that they are held in."""

from dataclasses import dataclass
from typing import Protocol, Self, cast

import torch
from torch import Generator, Tensor

from rsmdist.kernels import gpu
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.random import bernoulli


class Batch(Protocol):
    def __len__(self) -> int: ...
    @property
    def width(self) -> int: ...
    def dense(self) -> Tensor: ...
    def stack(self, other: Self) -> Self: ...
    def times(self, weights: Tensor, *, rough: bool = False) -> Tensor: ...
    def row_sums(self, columns: slice) -> Tensor: ...
    def column_sums(self) -> Tensor: ...
    def squared_norms(self) -> Tensor: ...

    def like(self, values: Tensor) -> Self:
        """Other rows, held in the same form as these."""

    def dropout(self, rate: float, generator: Generator) -> Self:
        """Drop each entry with probability `rate`, and scale up the rest."""


@dataclass(frozen=True)
class DenseBatch:
    """The plain form."""

    values: Tensor
    sums: Tensor | None = None  # of the rows, where they came for free

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def dense(self) -> Tensor:
        return self.values

    def like(self, values: Tensor) -> Self:
        return type(self)(values)

    def split(self, size: int) -> list[Self]:
        sums = [] if self.sums is None else [self.sums.split(size)]
        return list(map(type(self), self.values.split(size), *sums))

    def stack(self, other: Self) -> Self:
        return type(self)(torch.cat([self.values, other.values]))

    def times(self, weights: Tensor, *, rough: bool = False) -> Tensor:
        return matmul(self.values, weights, rough=rough)

    def row_sums(self, columns: slice) -> Tensor:
        whole = self.sums is not None and columns == slice(0, self.width)
        return cast(Tensor, self.sums) if whole else self.values[:, columns].sum(1)

    def column_sums(self) -> Tensor:
        return self.values.sum(0)

    def squared_norms(self) -> Tensor:
        return self.values.square().sum(1)

    def dropout(self, rate: float, generator: Generator) -> Self:
        if fused():
            return type(self)(*gpu.rows.dropout(self.values, rate))
        kept = bernoulli(torch.full_like(self.values, 1 - rate), generator)
        return type(self)(kept.mul_(self.values).div_(1 - rate))

"""A weight gradient that is not yet multiplied out, so that an update can build it block by block."""

from typing import NamedTuple

from torch import Tensor

from rsmdist.kernels.batch import Batch
from rsmdist.kernels.dense import matmul


class Outer(NamedTuple):
    """`batch.T @ factors + offsets.T @ totals`; the second term has a row for each wing."""

    batch: Batch
    factors: Tensor
    offsets: Tensor | None = None
    totals: Tensor | None = None
    noise: int | None = None  # a random key, for a gradient that is a sample and bears rounding

    def product(self) -> Tensor:
        return matmul(self.batch.dense().T, self.factors, rough=self.noise is not None)

    def dense(self) -> Tensor:
        if self.offsets is None or self.totals is None:
            return self.product()
        return self.product().addmm_(self.offsets.T, self.totals)

"""A layer's gradients, not yet multiplied out, so that an update can build them as it goes."""

from typing import NamedTuple

import torch
from torch import Tensor

from rsmdist.kernels.batch import Batch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.outer import Outer

Gradient = Tensor | Outer


class Slope(NamedTuple):
    """The gradient of sum(deltas * inputs). The other fields are those of the inputs."""

    batch: Batch
    deltas: Tensor
    unit: Tensor  # clamped to the length: the modified backpropagation of section 3.2
    sizes: Tensor
    offsets: Tensor | None

    def parts(self, noise: int | None = None) -> dict[str, Gradient]:
        totals = None if self.offsets is None else matmul(-self.sizes.T, self.deltas)
        weights = Outer(self.batch, self.deltas, self.offsets, totals, noise)
        return {"weights": weights, "bias": matmul(self.unit[None], self.deltas)[0]}


class Contrast(NamedTuple):
    """The gradient of F(fantasy) - F(data), summed over rows, from the hidden means of both."""

    data: Slope
    fantasy: Batch
    negative: Tensor
    hidden_offset: float
    with_unit: bool = True  # the thesis leaves the length out of the hidden bias's gradient
    noise: int | None = None  # see `Outer`

    def parts(self) -> dict[str, Gradient]:
        data, positive, unit, sizes, offsets = self.data
        deltas = torch.cat([positive - self.hidden_offset, self.hidden_offset - self.negative])
        twice = torch.cat([unit, unit]), torch.cat([sizes, sizes])
        parts = Slope(data.stack(self.fantasy), deltas, *twice, offsets).parts(self.noise)
        if not self.with_unit:
            parts["bias"] = (positive - self.negative).sum(0)
        return parts | {"visible_bias": data.column_sums() - self.fantasy.column_sums()}

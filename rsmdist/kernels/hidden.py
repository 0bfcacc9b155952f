"""The upward pass of a layer: its units' inputs, their means and their sampled states."""

from dataclasses import dataclass
from functools import cached_property

from torch import Generator, Tensor

from rsmdist.kernels import gpu
from rsmdist.kernels.batch import Batch
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.random import binomial


@dataclass
class Baseline:
    """The part of the inputs that the rows' sizes decide: `unit * bias - sizes @ shift`."""

    unit: Tensor  # (batch,)
    bias: Tensor  # (hidden,)
    sizes: Tensor  # (batch, wings)
    shift: Tensor | None  # (wings, hidden)

    @cached_property
    def dense(self) -> Tensor:
        total = self.unit[:, None] * self.bias
        return total if self.shift is None else total.addmm_(self.sizes, self.shift, alpha=-1)


@dataclass
class Inputs:
    """`batch @ weights + baseline` (Eq. 2.95), not yet multiplied out."""

    batch: Batch
    weights: Tensor
    baseline: Baseline
    rough: bool = False  # see `matmul`

    def dense(self) -> Tensor:
        if fused():
            return gpu.hidden.respond(self, 0, False)[0]
        return self.batch.times(self.weights, rough=self.rough).add_(self.baseline.dense)


def binomial_means(inputs: Tensor, levels: int) -> Tensor:
    chances = inputs.clamp(min=-30).sigmoid_()  # any lower, and products turn denormal and slow
    return chances.mul_(levels) if levels > 1 else chances


def binomial_response(
    inputs: Inputs, levels: int, generator: Generator | None
) -> tuple[Tensor, Tensor]:
    """The means of units with `levels` trials, and states drawn from them or else the means again."""
    if fused():
        return gpu.hidden.respond(inputs, levels, generator is not None)
    means = binomial_means(inputs.dense(), levels)
    return means, binomial(means, levels, generator) if generator else means

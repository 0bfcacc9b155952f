"""Optimiser steps. On the CPU, a sparse gradient is built and applied in a single pass."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.batch import Batch, SparseBatch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.panels import accumulate, aligned_zeros, tile_outer
from rsmdist.kernels.simd import FLOATS, kernel
from rsmdist.kernels.sparse import Csr
from rsmdist.kernels.threads import spread

Array = np.ndarray

BLOCK = 64  # the rows of a sparse gradient that exist at one time
TINY = np.float32(1e-30)  # a fading average stops here: denormal numbers are slow on many CPUs


class Outer(NamedTuple):
    """The gradient `batch.T @ factors`, not yet multiplied out."""

    batch: Batch
    factors: Tensor

    def dense(self) -> Tensor:
        return matmul(self.batch.dense().T, self.factors)


Gradient = Tensor | Outer


class Step(NamedTuple):
    """One step uphill, with g = gradient - decay * parameter:

    first  = momentum * first + g
    second = memory * second + g^2
    parameter += rate * first                           # at memory 0: Eq. B.6
    parameter += rate * first / (sqrt(second) + floor)  # Adam; `rate` holds its corrections
    """

    rate: float
    momentum: float
    memory: float = 0.0
    floor: float = 0.0
    decay: float = 0.0


def update(parameter: Tensor, moments: Tensor, gradient: Gradient, step: Step) -> None:
    """Apply `step` in place. `moments` stacks `first` and, for Adam, `second`."""
    if not parameter.is_cpu:
        plain_update(parameter, moments, gradient, step)
        return
    weights = parameter.numpy().reshape(-1, parameter.shape[-1])
    state = moments.numpy().reshape(-1, *weights.shape)
    numbers, work = np.array(step, np.float32), 10 * weights.size
    if isinstance(gradient, Outer) and isinstance(gradient.batch, SparseBatch):
        factors = gradient.factors.contiguous().numpy()
        by_word, panels = tile_outer(gradient.batch.csr, len(weights), factors)
        task = partial(_update_sparse, weights, state, by_word, panels, numbers)
        work += 2 * len(by_word[1]) * weights.shape[1]
    else:
        dense = gradient.dense() if isinstance(gradient, Outer) else gradient.contiguous()
        task = partial(_update_dense, weights, state, dense.numpy().reshape(weights.shape), numbers)
    spread(task, len(weights), BLOCK, work)


def plain_update(parameter: Tensor, moments: Tensor, gradient: Gradient, step: Step) -> None:
    dense = gradient.dense() if isinstance(gradient, Outer) else gradient
    dense = torch.add(dense, parameter, alpha=-step.decay)
    first = moments[0].mul_(step.momentum).add_(dense)
    if not step.memory:
        parameter.add_(first, alpha=step.rate)
    else:
        second = moments[1].mul_(step.memory).addcmul_(dense, dense)
        parameter.addcdiv_(first, second.sqrt().add_(step.floor), value=step.rate)


@kernel
def _update_run(weight: Array, first: Array, second: Array, gradient: Array, step: Array) -> None:
    """`plain_update` on a contiguous run of parameters. `second` is unused at `memory` 0."""
    rate, momentum, memory, floor, decay = step[0], step[1], step[2], step[3], step[4]
    for j in range(len(weight)):
        g = gradient[j] - decay * weight[j]
        change = momentum * first[j] + g
        first[j] = np.float32(0) if abs(change) < TINY else change
        if memory:
            second[j] = memory * second[j] + (g * g + TINY)
            change /= np.sqrt(second[j]) + floor
        weight[j] += rate * change


@kernel
def _update_dense(
    weights: Array, state: Array, gradient: Array, step: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        _update_run(weights[row], state[0, row], state[-1, row], gradient[row], step)


@kernel
def _update_sparse(
    weights: Array, state: Array, by_word: Csr, panels: Array, step: Array, start: int, stop: int
) -> None:
    stride = len(panels) * FLOATS + 16  # off a power of two, or rows would share their cache sets
    block = aligned_zeros(BLOCK * stride)
    for top in range(start, stop, BLOCK):
        count = min(BLOCK, stop - top)
        for column in range(len(panels)):
            for tile, panel in enumerate(panels[column]):
                out, first = block[column * FLOATS :], tile * len(weights) + top
                accumulate(by_word, first, count, panel, out, stride, tile == 0)
        for word in range(top, top + count):
            gradient = block[(word - top) * stride :]
            _update_run(weights[word], state[0, word], state[-1, word], gradient, step)

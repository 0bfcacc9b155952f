"""Optimiser steps that build a gradient of counts and apply it in a single pass."""

from functools import partial

import numpy as np
from torch import Tensor

from rsmdist.kernels.cpu.batch import SparseBatch
from rsmdist.kernels.cpu.integer import dots
from rsmdist.kernels.cpu.outer import as_bytes, as_shorts
from rsmdist.kernels.cpu.panels import accumulate, tile_outer
from rsmdist.kernels.cpu.shorts import SHORTS, accumulate_shorts
from rsmdist.kernels.cpu.simd import FLOATS, INTS, aligned_zeros, kernel, prefetch
from rsmdist.kernels.cpu.sparse import Csr
from rsmdist.kernels.gradients import Gradient
from rsmdist.kernels.outer import Outer
from rsmdist.kernels.threads import spread
from rsmdist.kernels.update import Step

Array = np.ndarray
Target = tuple[Array, Array, Array, Array, Array]  # weights, moments, offsets, totals, step

BLOCK = 64  # the rows of a gradient that exist at one time
TINY = np.float32(1e-30)  # a fading average stops here: denormal numbers are slow on many CPUs


def update(parameter: Tensor, moments: Tensor, gradient: Gradient, step: Step) -> None:
    weights = parameter.numpy().reshape(-1, parameter.shape[-1])
    state = moments.numpy().reshape(-1, *weights.shape)
    offsets, totals = np.empty((2, 0, 0), np.float32)
    if isinstance(gradient, Outer) and gradient.offsets is not None and gradient.totals is not None:
        offsets, totals = gradient.offsets.numpy(), gradient.totals.numpy()
    target = weights, state, offsets, totals, np.array(step, np.float32)
    work = 10 * weights.size
    if not isinstance(gradient, Outer):
        task = partial(_update_dense, target, gradient.contiguous().numpy().reshape(weights.shape))
    elif packed := as_bytes(gradient):
        task = partial(_update_bytes, target, *packed)
        work += len(gradient.batch) * weights.size // 4
    elif rounded := as_shorts(gradient):
        task = partial(_update_shorts, target, *rounded)
        work += len(rounded[0][1]) * weights.shape[1]
    elif isinstance(gradient.batch, SparseBatch):
        factors = gradient.factors.contiguous().numpy()
        task = partial(
            _update_sparse, target, *tile_outer(gradient.batch.csr, len(weights), factors)
        )
        work += 2 * len(gradient.batch.csr[1]) * weights.shape[1]
    else:
        task = partial(_update_dense, target, gradient.product().numpy())
    spread(task, len(weights), BLOCK, work)


@kernel
def _update_rows(target: Target, top: int, count: int, gradients: Array) -> None:
    """`plain_update` on `count` rows from `top`. The low-rank term is added into `gradients`."""
    weights, state, offsets, totals, step = target
    rate, momentum, memory, floor, decay = step[0], step[1], step[2], step[3], step[4]
    for i in range(count):
        row = np.uint64(top + i)
        for wing in range(len(offsets)):
            offset = offsets[wing, row]
            if offset != 0:
                for j in range(weights.shape[1]):
                    gradients[i, j] += offset * totals[wing, j]
        weight, first, second = weights[row], state[0, row], state[-1, row]
        for j in range(len(weight)):
            g = gradients[i, j] - decay * weight[j]
            change = momentum * first[j] + g
            first[j] = np.float32(0) if abs(change) < TINY else change
            if memory:
                second[j] = memory * second[j] + (g * g + TINY)
                change /= np.sqrt(second[j]) + floor
            weight[j] += rate * change


@kernel
def _update_dense(target: Target, gradient: Array, start: int, stop: int) -> None:
    _update_rows(target, start, stop - start, gradient[start:stop])


@kernel
def _update_sparse(target: Target, by_word: Csr, panels: Array, start: int, stop: int) -> None:
    stride = len(panels) * FLOATS + 16  # off a power of two, or rows would share their cache sets
    block = aligned_zeros(BLOCK * stride)
    for top in range(start, stop, BLOCK):
        count = min(BLOCK, stop - top)
        for column in range(len(panels)):
            for tile, panel in enumerate(panels[column]):
                out, first = block[column * FLOATS :], tile * len(target[0]) + top
                accumulate(by_word, first, count, panel, out, stride, tile == 0)
        _update_rows(target, top, count, block.reshape(BLOCK, stride))


@kernel
def _update_shorts(
    target: Target, by_word: Csr, panels: Array, unit: np.float32, start: int, stop: int
) -> None:
    stride = len(panels) * SHORTS + 16
    block = aligned_zeros(BLOCK * stride)
    for top in range(start, stop, BLOCK):
        count = min(BLOCK, stop - top)
        block[:] = 0
        for column in range(len(panels)):
            for tile, panel in enumerate(panels[column]):
                out, first = block[column * SHORTS :], tile * len(target[0]) + top
                accumulate_shorts(by_word, first, count, panel, unit, out, stride)
        _update_rows(target, top, count, block.reshape(BLOCK, stride))


@kernel
def _update_bytes(
    target: Target, by_word: Array, panels: Array, unit: float, start: int, stop: int
) -> None:
    stride, scale = len(panels) * INTS + 16, np.float32(unit)
    sums, row = aligned_zeros(BLOCK * stride).view(np.int32), aligned_zeros(stride).reshape(1, -1)
    weights, state = target[0], target[1]
    for top in range(start, stop, 16):
        ahead = top * weights.shape[1]
        for column in range(len(panels)):
            for i in range(0, 16, 4):  # the block's weights arrive meanwhile
                for _ in range(4 * INTS // FLOATS):
                    prefetch(weights, ahead)
                    for moment in range(len(state)):
                        prefetch(state, moment * weights.size + ahead)
                    ahead += FLOATS
                rows = by_word[top + i : top + i + 4]
                dots(rows, panels[column], sums, i * stride + column * INTS, stride)
        for i in range(min(16, stop - top)):
            source = sums[i * stride :]
            for j in range(stride):
                row[0, j] = scale * np.float32(source[j])
            _update_rows(target, top + i, 1, row)

"""A layer's gradients and its optimiser's step, in one launch."""

from collections.abc import Mapping

import triton
import triton.language as tl

from rsmdist.kernels.gpu.launching import block_of, blocks, dot, launch, wait_turn
from rsmdist.kernels.gradients import Contrast, Slope
from rsmdist.kernels.update import Learning

TILE = dict(
    VISIBLE=64, HIDDEN=64, DEPTH=32, SUMMED=32, HALF=False, FLIP=False, num_warps=4, num_stages=3
)


def update(gradients: Slope | Contrast, learning: Mapping[str, Learning]) -> None:
    own = gradients.data if isinstance(gradients, Contrast) else gradients
    positive, unit = own.deltas.contiguous(), own.unit
    against: tuple = (None, None, 0.0, None, None)
    if isinstance(gradients, Contrast):
        unit = unit if gradients.with_unit else None
        fantasy = gradients.fantasy.dense().contiguous()
        against = (
            fantasy,
            gradients.negative,
            float(gradients.hidden_offset),
            *learning["visible_bias"][:2],
        )
    centring = None, None
    if own.offsets is not None:
        deltas = positive - gradients.negative if isinstance(gradients, Contrast) else positive
        centring = own.offsets, own.sizes.T @ deltas
    (weights, moments, step), (bias, bias_moments, bias_step) = (
        learning["weights"],
        learning["bias"],
    )
    visible, hidden = weights.shape
    programs = blocks(visible, TILE["VISIBLE"]) * blocks(hidden, TILE["HIDDEN"])
    programs += blocks(hidden, TILE["SUMMED"]) + blocks(visible, TILE["SUMMED"]) * isinstance(
        gradients, Contrast
    )
    launch(
        _update, (programs,), weights, moments, bias, bias_moments,
        own.batch.dense().contiguous(), positive, unit, own.unit.stride(0), *against, *centring,
        step.rate, bias_step.rate, step.momentum, step.memory or None, step.floor, float(step.decay),
        len(positive), visible, hidden, own.sizes.shape[1], **TILE,
    )  # fmt: skip


@triton.jit(do_not_specialize=["apart", "rate", "bias_rate", "momentum", "floor", "rows", "wings"])
def _update(
    weights, moments, bias, bias_moments, data, positive, unit, apart,
    fantasy, negative, hidden_offset, visible_bias, visible_moments, offsets, totals,
    rate, bias_rate, momentum, memory, floor, decay, rows, visible, hidden, wings,
    VISIBLE: tl.constexpr, HIDDEN: tl.constexpr, DEPTH: tl.constexpr, SUMMED: tl.constexpr,
    HALF: tl.constexpr, FLIP: tl.constexpr, EARLY: tl.constexpr,
):  # fmt: skip
    """The first programs take the hidden bias, the next the visible one, and the rest the weights."""
    number, for_hidden, for_biases = (
        tl.program_id(0),
        tl.cdiv(hidden, SUMMED),
        tl.cdiv(hidden, SUMMED),
    )
    if fantasy is not None:
        for_biases += tl.cdiv(visible, SUMMED)
    wait_turn(EARLY)
    rate, bias_rate, momentum, floor = (
        tl.load(rate),
        tl.load(bias_rate),
        tl.load(momentum),
        tl.load(floor),
    )
    if number < for_hidden:
        own = block_of(number, SUMMED)
        sums = _column_sums(positive, negative, unit, apart, rows, hidden, own)
        _step(
            bias,
            bias_moments,
            own,
            own < hidden,
            hidden,
            sums,
            bias_rate,
            momentum,
            memory,
            floor,
            0.0,
        )
    elif number < for_biases:
        if fantasy is not None:
            own = block_of(number - for_hidden, SUMMED)
            sums = _column_sums(data, fantasy, None, 0, rows, visible, own)
            _step(
                visible_bias,
                visible_moments,
                own,
                own < visible,
                visible,
                sums,
                rate,
                momentum,
                memory,
                floor,
                0.0,
            )
    else:
        tile, wide = number - for_biases, tl.cdiv(hidden, HIDDEN)
        i, j = block_of(tile // wide, VISIBLE)[:, None], block_of(tile % wide, HIDDEN)[None, :]
        if FLIP:
            total = tl.zeros((HIDDEN, VISIBLE), tl.float32)
        else:
            total = tl.zeros((VISIBLE, HIDDEN), tl.float32)
        for first in range(0, rows, DEPTH):
            k = (first + tl.arange(0, DEPTH)).to(tl.int64)
            left, in_left = k[None, :] * visible + i, (k[None, :] < rows) & (i < visible)
            right, in_right = k[:, None] * hidden + j, (k[:, None] < rows) & (j < hidden)
            deltas = tl.load(positive + right, in_right, 0.0) - hidden_offset
            total = dot(tl.load(data + left, in_left, 0.0), deltas, total, HALF, FLIP)
            if fantasy is not None:
                deltas = hidden_offset - tl.load(negative + right, in_right, 0.0)
                total = dot(tl.load(fantasy + left, in_left, 0.0), deltas, total, HALF, FLIP)
        if FLIP:
            total = tl.trans(total)
        if offsets is not None:
            for wing in range(wings):
                offset = tl.load(offsets + wing * visible + i, i < visible)
                total -= offset * tl.load(totals + wing * hidden + j, j < hidden)
        inside, size = (i < visible) & (j < hidden), tl.cast(visible, tl.int64) * hidden
        _step(
            weights,
            moments,
            i * hidden + j,
            inside,
            size,
            total,
            rate,
            momentum,
            memory,
            floor,
            decay,
        )


@triton.jit
def _column_sums(above, below, factors, apart, rows, width, columns):
    """Of `factors * (above - below)`."""
    total = tl.zeros((128, columns.shape[0]), tl.float32)
    for first in range(0, rows, 128):
        k = (first + tl.arange(0, 128)).to(tl.int64)[:, None]
        cells, inside = k * width + columns[None, :], (k < rows) & (columns[None, :] < width)
        values = tl.load(above + cells, inside, 0.0)
        if below is not None:
            values -= tl.load(below + cells, inside, 0.0)
        if factors is not None:
            values *= tl.load(factors + k * apart, k < rows, 0.0)
        total += values
    return tl.sum(total, 0)


@triton.jit
def _step(parameter, moments, cells, inside, size, gradient, rate, momentum, memory, floor, decay):
    """See `Step`."""
    values, first = tl.load(parameter + cells, inside), tl.load(moments + cells, inside)
    gradient -= decay * values
    first = momentum * first + gradient
    change = rate * first
    if memory is not None:
        second = memory * tl.load(moments + size + cells, inside) + gradient * gradient
        tl.store(moments + size + cells, second, inside)
        change /= tl.sqrt(second) + floor
    tl.store(moments + cells, first, inside)
    tl.store(parameter + cells, values + change, inside)

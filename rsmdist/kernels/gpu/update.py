"""A layer's gradients and its optimiser's step, in one launch."""

from collections.abc import Mapping

import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.gpu.launching import blocks, half_dot, launch, wait_turn
from rsmdist.kernels.gradients import Contrast, Slope
from rsmdist.kernels.update import Learning

TILE = {"VISIBLE": 64, "HIDDEN": 64, "DEPTH": 32, "SUMMED": 64, "num_warps": 4, "num_stages": 1}


def update(gradients: Slope | Contrast, learning: Mapping[str, Learning]) -> None:
    own = gradients.data if isinstance(gradients, Contrast) else gradients
    positive = own.deltas.contiguous()
    unit: Tensor | None = own.unit
    against: tuple = (None, None, 0.0, None, None)
    visible, hidden = learning["weights"].parameter.shape
    programs = blocks(visible, TILE["VISIBLE"]) * blocks(hidden, TILE["HIDDEN"])
    programs += blocks(hidden, TILE["SUMMED"])
    if isinstance(gradients, Contrast):
        unit = unit if gradients.with_unit else None
        fantasy = gradients.fantasy.dense().contiguous(), gradients.negative
        against = *fantasy, float(gradients.hidden_offset), *learning["visible_bias"][:2]
        programs += blocks(visible, TILE["SUMMED"])
    centring: tuple = None, None
    if own.offsets is not None:
        deltas = positive - gradients.negative if isinstance(gradients, Contrast) else positive
        centring = own.offsets, own.sizes.T @ deltas.float()
    weights, moments, step = learning["weights"]
    bias, bias_moments, bias_step = learning["bias"]
    launch(
        _update, (programs,), weights, moments, bias, bias_moments,
        own.batch.dense().contiguous(), positive, unit, own.unit.stride(0), *against, *centring,
        step.rate, bias_step.rate, step.momentum, step.memory or None, step.floor, float(step.decay),
        len(positive), visible, hidden, own.sizes.shape[1], **TILE,
    )  # fmt: skip


@triton.jit(do_not_specialize=["apart", "rate", "bias_rate", "momentum", "floor", "rows", "wings"])
def _update(
    weights: tl.tensor, moments: tl.tensor, bias: tl.tensor, bias_moments: tl.tensor,
    data: tl.tensor, positive: tl.tensor, unit: tl.tensor, apart: tl.tensor, fantasy: tl.tensor,
    negative: tl.tensor, hidden_offset: tl.tensor, visible_bias: tl.tensor,
    visible_moments: tl.tensor, offsets: tl.tensor, totals: tl.tensor, rate: tl.tensor,
    bias_rate: tl.tensor, momentum: tl.tensor, memory: tl.tensor, floor: tl.tensor,
    decay: tl.tensor, rows: tl.tensor, visible: tl.tensor, hidden: tl.tensor, wings: tl.tensor,
    VISIBLE: tl.constexpr, HIDDEN: tl.constexpr, DEPTH: tl.constexpr, SUMMED: tl.constexpr,
    EARLY: tl.constexpr,
) -> None:  # fmt: skip
    """The first programs take the weights, the next the hidden bias, and the rest the visible one."""
    number, wide = tl.program_id(0), tl.cdiv(hidden, HIDDEN)
    for_weights, for_bias = tl.cdiv(visible, VISIBLE) * wide, tl.cdiv(hidden, SUMMED)
    wait_turn(EARLY)
    pace = tl.load(momentum), tl.load(floor)
    rate, bias_rate = tl.load(rate), tl.load(bias_rate)
    if number < for_weights:
        top, side = number // wide * VISIBLE, number % wide * HIDDEN
        i, j = tl.arange(0, VISIBLE)[:, None], tl.arange(0, HIDDEN)[None, :]
        in_visible, in_hidden, k = i < visible - top, j < hidden - side, tl.arange(0, DEPTH)
        left, right = k[None, :] * visible + i, k[:, None] * hidden + j
        total = tl.zeros((HIDDEN, VISIBLE), tl.float32)  # transposed, which multiplies faster
        for first in range(0, rows, DEPTH):
            row, in_rows = tl.cast(first, tl.int64), k < rows - first
            a, in_a = row * visible + top, in_rows[None, :] & in_visible
            b, in_b = row * hidden + side, in_rows[:, None] & in_hidden
            deltas = tl.load(positive + b + right, in_b, 0.0).to(tl.float32) - hidden_offset
            total = half_dot(deltas.T, tl.load(data + a + left, in_a, 0.0).T, total)
            if fantasy is not None:
                deltas = hidden_offset - tl.load(negative + b + right, in_b, 0.0).to(tl.float32)
                total = half_dot(deltas.T, tl.load(fantasy + a + left, in_a, 0.0).T, total)
        total = tl.trans(total)
        if offsets is not None:
            for wing in range(wings):
                offset = tl.load(offsets + wing * visible + top + i, in_visible)
                total -= offset * tl.load(totals + wing * hidden + side + j, in_hidden)
        corner, size = top.to(tl.int64) * hidden + side, tl.cast(visible, tl.int64) * hidden
        cells, inside = i * hidden + j, in_visible & in_hidden
        _step(
            weights + corner,
            moments + corner,
            cells,
            inside,
            size,
            total,
            rate,
            pace,
            memory,
            decay,
        )
    elif number < for_weights + for_bias:
        own = (number - for_weights) * SUMMED + tl.arange(0, SUMMED)
        sums = _column_sums(positive, negative, unit, apart, rows, hidden, own)
        _step(bias, bias_moments, own, own < hidden, hidden, sums, bias_rate, pace, memory, 0.0)
    elif fantasy is not None:
        own = (number - for_weights - for_bias) * SUMMED + tl.arange(0, SUMMED)
        sums = _column_sums(data, fantasy, None, 0, rows, visible, own)
        _step(
            visible_bias,
            visible_moments,
            own,
            own < visible,
            visible,
            sums,
            rate,
            pace,
            memory,
            0.0,
        )


@triton.jit
def _column_sums(
    above: tl.tensor, below: tl.tensor, factors: tl.tensor, apart: tl.tensor, rows: tl.tensor,
    width: tl.tensor, columns: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """Of `factors * (above - below)`."""
    total, k = tl.zeros((64, columns.shape[0]), tl.float32), tl.arange(0, 64)[:, None]
    cells = k * width + columns[None, :]
    for first in range(0, rows, 64):
        top, inside = tl.cast(first, tl.int64), (k < rows - first) & (columns[None, :] < width)
        values = tl.load(above + top * width + cells, inside, 0.0).to(tl.float32)
        if below is not None:
            values -= tl.load(below + top * width + cells, inside, 0.0)
        if factors is not None:
            values *= tl.load(factors + (top + k) * apart, k < rows - first, 0.0)
        total += values
    return tl.sum(total, 0)


@triton.jit
def _step(
    parameter: tl.tensor, moments: tl.tensor, cells: tl.tensor, inside: tl.tensor, size: tl.tensor,
    gradient: tl.tensor, rate: tl.tensor, pace: tl.tensor, memory: tl.tensor, decay: tl.tensor,
) -> None:  # fmt: skip
    """See `Step`."""
    momentum, floor = pace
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

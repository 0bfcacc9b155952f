"""An output layer's loss and its gradient, in one pass."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.gpu.launching import launch, wait_turn

MOST_CLASSES = 4096  # a row must fit in one program's registers


def softmax_loss(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    rows, classes = logits.shape
    losses, deltas = logits.new_empty(rows), torch.empty_like(logits := logits.contiguous())
    block = max(32, triton.next_power_of_2(classes))
    launch(_softmax_loss, (rows,), losses, deltas, logits, labels, smoothing, classes, BLOCK=block)
    return losses.sum(), deltas


@triton.jit(do_not_specialize=["labels", "classes"])
def _softmax_loss(
    losses: tl.tensor, deltas: tl.tensor, logits: tl.tensor, labels: tl.tensor,
    smoothing: tl.tensor, classes: tl.tensor, BLOCK: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    row, j = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    inside, cells = j < classes, row * classes + j
    wait_turn(EARLY)
    logs = tl.load(logits + cells, inside, float("-inf"))
    logs -= tl.max(logs)
    logs -= tl.log(tl.sum(tl.exp(logs)))
    wanted = tl.where(j == tl.load(labels + row), 1.0 - smoothing, 0.0) + smoothing / classes
    tl.store(losses + row, -tl.sum(wanted * tl.where(inside, logs, 0.0)))
    tl.store(deltas + cells, wanted - tl.exp(logs), inside)

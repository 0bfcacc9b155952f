"""Dense matrix products in tiles, by NumPy's BLAS or in bfloat16."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.threads import spread

TILE = 512  # fixed, so that BLAS sees the same calls at any thread count
BFLOAT16_FROM = 128  # along every side; below it, converting costs more than it saves


@cache
def native_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware. Emulation is hundreds of times slower."""
    return bool(
        torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
        and torch.cpu.get_capabilities().get("avx512_bf16")
    )


def matmul(left: Tensor, right: Tensor, rough: bool) -> Tensor:
    (rows, inner), columns = left.shape, right.shape[1]
    rough = rough and min(2 * rows, inner, columns) >= BFLOAT16_FROM and native_bfloat16()
    out = torch.empty(rows, columns)

    def tiles(start: int, stop: int) -> None:
        for first in range(start, stop, TILE):
            part = slice(first, first + TILE)
            if columns >= rows:
                _product(left, right[:, part], out[:, part], rough)
            else:
                _product(left[part], right, out[part], rough)

    spread(tiles, max(rows, columns), TILE, work=rows * inner * columns)
    return out


def _product(left: Tensor, right: Tensor, out: Tensor, rough: bool) -> None:
    if rough:
        out.copy_(left.bfloat16() @ right.bfloat16())
        return
    # NumPy's BLAS runs at full speed on AMD CPUs too, where PyTorch's does not.
    with np.errstate(all="ignore"):  # the training loop reports a diverged model
        np.matmul(left.numpy(), right.numpy(), out=out.numpy())

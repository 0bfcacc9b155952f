"""Dense matrix products."""

from torch import Tensor

from rsmdist.kernels import cpu
from rsmdist.kernels.switch import tuned


def matmul(left: Tensor, right: Tensor, *, rough: bool = False) -> Tensor:
    """`left @ right`. `rough` allows bfloat16, for products whose result feeds a sampler."""
    return cpu.dense.matmul(left, right, rough) if left.is_cpu and tuned() else left @ right

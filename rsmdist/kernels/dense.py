"""Dense matrix products."""

from torch import Tensor

from rsmdist.kernels import cpu, gpu
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.switch import tuned


def matmul(left: Tensor, right: Tensor, *, rough: bool = False) -> Tensor:
    """`left @ right`. `rough` allows bfloat16, for products whose result feeds a sampler."""
    if fused():  # a few long rows, such as a layer's offsets, suit cuBLAS better
        return gpu.products.product(left, right) if len(left) >= 16 else left @ right
    return cpu.dense.matmul(left, right, rough) if left.is_cpu and tuned() else left @ right


def affine(
    left: Tensor, offset: float, right: Tensor, bias: Tensor, *, rough: bool = False
) -> Tensor:
    """`(left - offset) @ right + bias`."""
    if fused():
        return gpu.products.product(left, right, offset, bias)
    return matmul(left - offset, right, rough=rough).add_(bias)

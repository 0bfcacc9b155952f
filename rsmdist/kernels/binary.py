"""The product of binary states with a weight matrix."""

from torch import Tensor

from rsmdist.kernels import cpu
from rsmdist.kernels.dense import affine
from rsmdist.kernels.switch import tuned


def binary_product(states: Tensor, offset: float, weights: Tensor, bias: Tensor) -> Tensor:
    """`(states - offset) @ weights.T + bias`, for states that are 0 or 1."""
    if states.is_cpu and tuned():
        form = cpu.binary if cpu.simd.AVX512 else cpu.subsets
        if form.suits(states, bias):
            return form.binary_product(states, offset, weights, bias)
    return affine(states, offset, weights.T, bias)

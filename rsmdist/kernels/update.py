"""Optimiser steps."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from rsmdist.kernels import cpu, gpu
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.gradients import Contrast, Gradient, Slope
from rsmdist.kernels.outer import Outer
from rsmdist.kernels.switch import tuned


class Step(NamedTuple):
    """One step uphill, with g = gradient - decay * parameter:

    first  = momentum * first + g
    second = memory * second + g^2
    parameter += rate * first                           # at memory 0: Eq. B.6
    parameter += rate * first / (sqrt(second) + floor)  # Adam; `rate` holds its corrections
    """

    rate: float | Tensor
    momentum: float | Tensor
    memory: float = 0.0
    floor: float | Tensor = 0.0
    decay: float = 0.0


class Learning(NamedTuple):
    parameter: Tensor
    moments: Tensor  # `first` and, for Adam, `second`
    step: Step


def update(gradients: Slope | Contrast, learning: Mapping[str, Learning]) -> None:
    """Apply each parameter's step, in place."""
    if fused():
        return gpu.update.update(gradients, learning)
    for name, gradient in gradients.parts().items():
        parameter, moments, step = learning[name]
        form = cpu.update.update if parameter.is_cpu and tuned() else plain_update
        form(parameter, moments, gradient, step)
    return None


def plain_update(parameter: Tensor, moments: Tensor, gradient: Gradient, step: Step) -> None:
    dense = gradient.dense() if isinstance(gradient, Outer) else gradient
    dense = torch.add(dense, parameter, alpha=-step.decay)
    first = moments[0].mul_(step.momentum).add_(dense)
    if not step.memory:
        parameter.add_(first * step.rate)
    else:
        second = moments[1].mul_(step.memory).addcmul_(dense, dense)
        parameter.addcdiv_(first, second.sqrt().add_(step.floor).div_(step.rate))

"""Momentum SGD (Eq. B.6) and Adam, over gradients that are summed across a mini-batch."""

import math

from torch import Tensor

from rsmdist.kernels.update import Gradient, Step, update
from rsmdist.models.settings import Finetuning, Pretraining

ADAM_MEMORY, ADAM_FLOOR = 0.999, 1e-8
EXPLOSION = 20  # times the first loss


class Optimizer:
    def __init__(
        self,
        parameters: dict[str, Tensor],
        settings: Pretraining | Finetuning,
        mean_length: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        self.parameters, self.settings, self.weight_decay = parameters, settings, weight_decay
        self.adam = settings.optimizer == "adam"
        # The length multiplies the hidden bias, and Adam's steps would not allow for that.
        self.bias_scale = 1 / max(mean_length, 1) if self.adam else 1.0
        self.moments = {n: p.new_zeros(1 + self.adam, *p.shape) for n, p in parameters.items()}
        self.steps = 0

    def ascend(self, gradients: dict[str, Gradient], rate: float) -> None:
        self.steps += 1
        momentum, batch_size = self.settings.momentum, self.settings.batch_size
        if self.adam:
            first = (1 - momentum) / (1 - momentum**self.steps)
            second = math.sqrt((1 - ADAM_MEMORY) / (1 - ADAM_MEMORY**self.steps))
            floor = ADAM_FLOOR * batch_size / second
            step = Step(rate * first / second, momentum, ADAM_MEMORY, floor)
        else:
            step = Step(rate / batch_size, momentum)
        special = {
            "weights": step._replace(decay=self.weight_decay * batch_size),
            "bias": step._replace(rate=step.rate * self.bias_scale),
        }
        for name, gradient in gradients.items():
            update(self.parameters[name], self.moments[name], gradient, special.get(name, step))


def diverged(losses: list[float]) -> bool:
    """Sigmoids bound the gradients, so a run can explode without ever reaching infinity."""
    return not abs(losses[-1]) <= EXPLOSION * max(abs(losses[0]), 1)

"""Momentum SGD (Eq. B.6) and Adam, over gradients that are summed across a mini-batch."""

import torch
from torch import Tensor

from rsmdist.kernels.update import Gradient, Step, update
from rsmdist.models.layer import to_arrays
from rsmdist.models.settings import Finetuning, Pretraining
from rsmdist.records import Record

ADAM_MEMORY, ADAM_FLOOR = 0.999, 1e-8
EXPLOSION = 20  # times the first loss


class Optimizer:
    def __init__(
        self, parameters: dict[str, Tensor], settings: Pretraining | Finetuning, bias_unit: float
    ) -> None:
        self.parameters, self.settings = parameters, settings
        self.adam = settings.optimizer == "adam"
        # An RSM's length multiplies its hidden bias, so the bias needs smaller steps than the
        # weights. The thesis' pre-training has them already: it leaves the length out.
        if self.adam:
            self.bias_scale = 10 / max(bias_unit, 10)
        else:
            self.bias_scale = 1 / max(bias_unit, 1) if isinstance(settings, Finetuning) else 1.0
        self.moments = {n: p.new_zeros(1 + self.adam, *p.shape) for n, p in parameters.items()}
        # What each moment would be after gradients of 1. On the device, so a graph can advance it.
        self.masses = parameters["bias"].new_zeros(2)

    def ascend(self, gradients: dict[str, Gradient], rate: float, momentum: float) -> None:
        batch_size = self.settings.batch_size
        if self.adam:
            masses = self.masses.numpy() if self.masses.is_cpu else self.masses
            masses[0], masses[1] = momentum * masses[0] + 1, ADAM_MEMORY * masses[1] + 1
            root = masses[1] ** 0.5
            floor = ADAM_FLOOR * batch_size * root
            step = Step(rate * root / masses[0], momentum, ADAM_MEMORY, floor)
        else:
            step = Step(rate / batch_size, momentum)
        special = {
            "weights": step._replace(decay=self.settings.weight_decay * batch_size),
            "bias": step._replace(rate=step.rate * self.bias_scale),
        }
        for name, gradient in gradients.items():
            update(self.parameters[name], self.moments[name], gradient, special.get(name, step))

    def state(self) -> Record:
        return to_arrays(self._tensors())

    def restore(self, state: Record) -> None:
        """Restores the parameters too, in place."""
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))

    def _tensors(self) -> dict[str, Tensor]:
        moments = {f"moments.{name}": value for name, value in self.moments.items()}
        return self.parameters | moments | {"masses": self.masses}


def diverged(losses: list[float]) -> bool:
    """Sigmoids bound the gradients, so a run can explode without ever reaching infinity."""
    return not abs(losses[-1]) <= EXPLOSION * max(abs(losses[0]), 1)

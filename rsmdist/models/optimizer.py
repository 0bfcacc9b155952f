"""Momentum SGD (Eq. B.6) and Adam, over gradients that are summed across a mini-batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.gradients import Contrast, Slope
from rsmdist.kernels.update import Learning, Step, update
from rsmdist.models.layer import to_arrays
from rsmdist.models.settings import Finetuning, Pretraining
from rsmdist.records import Record

ADAM_MEMORY, ADAM_FLOOR = 0.999, 1e-8
EXPLOSION = 20  # times the first loss
# Of one step: its rate, the bias's rate, the momentum and the floor.
Pace = Sequence[float] | Tensor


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
        self.masses = torch.zeros(2)  # what each moment would be after gradients of 1

    def paces(self, rates: Sequence[float], momentum: float) -> np.ndarray:
        """A `Pace` for each of the next steps, which have these learning rates."""
        batch_size, masses, out = self.settings.batch_size, self.masses.numpy(), []
        for rate in rates:
            if self.adam:
                masses[0], masses[1] = momentum * masses[0] + 1, ADAM_MEMORY * masses[1] + 1
                root = masses[1] ** 0.5
                rate, floor = rate * root / masses[0], ADAM_FLOOR * batch_size * root
            else:
                rate, floor = rate / batch_size, 0.0
            out.append((rate, rate * self.bias_scale, momentum, floor))
        return np.array(out, np.float64)

    def ascend(self, gradients: Slope | Contrast, pace: Pace) -> None:
        rate, bias_rate, momentum, floor = pace
        step = Step(rate, momentum, ADAM_MEMORY * self.adam, floor)
        special = {
            "weights": step._replace(decay=self.settings.weight_decay * self.settings.batch_size),
            "bias": step._replace(rate=bias_rate),
        }
        own = self.parameters.items()
        update(gradients, {n: Learning(p, self.moments[n], special.get(n, step)) for n, p in own})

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

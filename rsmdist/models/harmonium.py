"""A harmonium: visible wings and one hidden layer, conditionally independent given each other.

An RSM has one replicated-softmax wing, a DualRSM two, and a Bernoulli RBM one Bernoulli wing.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor

from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.binary import binary_product
from rsmdist.kernels.dense import affine
from rsmdist.models.layer import Layer
from rsmdist.models.units import Bernoulli
from rsmdist.records import Record


@dataclass
class Harmonium:
    """E(v, h) = -(h - hidden_offset) . layer.inputs(v) - v . visible_bias; Eqs. 2.94 and 3.7."""

    layer: Layer
    visible_bias: Tensor
    hidden_offset: float = 0.0

    def visible_inputs(self, hidden: Tensor, *, rough: bool = False) -> Tensor:
        weights = self.layer.weights.T
        return affine(hidden, self.hidden_offset, weights, self.visible_bias, rough=rough)

    def sample_visible(self, hidden: Tensor, sizes: Tensor, generator: Generator) -> Tensor:
        """Given sampled hidden states, each wing draws by itself; Eqs. 2.96, 3.8 and 3.9."""
        if isinstance(self.layer.units, Bernoulli):
            inputs = binary_product(
                hidden, self.hidden_offset, self.layer.weights, self.visible_bias
            )
        else:
            inputs = self.visible_inputs(hidden, rough=True)
        parts = [
            wing.units.sample(inputs[:, wing.columns], sizes[:, i], generator)
            for i, wing in enumerate(self.layer.wings)
        ]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    def dream(self, sizes: Tensor, steps: int, generator: Generator) -> Tensor:
        """Visible rows of the given sizes, after `steps` of Gibbs sampling from resting units."""
        baseline = self.layer.baseline(sizes)
        means = self.layer.mean(torch.zeros_like(baseline.dense))
        for _ in range(steps):
            hidden = self.layer.units.sample_around(means, generator)
            visible = self.sample_visible(hidden, sizes, generator)
            means = self.layer.mean(self.layer.inputs(DenseBatch(visible), baseline))
        return visible

    def free_energy(self, batch: Batch) -> Tensor:
        """-log p(v), up to a constant that depends on the row's lengths alone."""
        layer, visible = self.layer, batch.dense()
        inputs = layer.inputs(batch, layer.baseline(layer.sizes(batch)))
        hidden = layer.units.log_partition(inputs, inputs.new_ones(len(inputs)))
        base = sum(wing.units.log_base(visible[:, wing.columns]) for wing in layer.wings)
        return self.hidden_offset * inputs.sum(1) - hidden - visible @ self.visible_bias - base

    def reconstruction_loss(self, batch: Batch) -> Tensor:
        """-log p(v | E[h | v]) for each word, or for each unit. A training curve, no likelihood."""
        visible, sizes = batch.dense(), self.layer.sizes(batch)
        inputs = self.visible_inputs(self.layer.forward(batch), rough=True)
        loss, amount = inputs.new_zeros(()), inputs.new_zeros(())
        for (units, columns), size in zip(self.layer.wings, sizes.T, strict=True):
            loss -= units.log_probability(visible[:, columns], inputs[:, columns], size).sum()
            amount += size.sum() if units.has_length else visible[:, columns].numel()
        return loss / amount.clamp(min=1)

    def parameters(self) -> dict[str, Tensor]:
        return self.layer.parameters() | {"visible_bias": self.visible_bias}

    def state(self) -> Record:
        own = {"visible_bias": self.visible_bias.cpu().numpy(), "hidden_offset": self.hidden_offset}
        return self.layer.state() | own

    @classmethod
    def from_state(cls, state: Record, device: torch.device) -> Self:
        visible_bias = torch.tensor(state["visible_bias"], device=device)
        return cls(Layer.from_state(state, device), visible_bias, state["hidden_offset"])

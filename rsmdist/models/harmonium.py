"""A harmonium: visible wings and one hidden layer, conditionally independent given each other.

An RSM has one replicated-softmax wing, a DualRSM two, and a Bernoulli RBM one Bernoulli wing.
"""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from rsmdist.kernels.batch import Batch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.update import Gradient
from rsmdist.models.layer import Layer


@dataclass
class Harmonium:
    """E(v, h) = -(h - hidden_offset) . layer.inputs(v) - v . visible_bias; Eqs. 2.94 and 3.7."""

    layer: Layer
    visible_bias: Tensor
    hidden_offset: float = 0.0

    def visible_inputs(self, hidden: Tensor, *, rough: bool = False) -> Tensor:
        centred = hidden - self.hidden_offset
        return matmul(centred, self.layer.weights.T, rough=rough).add_(self.visible_bias)

    def sample_hidden(self, inputs: Tensor, generator: Generator) -> Tensor:
        return self.layer.units.sample(inputs, inputs.new_ones(len(inputs)), generator)

    def sample_visible(self, hidden: Tensor, sizes: Tensor, generator: Generator) -> Tensor:
        """Each wing draws from its own distribution; Eqs. 2.96, 3.8 and 3.9."""
        from rsmdist.kernels.binary import binary_product
        inputs = binary_product(hidden, self.hidden_offset, self.layer.weights, self.visible_bias)
        parts = [
            wing.units.sample(inputs[:, wing.columns], size, generator)
            for wing, size in zip(self.layer.wings, sizes.T, strict=True)
        ]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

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
        inputs = self.visible_inputs(self.layer.forward(batch))
        loss, amount = inputs.new_zeros(()), inputs.new_zeros(())
        for (units, columns), size in zip(self.layer.wings, sizes.T, strict=True):
            loss -= units.log_probability(visible[:, columns], inputs[:, columns], size).sum()
            amount += size.sum() if units.has_length else visible[:, columns].numel()
        return loss / amount.clamp(min=1)

    def contrast(
        self, data: Batch, positive: Tensor, fantasy: Batch, negative: Tensor, sizes: Tensor
    ) -> dict[str, Gradient]:
        """The gradient of F(fantasy) - F(data), given the hidden means of both, summed over rows."""
        deltas = torch.cat([positive - self.hidden_offset, self.hidden_offset - negative])
        gradients = self.layer.gradients(data.stack(fantasy), torch.cat([sizes, sizes]), deltas, int(torch.randint(2**60,())))
        return gradients | {"visible_bias": data.column_sums() - fantasy.column_sums()}

    def parameters(self) -> dict[str, Tensor]:
        return self.layer.parameters() | {"visible_bias": self.visible_bias}

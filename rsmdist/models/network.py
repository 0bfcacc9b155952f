"""A feed-forward classifier: pre-trained layers under a softmax or sigmoid output layer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.rows import Rows, chunks
from rsmdist.kernels.threads import own_threads
from rsmdist.models.layer import Layer


@dataclass
class Network:
    layers: list[Layer]  # the last is the output layer

    def logits(self, batch: Batch) -> Tensor:
        *hidden, output = self.layers
        for layer in hidden:
            batch = DenseBatch(layer.forward(batch))
        return output.inputs(batch, output.baseline(output.sizes(batch)))

    @own_threads()
    def scores(self, rows: Rows) -> np.ndarray:
        """(rows, classes) logits."""
        return torch.cat([self.logits(batch) for batch in chunks(rows)]).cpu().numpy()

    def copy(self, device: torch.device | None = None) -> Self:
        return type(self)([layer.copy(device) for layer in self.layers])

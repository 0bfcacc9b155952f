"""Feed-forward stacks of layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.rows import Rows, chunks, to_rows
from rsmdist.kernels.threads import own_threads
from rsmdist.models.layer import Layer
from rsmdist.records import Record, prefixed, section


@dataclass
class Network:
    """Gives the top layer's means, or with `logits` its inputs."""

    layers: Sequence[Layer]
    logits: bool = False

    def forward(self, batch: Batch) -> torch.Tensor:
        *below, top = self.layers
        for layer in below:
            batch = DenseBatch(layer.forward(batch))
        inputs = top.inputs(batch, top.baseline(top.sizes(batch)))
        return inputs if self.logits else top.mean(inputs)

    @own_threads()
    def outputs(self, rows: Rows) -> np.ndarray:
        out, done = np.empty((rows.shape[0], len(self.layers[-1].bias)), np.float32), 0
        for batch in chunks(rows):
            out[done : done + len(batch)] = self.forward(batch).cpu().numpy()
            done += len(batch)
        return out

    def apply(self, matrix: Matrix) -> np.ndarray:
        return self.outputs(to_rows(matrix, self.layers[0].weights.device))

    def copy(self, device: torch.device | None = None) -> Self:
        return type(self)([layer.copy(device) for layer in self.layers], self.logits)

    def state(self) -> Record:
        state: Record = {"depth": len(self.layers), "logits": self.logits}
        for i, layer in enumerate(self.layers):
            state |= prefixed(i, layer.state())
        return state

    @classmethod
    def from_state(cls, state: Record, device: torch.device) -> Self:
        layers = [Layer.from_state(section(i, state), device) for i in range(state["depth"])]
        return cls(layers, state["logits"])

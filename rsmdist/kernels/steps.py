"""An epoch's training steps: one at a time, or on a GPU in runs that replay from CUDA graphs."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.kernels import gpu
from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.devices import trusted
from rsmdist.kernels.fusing import fusing
from rsmdist.kernels.rows import CHUNK_CELLS, Rows

RUN = 16  # steps in a graph; more would save little, and take longer to capture


class Steps:
    def __init__(self, rows: Rows, batch_size: int, generator: Generator) -> None:
        self.rows, self.batch_size, self.generator = rows, batch_size, generator
        self.count = -(-rows.shape[0] // batch_size)  # in an epoch
        self.fused = trusted(rows.device, "training")
        if self.fused:
            self.runs, self.measures = gpu.graphs.Graphs(generator), gpu.graphs.Graphs(generator)

    def epoch(self, step: Callable[[Batch, Tensor, Any], None], paces: np.ndarray) -> None:
        """Call `step` with each batch, its rows' numbers and its row of `paces`.

        A graph fixes all other numbers, so `paces` must hold whatever changes from step to step.
        """
        rows, size = self.rows, self.batch_size

        def run(order: Tensor, paces: Tensor) -> None:
            with fusing(self.generator, rows.device):
                batches = cast(DenseBatch, rows.take(order)).split(size)
                for inputs in zip(batches, order.split(size), paces, strict=True):
                    step(*inputs)

        table = torch.tensor(paces, dtype=torch.float32, device=rows.device) if self.fused else None
        order = torch.randperm(rows.shape[0], device=rows.device, generator=self.generator)
        if table is None:
            for index, pace in zip(order.split(size), paces.tolist(), strict=True):
                step(rows.take(index), index, pace)
        else:
            steps = max(1, min(RUN, CHUNK_CELLS // (size * rows.shape[1])))
            for inputs in zip(order.split(steps * size), table.split(steps), strict=True):
                self.runs(run, *inputs)

    def measure(self, function: Callable[[], Tensor]) -> float:
        """For one and the same function after each epoch."""
        return float(self.measures(function) if self.fused else function())

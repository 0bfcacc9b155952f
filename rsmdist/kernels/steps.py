"""An epoch's training steps: one at a time, or on a GPU in runs that replay from CUDA graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.kernels import gpu
from rsmdist.kernels.devices import trusted
from rsmdist.kernels.fusing import fusing
from rsmdist.kernels.rows import Rows

RUN = 16  # steps in a graph; more would save little, and take longer to capture


class Steps:
    def __init__(self, rows: Rows, batch_size: int, generator: Generator) -> None:
        self.rows, self.batch_size, self.generator = rows, batch_size, generator
        self.count = -(-rows.shape[0] // batch_size)  # in an epoch
        self.fused = trusted(rows.device, "training")
        if self.fused:
            self.runs, self.measures = gpu.graphs.Graphs(generator), gpu.graphs.Graphs(generator)

    def epoch(self, step: Callable[[Tensor, Any], None], paces: np.ndarray) -> None:
        """Call `step` with each batch's row numbers, and with its row of `paces`.

        A graph fixes all other numbers, so `paces` must hold whatever changes from step to step.
        """
        device, size = self.rows.device, self.batch_size

        def run(order: Tensor, paces: Any) -> None:
            for index, pace in zip(order.split(size), paces, strict=True):
                step(index, pace)

        def fused_run(order: Tensor, paces: Tensor) -> None:
            with fusing(self.generator, device):
                run(order, paces)

        table = torch.tensor(paces, dtype=torch.float32, device=device) if self.fused else None
        order = torch.randperm(self.rows.shape[0], device=device, generator=self.generator)
        if table is None:
            return run(order, paces.tolist())
        for inputs in zip(order.split(RUN * size), table.split(RUN), strict=True):
            self.runs(fused_run, *inputs)

    def measure(self, function: Callable[[], Tensor]) -> float:
        """For one and the same function after each epoch."""
        return float(self.measures(function) if self.fused else function())

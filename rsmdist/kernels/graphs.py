"""Replay of a training step from a CUDA graph. It has never run on a GPU, so it is opt-in."""

import os
from collections.abc import Callable

import torch
from torch import Generator, Tensor

WARM_UP = 3  # real steps before a capture, so that libraries have made their workspaces


def wanted(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get("RSMDIST_CUDA_GRAPHS") == "1"


class Replayed:
    """`step(index)`, captured once for each batch size. It must keep all state on the device."""

    def __init__(self, step: Callable[[Tensor], None], generator: Generator) -> None:
        self.step, self.generator = step, generator
        self.calls: dict[int, int] = {}
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def __call__(self, index: Tensor) -> None:
        size = len(index)
        self.calls[size] = self.calls.get(size, 0) + 1
        if self.calls[size] <= WARM_UP:
            self.step(index)
            return
        if size not in self.graphs:
            graph, slot = self.graphs[size] = torch.cuda.CUDAGraph(), index.clone()
            graph.register_generator_state(self.generator)
            with torch.cuda.graph(graph):
                self.step(slot)
        graph, slot = self.graphs[size]
        slot.copy_(index)
        graph.replay()

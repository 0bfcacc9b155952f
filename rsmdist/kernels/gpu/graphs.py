"""CUDA graphs, which launch a whole run of kernels at the cost of one."""

import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor


class Graphs:
    """Calls one function again and again. It must keep its state on the device, and never wait.

    For each shape of the inputs, the first call is an ordinary one, which compiles and loads the
    kernels. The second is captured, and later ones are replayed.
    """

    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self.captured: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor], Any] | None] = {}

    def __call__(self, function: Callable[..., Any], *inputs: Tensor) -> Any:
        if (shapes := tuple(own.shape for own in inputs)) not in self.captured:
            self.captured[shapes] = None
            return function(*inputs)
        with torch.cuda.device(self.generator.device):
            found = self.captured[shapes] = self.captured[shapes] or self._capture(function, inputs)
            graph, slots, result = found
            for slot, own in zip(slots, inputs, strict=True):
                slot.copy_(own)
            graph.replay()
        return result

    def _capture(self, function: Callable[..., Any], inputs: tuple[Tensor, ...]) -> tuple:
        graph, slots = torch.cuda.CUDAGraph(), [own.clone() for own in inputs]
        graph.register_generator_state(self.generator)
        collecting = gc.isenabled()
        gc.disable()  # freeing another graph now would spoil this one
        try:
            with torch.cuda.graph(
                graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"
            ):
                return graph, slots, function(*slots)
        finally:
            if collecting:
                gc.enable()

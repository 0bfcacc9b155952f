"""What the nodes offer, and what a worker may use of it."""

import math
import os
import time
from typing import TYPE_CHECKING, NamedTuple

import ray

from rsmdist.records import Record

if TYPE_CHECKING:
    import torch

NO_CUDA = (
    "A worker was given a GPU but PyTorch there has no CUDA, so it used the CPU. "
    "Check that node's NVIDIA driver and its build of PyTorch."
)


class Node(NamedTuple):
    cpus: float
    gpus: float
    memory: float
    id: str = ""
    launched: bool = False  # by an autoscaler, which may launch more

    def slots(self, share: float, memory: int = 0) -> int:
        """How many jobs of one CPU, this share of a GPU and this memory one node runs at once."""
        by_gpus = self.gpus * int(1 / share) if share else math.inf
        return int(min(self.cpus, by_gpus, self.memory // memory if memory else math.inf))


def live_nodes() -> list[Node]:
    return [_node(node) for node in ray.nodes() if node["Alive"]]


def _node(node: dict) -> Node:
    cpus, gpus, memory = (node["Resources"].get(name, 0) for name in ("CPU", "GPU", "memory"))
    return Node(cpus, gpus, memory, node["NodeID"], "ray.io/node-group" in node["Labels"])


def my_device() -> torch.device:
    """A worker sees every GPU, so it goes by what Ray gave it."""
    import torch

    return torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")


def whereabouts() -> Record:
    """A worker's output never reaches the user, so a `note` travels with its results, a line each."""
    gpus = [str(gpu) for gpu in ray.get_gpu_ids()]
    worker = {"node": ray.util.get_node_ip_address(), "process": os.getpid(), "gpus": gpus}
    return worker | (_gpu_facts() if gpus else {"device": "cpu"})


def _gpu_facts() -> Record:
    import torch

    from rsmdist.kernels.devices import faults

    if (device := my_device()).type == "cpu":
        return {"device": "cpu", "note": NO_CUDA}
    card = torch.cuda.get_device_properties(0)
    facts = {"device": "cuda", "gpu_name": card.name, "gpu_memory": card.total_memory}
    return facts | ({"note": note} if (note := "\n".join(faults(device))) else {})


class IdleCores:
    """A worker reserves one core, and borrows its share of those that nothing has reserved.

    Ray says only how many are reserved in the whole cluster, so they all count as this node's.
    """

    def __init__(self) -> None:
        own, self.checked = ray.get_runtime_context().get_node_id(), 0.0
        self.total = next(n["Resources"].get("CPU", 1) for n in ray.nodes() if n["NodeID"] == own)

    def __call__(self) -> None:
        from rsmdist.kernels.threads import set_threads

        if time.monotonic() - self.checked > 1:
            self.checked = time.monotonic()
            everything, free = ray.cluster_resources(), ray.available_resources()
            reserved = everything.get("CPU", 0) - free.get("CPU", 0)
            set_threads(max(1, int(self.total // max(1, reserved))))

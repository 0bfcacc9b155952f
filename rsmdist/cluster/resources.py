"""How much of the cluster there is, and what a worker may use of it."""

import math
import os
import time
from typing import TYPE_CHECKING, NamedTuple

import ray

from rsmdist.errors import InputError
from rsmdist.progress import say

if TYPE_CHECKING:
    import torch

TRIALS_PER_GPU = 4


class Node(NamedTuple):
    cpus: float
    gpus: float
    memory: float

    def slots(self, share: float, memory: int = 0) -> int:
        """How many jobs of one CPU, this share of a GPU and this memory one node runs at once."""
        by_gpus = self.gpus * int(1 / share) if share else math.inf
        return int(min(self.cpus, by_gpus, self.memory // memory if memory else math.inf))


def live_nodes() -> list[Node]:
    offers = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return [Node(*(own.get(name, 0) for name in ("CPU", "GPU", "memory"))) for own in offers]


def await_workers() -> None:
    if ray.cluster_resources().get("CPU"):
        return
    say("The cluster has no worker yet. Asking for one, and waiting.")
    ray.get(ray.remote(num_cpus=1)(lambda: None).remote())  # a waiting task wakes the autoscaler


def gpu_share(wanted: float | None, jobs: int) -> float:
    """Each job's part of a GPU: by default, the largest at which all jobs run at once."""
    nodes = [node for node in live_nodes() if node.gpus and node.cpus]
    if wanted and not nodes:
        raise InputError(
            f"resources.gpus_per_trial is {wanted:g}, but no node has both a GPU and a CPU. "
            "Add one, or leave the setting out."
        )
    if wanted is not None or not nodes:
        return wanted or 0.0
    per_gpu = math.ceil(jobs / sum(node.gpus for node in nodes))
    cpus_per_gpu = min(node.cpus // node.gpus for node in nodes)
    sharing = max(1, min(per_gpu, cpus_per_gpu, TRIALS_PER_GPU))
    return math.floor(1e4 / sharing) / 1e4  # Ray's precision


def slots(share: float, memory: int = 0) -> int:
    return sum(node.slots(share, memory) for node in live_nodes())


def my_device() -> "torch.device":
    """A worker sees every GPU, so it goes by what Ray gave it."""
    import torch

    return torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")


def whereabouts() -> dict:
    gpus = [str(gpu) for gpu in ray.get_gpu_ids()]
    return {"node": ray.util.get_node_ip_address(), "process": os.getpid(), "gpus": gpus}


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

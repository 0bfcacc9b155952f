"""How much of the cluster there is, and what a worker may use of it."""

import math
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import ray
from ray._private import state

from rsmdist.errors import InputError
from rsmdist.progress import say

if TYPE_CHECKING:
    import torch

TRIALS_PER_GPU = 4


class NodeType(NamedTuple):
    cpus: float
    gpus: float
    memory: float  # 0 if the autoscaler has not been told
    nodes: int

    @classmethod
    def having(cls, resources: Mapping[str, float], nodes: int) -> "NodeType":
        cpus, gpus, memory = (resources.get(name, 0) for name in ("CPU", "GPU", "memory"))
        return cls(cpus, gpus, memory, nodes)

    def slots(self, share: float, memory: int = 0) -> int:
        """How many jobs of one CPU, this share of a GPU and this memory one node runs at once."""
        by_gpus = self.gpus * int(1 / share) if share else math.inf
        return int(min(self.cpus, by_gpus, self.memory // memory if memory else math.inf))


def node_types() -> list[NodeType]:
    """The nodes that are alive, or on an autoscaling cluster the most that there can be."""
    if config := state.state.get_cluster_config():
        groups = [
            (g.resources, g.max_count if g.max_count >= 0 else 100)
            for g in config.node_group_configs
        ]
        if types := [NodeType.having(r, count) for r, count in groups if count and r.get("CPU")]:
            return types
    return [NodeType.having(n["Resources"], 1) for n in ray.nodes() if n["Alive"]]


def await_workers() -> None:
    if ray.cluster_resources().get("CPU"):
        return
    say("The cluster has no worker yet. Asking for one, and waiting.")
    ray.get(ray.remote(num_cpus=1)(lambda: None).remote())  # a waiting task wakes the autoscaler


def gpu_share(wanted: float | None, jobs: int) -> float:
    """Each job's part of a GPU: by default, the largest at which all jobs run at once."""
    types = [node for node in node_types() if node.gpus and node.cpus]
    if wanted and not types:
        raise InputError(
            f"resources.gpus_per_trial is {wanted:g}, but no node has both a GPU and a CPU. "
            "Add one, or leave the setting out."
        )
    if wanted is not None or not types:
        return wanted or 0.0
    per_gpu = math.ceil(jobs / sum(node.gpus * node.nodes for node in types))
    cpus_per_gpu = min(node.cpus // node.gpus for node in types)
    sharing = max(1, min(per_gpu, cpus_per_gpu, TRIALS_PER_GPU))
    return math.floor(1e4 / sharing) / 1e4  # Ray's precision


def slots(share: float, memory: int = 0) -> int:
    return sum(node.nodes * node.slots(share, memory) for node in node_types())


def my_device() -> "torch.device":
    """A worker sees every GPU, so it goes by what Ray gave it."""
    import torch

    return torch.device("cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu")


def whereabouts() -> dict:
    gpus = [str(gpu) for gpu in ray.get_gpu_ids()]
    return {"node": ray.util.get_node_ip_address(), "process": os.getpid(), "gpus": gpus}


class IdleCores:
    """A worker reserves one core, and borrows its share of those that nothing has reserved."""

    def __init__(self) -> None:
        self.node, self.checked = ray.get_runtime_context().get_node_id(), 0.0
        self.total = state.total_resources_per_node()[self.node].get("CPU", 1)

    def __call__(self) -> None:
        from rsmdist.kernels.threads import set_threads

        if time.monotonic() - self.checked > 1:
            self.checked = time.monotonic()
            free = state.available_resources_per_node().get(self.node, {}).get("CPU", 0)
            set_threads(int(self.total // max(1, self.total - free)))

"""The driver's view of a cluster whose nodes come and go."""

import math
import time
from collections.abc import Callable
from functools import cache

from rsmdist.cluster.resources import Node, live_nodes
from rsmdist.errors import InputError
from rsmdist.progress import say
from rsmdist.records import Record

JOBS_PER_GPU = 4
USUAL_GPU_MEMORY = 15e9  # bytes, until a worker has seen a card: a T4, the least that clouds rent
REFRESH = 1.0  # seconds
TOO_LARGE = "It fits in no GPU. Use fewer words or hidden units."


class Capacity:
    def __init__(
        self, wanted: float | None, joined: bool, survey: Callable[[], list[Node]] = live_nodes
    ) -> None:
        """`wanted` is `resources.gpus_per_trial`. Only a cluster that was `joined` can grow."""
        self.wanted, self.joined, self._survey = wanted, joined, survey
        self.slots, self.say_once = cache(self._slots), cache(say)
        self.nodes, self._surveyed = survey(), -math.inf
        self._gpu_memories: set[int] = set()

    def refresh(self) -> bool:
        """Look at the nodes again if that is due, and say whether it was."""
        if due := time.monotonic() - self._surveyed > REFRESH:
            self.nodes, self._surveyed = self._survey(), time.monotonic()
            self.slots.cache_clear()
        return due

    def _slots(self, share: float, memory: int = 0) -> int:
        return sum(node.slots(share, memory) for node in self.nodes)

    def share(self, jobs: int, need: int = 0) -> float:
        """A job's part of a GPU: the largest at which all run at once, and room for its bytes."""
        if self.wanted is not None:
            return self.wanted
        nodes = [node for node in self.nodes if node.gpus and node.cpus]
        by_jobs = math.ceil(jobs / (sum(node.gpus for node in nodes) or 1))
        by_size = min(self._gpu_memories, default=USUAL_GPU_MEMORY) // max(1, need)
        sharing = min(JOBS_PER_GPU, by_jobs, by_size, *(n.cpus // n.gpus for n in nodes))
        return math.floor(1e4 / max(1, sharing)) / 1e4  # Ray's precision

    def doubled(self, share: float) -> float:
        """For a job that ran out of GPU memory."""
        share = min(1.0, 2 * share)
        self.say_once(f"Some work ran out of GPU memory, and now gets {share:g} of a GPU.")
        return share

    def await_gpu(self) -> None:
        """Says why nothing happens, if the work insists on a GPU and there is none."""
        if self.wanted and not self.slots(1.0):
            self.say_once("The cluster has no GPU at present. Asking for one, and waiting.")

    def hear(self, worker: Record) -> None:
        """Take in what a worker says of itself."""
        for note in worker.get("note", "").splitlines():
            self.say_once(f"Note: {note}")
        if memory := worker.get("gpu_memory"):
            self._gpu_memories.add(memory)


def check_gpus(wanted: float | None) -> None:
    nodes = live_nodes()
    if wanted and not any(node.slots(wanted) or node.launched for node in nodes):
        raise InputError(
            f"resources.gpus_per_trial is {wanted:g}, but no node has both a GPU and a CPU. "
            "Add one, or leave the setting out."
        )

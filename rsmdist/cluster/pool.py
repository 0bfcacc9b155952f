"""Jobs outside Tune that gain from a GPU, on whichever GPUs and cores there are."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray

from rsmdist.cluster.capacity import TOO_LARGE, Capacity
from rsmdist.cluster.demand import Demand
from rsmdist.cluster.resources import whereabouts
from rsmdist.cluster.session import abandon
from rsmdist.cluster.tasks import RETRIES, call, finished, prepared, result
from rsmdist.errors import WorkError
from rsmdist.progress import bar
from rsmdist.records import Record

SHORT_JOBS = 16  # that are worth the start of a GPU worker


class GpuMemoryError(WorkError):
    pass


@ray.remote(num_cpus=1)
class GpuWorker:
    """One CUDA context serves many jobs, and ends when the GPU is given back. A task's would stay."""

    def call(self, function: Callable[..., Any], *args: Any) -> tuple[Any, Record]:
        import torch

        try:
            return prepared(function, *args), whereabouts()
        except torch.OutOfMemoryError:
            raise GpuMemoryError(TOO_LARGE) from None


class Pool:
    """Cores help with `short` jobs. A long one gets a core only where there is no GPU."""

    def __init__(self, capacity: Capacity, short: bool, need: int = 0, memory: int = 0) -> None:
        """A job needs `need` bytes, and reserves `memory`."""
        self.capacity, self.short, self.need, self.memory = capacity, short, need, memory
        self.least = 0.0  # of a GPU, after running out of its memory
        self.waiting = deque[int]()
        self.running: dict[Any, tuple[int, Any]] = {}  # by reference: the job, and its worker
        self.workers: dict[Any, float] = {}  # their shares
        self.failures = Counter[int]()

    def run(self, jobs: Sequence[tuple]) -> Iterator[tuple[int, Any]]:
        """A job is a function and its arguments. Gives each one's number and result, as it ends."""
        self.waiting.extend(range(len(jobs)))
        demand = Demand()
        try:
            while self.waiting or self.running:
                due = self.capacity.refresh()
                share = max(self.least, self.capacity.share(self._worth(len(jobs)), self.need))
                self._submit(jobs, share)
                if due and self.capacity.joined:
                    demand.ask(self.wishes(share), self.capacity.nodes)
                for reference in finished(self.running):
                    yield from self._collect(reference)
        finally:
            if (
                ray.is_initialized()
            ):  # a generator can outlive the connection, and Ray would start anew
                demand.withdraw()
                abandon(own for own, (_, worker) in self.running.items() if not worker)
                for worker in list(self.workers):
                    self._dismiss(worker)

    def _worth(self, jobs: int) -> int:
        """In GPU workers."""
        return math.ceil(jobs / SHORT_JOBS) if self.short else jobs

    def wishes(self, share: float) -> dict[float, int]:
        """What more nodes could take, by share of a GPU. A cluster may have no GPU to give."""
        count = len(self.waiting)
        on_gpus = count // SHORT_JOBS if self.short else count
        kept_off_cores = self.capacity.wanted or (share and self.capacity.slots(share, self.memory))
        return {share: on_gpus} | {0.0: count if self.short or not kept_off_cores else 0}

    def _submit(self, jobs: Sequence[tuple], share: float) -> None:
        room = self.capacity.slots(share, self.memory) if share else 0
        busy = {worker for _, worker in self.running.values()}
        for worker, own in list(self.workers.items()):
            if not room or (own != share and worker not in busy):
                self._dismiss(worker)
        idle = [worker for worker in self.workers if worker not in busy]
        most = min(room, self._worth(len(jobs)))
        while self.waiting and (idle or len(self.workers) < most):
            worker, number = idle.pop() if idle else self._hire(share), self.waiting.popleft()
            self.running[worker.call.remote(*jobs[number])] = number, worker
        if not self.short and (room or self.capacity.wanted):
            self.capacity.await_gpu()
            return
        # A task that queues in Ray would take the core that a GPU worker needs.
        cores, task = self.capacity.slots(0) * (1 if room else 2), call.options(memory=self.memory)
        while self.waiting and len(self.running) < cores:
            number = self.waiting.popleft()
            self.running[task.remote(*jobs[number])] = number, None

    def _hire(self, share: float) -> Any:
        worker = GpuWorker.options(num_gpus=share, memory=self.memory).remote()  # type: ignore[attr-defined]
        self.workers[worker] = share
        return worker

    def _dismiss(self, worker: Any) -> None:
        self.workers.pop(worker, None)
        ray.kill(worker)

    def _collect(self, reference: Any) -> Iterator[tuple[int, Any]]:
        """Nothing, if the job goes back into the queue."""
        number, worker = self.running.pop(reference)
        try:
            found = result(reference)
        except WorkError as error:
            if isinstance(error, GpuMemoryError) and (share := self.workers.get(worker, 0)) < 1:
                self.least = max(self.least, self.capacity.doubled(share))
            elif not (worker and error.__cause__) or self.failures[number] == RETRIES:
                raise  # Ray has tried a task again already, and our own errors would only repeat
            self.failures[number] += 1
            self._dismiss(worker)
            self.waiting.appendleft(number)
            return
        if worker:
            found, report = found
            self.capacity.hear(report)
        yield number, found


def run_long(
    title: str, capacity: Capacity, jobs: Sequence[tuple], need: int = 0, memory: int = 0
) -> None:
    with bar(title, len(jobs)) as advance:
        for _ in Pool(capacity, False, need, memory).run(jobs):
            advance(1)

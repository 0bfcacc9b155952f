"""Which trial starts next, and whether on a GPU. A trial is placed only once there is room for it."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass
from itertools import count

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.memory import Reservations
from rsmdist.plan.schedule import Schedule, Trial

SETTLING = 10.0  # seconds on a core, after which a trial is worth the start of a GPU worker


@dataclass(eq=False)
class Ticket:
    trial: Trial
    need: int  # bytes
    memory: int  # what it reserves of them
    number: int  # in the schedule's order
    least: float = 0  # of a GPU, after running out of its memory
    share: float = 0  # of a GPU, where it is placed
    placed: float = 0  # when
    progress: float = 0  # in the trial's cost
    failures: int = 0


class Placement:
    """GPUs take the longest networks. Cores take the baselines, and then the shortest networks.

    Under a budget, all go in the schedule's order.
    """

    def __init__(self, schedule: Schedule, capacity: Capacity, memory: Reservations) -> None:
        self.schedule, self.capacity, self.memory = schedule, capacity, memory
        self.networks, self.baselines = deque[Ticket](), deque[Ticket]()
        self.running: set[Ticket] = set()
        self._numbers = count()
        self._admit()
        self._jobs = len(self.networks) + schedule.unsuggested_trials
        self._searching_networks = schedule.unsuggested > 0 and any(
            point.model.learner.uses_gpu for point in schedule.plan.corners
        )

    @property
    def finished(self) -> bool:
        waiting = self.networks or self.baselines or self.schedule.unsuggested
        return not self.running and (self.schedule.budget.spent or not waiting)

    def next(self) -> Ticket | None:
        if (free := self.capacity.slots(0) - len(self.running)) <= 0 or self.schedule.budget.spent:
            return None
        if not (self.networks or self.baselines):
            self._admit()
        kept = 0
        if self.networks and (share := self._share(longest := self.networks[0])):
            if self._has_gpu_room(longest):
                return self._place(self.networks.popleft(), share)
            # It waits for more of a GPU than is free, and a core must be there when that is.
            kept = self.capacity.slots(share, longest.memory) - len(self._on_gpus)
        ticket = self._for_a_core() if free > kept else None
        return ticket and self._place(ticket, 0)

    def release(self, ticket: Ticket, again: bool) -> None:
        self.running.remove(ticket)
        if again:
            self._queue_of(ticket).appendleft(ticket)

    def straggler(self, started: set[Ticket]) -> Ticket | None:
        """The network with the most left to do on a core, if a GPU has room and nothing else to do."""
        waiting = self.networks or self.schedule.unsuggested
        if waiting or self.schedule.budget.spent or not self.capacity.slots(1.0):
            return None
        settled = time.monotonic() - SETTLING
        slow = (t for t in self._on_cores if t in started and t.placed < settled)
        movable = filter(self._has_gpu_room, slow)
        return max(movable, key=lambda ticket: ticket.trial.cost - ticket.progress, default=None)

    def wishes(self) -> dict[float, int]:
        """What more nodes could take, by share of a GPU. A network asks for either kind of node."""
        if self.schedule.budget.spent:
            return {}
        networks, others = len(self.networks), len(self.baselines)
        ahead = self.schedule.worth_starting(len(self.running) + networks + others)
        networks += ahead * self._searching_networks
        others += ahead * (not self._searching_networks)
        wishes = {0.0: others + networks * (not self.capacity.wanted)}
        if share := self.capacity.share(self._jobs):
            wishes[share] = networks + len(self._on_cores)
        return wishes

    def _admit(self) -> None:
        """The schedule's queue, or else its next suggestion."""
        while trial := self.schedule.next():
            need, memory = self.memory.need(trial.leaves), self.memory.of(trial.leaves)
            ticket = Ticket(trial, need, memory, next(self._numbers))
            self._queue_of(ticket).append(ticket)
            if not self.schedule.queue:
                break

    def _queue_of(self, ticket: Ticket) -> deque[Ticket]:
        return self.networks if ticket.trial.uses_gpu else self.baselines

    def _place(self, ticket: Ticket, share: float) -> Ticket:
        ticket.share, ticket.placed = share, time.monotonic()
        self.running.add(ticket)
        return ticket

    def _for_a_core(self) -> Ticket | None:
        networks = None if self.capacity.wanted else self.networks
        if (
            self.capacity.wanted != 0
            and self.capacity.slots(1.0)
            and not self.schedule.search.budget
        ):
            return self.baselines.popleft() if self.baselines else (networks or [None]).pop()
        queues = [queue for queue in (networks, self.baselines) if queue]
        return min(queues, key=lambda queue: queue[0].number).popleft() if queues else None

    def _share(self, ticket: Ticket) -> float:
        return max(ticket.least, self.capacity.share(self._jobs, ticket.need))

    def _has_gpu_room(self, ticket: Ticket) -> bool:
        """A job takes as much of all GPUs as one over the number of its like that they hold."""
        if not (share := self._share(ticket)) or not self.capacity.slots(share, ticket.memory):
            return False
        shares = Counter([share, *(own.share for own in self._on_gpus)])
        taken = math.fsum(n / max(1, self.capacity.slots(own)) for own, n in shares.items())
        return round(taken, 9) <= 1

    @property
    def _on_gpus(self) -> list[Ticket]:
        return [ticket for ticket in self.running if ticket.share]

    @property
    def _on_cores(self) -> list[Ticket]:
        """Only the networks."""
        return [ticket for ticket in self.running if not ticket.share and ticket.trial.uses_gpu]

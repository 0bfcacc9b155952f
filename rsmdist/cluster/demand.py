"""Showing an autoscaler the work that waits in the driver.

Each waiting job has a stand-in: a placement group that only a node which is not there yet may hold.
Ray's `request_resources` would not do. The launcher's autoscaler grants such a request wholly or not
at all, so one that exceeds `max_workers` starts no node, and it outlives a driver that is killed.
"""

from collections import defaultdict

from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from rsmdist.cluster.resources import Node

MOST = 200  # stand-ins of one size; they are renewed as nodes join


class Demand:
    def __init__(self) -> None:
        self._present: list[str] = []
        self._standing: dict[float, list[PlacementGroup]] = defaultdict(list)

    def ask(self, jobs: dict[float, int], nodes: list[Node]) -> None:
        """For room beyond these nodes. `jobs` counts them by their share of a GPU."""
        if (present := sorted(node.id for node in nodes)) != self._present:
            self.withdraw()
            self._present = present
        elsewhere = [{"ray.io/node-id": f"!in({','.join(present)})"}]
        for share in {*jobs, *self._standing}:
            standing, count = self._standing[share], min(MOST, jobs.get(share, 0))
            while len(standing) > count:
                remove_placement_group(standing.pop())
            while len(standing) < count:
                bundle = {"CPU": 1, "GPU": share} if share else {"CPU": 1.0}
                standing.append(placement_group([bundle], bundle_label_selector=elsewhere))

    def withdraw(self) -> None:
        for standing in self._standing.values():
            while standing:
                remove_placement_group(standing.pop())

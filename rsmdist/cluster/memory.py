"""Keeping trials within the nodes' memory."""

import math
from collections.abc import Iterable

from rsmdist.cluster.resources import Node
from rsmdist.errors import InputError
from rsmdist.plan.grid import Plan
from rsmdist.plan.memory import peak_memory
from rsmdist.plan.points import Point
from rsmdist.results.naming import short_name, show
from rsmdist.store.graph import ScoresStage

STEP = 2**27  # bytes; Tune reuses a worker only for a trial that reserves just as much
SIZING = ("features.words", "model.hidden", "model.rbm_hidden", "model.cells")
BATCHES, LARGE_BATCH = ("model.batch_size", "finetune.batch_size"), 1024


def _limits(nodes: list[Node], share: float) -> tuple[float, float]:
    """A job's part of a full node, and the largest node. No limits if a node's is unknown."""
    nodes = [node for node in nodes if node.slots(share)]
    if not nodes or not all(node.memory for node in nodes):
        return math.inf, math.inf
    return min(n.memory // n.slots(share) for n in nodes), max(n.memory for n in nodes)


def check_memory(plan: Plan, points: list[Point], nodes: list[Node]) -> None:
    """A share of a GPU that the sweep file sets keeps the networks on nodes that have one."""
    share = plan.sweep.resources.gpus_per_trial or 0
    for gains in (True, False):
        own = [point for point in points if point.model.learner.uses_gpu == gains]
        _check_fit(plan, own, _limits(nodes, share * gains)[1])


def _check_fit(plan: Plan, points: list[Point], largest: float) -> None:
    if over := [point for point in points if peak_memory(plan.sizes, point.scores) > largest]:
        worst = max(over, key=lambda point: peak_memory(plan.sizes, point.scores))
        params = worst.params
        names = [name for name in SIZING if params.get(name, "1x1") != "1x1"]
        names += [name for name in BATCHES if params.get(name, 0) > LARGE_BATCH]
        label = [params["model.kind"], *(f"{short_name(n)}={show(params[n])}" for n in names)]
        others = f" Nor do {len(over) - 1:,} other points fit." if len(over) > 1 else ""
        raise InputError(
            f"Point {worst.id} ({' '.join(label)}) needs about {peak_memory(plan.sizes, worst.scores) / 1e9:,.1f} "
            f"GB of memory, and the largest node offers {largest / 1e9:,.1f} GB.{others} "
            f"Lower {' or '.join(names) or 'the size of the counts'}, or use a larger node."
        )


class Reservations:
    """The bytes that jobs reserve: none at all, if even the largest leaves room for its neighbours."""

    def __init__(self, plan: Plan, leaves: Iterable[ScoresStage], nodes: list[Node]) -> None:
        self.sizes, (self.part, self.largest) = plan.sizes, _limits(nodes, 0)
        need = self.need(leaves)
        self.most = self._rounded(need) if need > self.part else 0

    def of(self, leaves: Iterable[ScoresStage]) -> int:
        return self.most and min(self.most, self._rounded(self.need(leaves)))

    def need(self, leaves: Iterable[ScoresStage]) -> int:
        return max((peak_memory(self.sizes, leaf) for leaf in leaves), default=0)

    def _rounded(self, need: int) -> int:
        steps = min(self.largest, STEP * math.ceil(need / STEP))
        return int(self.part if need <= self.part else steps)

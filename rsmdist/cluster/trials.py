"""What runs on a worker for a Tune trial: one pre-training run, and its leaves."""

import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from rsmdist.cluster.resources import IdleCores, live_nodes, my_device, whereabouts
from rsmdist.cluster.tasks import call
from rsmdist.kernels.memory import tune_memory
from rsmdist.plan.schedule import Trial
from rsmdist.store.graph import ScoresStage
from rsmdist.store.stages import Stage
from rsmdist.store.store import Store

if TYPE_CHECKING:
    from rsmdist.work.workshop import Workshop

REPORT_EVERY = 3.0  # seconds of pre-training between reports of progress


def open_workshop(store: Store, matrices: dict[str, Any]) -> Workshop:
    tune_memory()
    from rsmdist.work.workshop import Workshop

    counts = lru_cache(8)(lambda matrix: ray.get(matrices[matrix.key]))
    return Workshop(store, counts, my_device(), IdleCores())


def score_alone(store: Store, matrices: dict[str, Any], leaves: list[ScoresStage]) -> None:
    """Leaves as a task of their own, with any pre-training that they lack."""
    score_leaves(open_workshop(store, matrices), leaves)


def score_leaves(shop: Workshop, leaves: list[ScoresStage]) -> None:
    from rsmdist.kernels.threads import own_threads
    from rsmdist.results.rows import outcome_of
    from rsmdist.work.scoring import score

    with own_threads(1):
        for leaf in leaves:
            if outcome_of(shop.store, leaf) is None:
                score(shop, leaf, whereabouts())


class Pretraining(tune.Trainable):
    """Keeps nothing that the store lacks, so Tune can restart it anywhere without checkpoints."""

    def setup(  # type: ignore[override]
        self,
        config: dict,
        store: Store,
        matrices: dict[str, Any],
        crowd: int,
        pruning: bool,
        memory: int,
    ) -> None:
        """`crowd` is the number of trials. Where there are more cores, leaves run as tasks.

        No trial reserves more than `memory`. Room for a task is counted in that size, so a task
        that is waited for can always start.
        """
        self.store, self.matrices, self.memory = store, matrices, memory
        self.crowd, self.pruning, self.on_gpu = crowd, pruning, bool(ray.get_gpu_ids())
        self.shop = open_workshop(store, matrices)
        self.reset_config(config)

    def reset_config(self, new_config: dict) -> bool:
        self.trial: Trial = new_config["trial"]
        self.index, self.resting, self.ended = 0, False, False
        self.farmed: dict[Any, list[ScoresStage]] = {}
        return True

    def step(self) -> dict[str, Any]:
        """A step that may be the trial's last is followed by an empty one; see `tuning._Bridge`."""
        import torch

        if self.resting or self.ended:
            self.resting = False
            return {}
        try:
            report = self._step()
        except torch.OutOfMemoryError:
            self.shop = open_workshop(self.store, self.matrices)
            torch.cuda.empty_cache()
            report = {"out_of_memory": True, "ended": True}
        self.ended, self.resting = (
            report.get("ended", False),
            self.pruning and "milestone" in report,
        )
        return report | {f"worker.{name}": value for name, value in whereabouts().items()}

    def _step(self) -> dict[str, Any]:
        from rsmdist.kernels.threads import own_threads
        from rsmdist.work.scoring import FINAL

        milestone = self.trial.milestones[self.index]
        if milestone.layer:
            try:
                with own_threads(1):
                    epochs = self.shop.pretrain(milestone.layer, time.monotonic() + REPORT_EVERY)
            except FINAL as error:
                self.shop.notes.withdraw()
                for later in self.trial.milestones[self.index :]:
                    for leaf in later.leaves:
                        self.store.of(leaf).write(leaf.name, {"error": str(error)})
                self._collect()
                return {"ended": True}
            if epochs < milestone.epochs:
                return {"epochs": epochs}
        self.index += 1
        last = self.index == len(self.trial.milestones)
        groups = _sharing_layers(milestone.leaves)
        # A verdict needs its leaves at once, and a GPU is through them before a task has begun.
        if not (self.pruning or self.on_gpu) and self._spare() > 0:
            for leaves in groups[: len(groups) - last]:
                options = call.options(memory=self.memory, scheduling_strategy="DEFAULT")
                self.farmed[options.remote(score_alone, self.store, self.matrices, leaves)] = leaves
            groups = groups[len(groups) - last :]
        for leaves in groups:
            score_leaves(self.shop, leaves)
        if last:
            self._collect()
        return {"epochs": milestone.epochs, "milestone": self.index - 1, "ended": last}

    def _spare(self) -> int:
        return sum(node.slots(0, self.memory) for node in live_nodes()) - self.crowd

    def _collect(self) -> None:
        """Wait for the leaves that run as tasks, and do here those that are left or have failed."""
        while self.farmed:
            waiting = ray.wait(list(self.farmed), num_returns=len(self.farmed), timeout=0)[1]
            if 0 < len(waiting) <= self._spare():
                ray.wait(waiting, timeout=2)
                continue
            reference = (waiting or list(self.farmed))[-1]
            ray.cancel(reference)
            score_leaves(self.shop, self.farmed.pop(reference))


def _sharing_layers(leaves: list[ScoresStage]) -> list[list[ScoresStage]]:
    """Leaves that share an upper layer stay together, so that it trains once."""
    groups: dict[Stage, list[ScoresStage]] = {}
    for leaf in leaves:
        upper = leaf.model.stack[1:]
        groups.setdefault(upper[0].run if upper else leaf, []).append(leaf)
    return list(groups.values())

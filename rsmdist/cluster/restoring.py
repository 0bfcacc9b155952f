"""Making again what finished points have lost."""

from collections import defaultdict
from typing import Any

from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.resources import gpu_share
from rsmdist.cluster.tasks import as_completed, call
from rsmdist.cluster.trials import open_workshop
from rsmdist.plan.losses import find_losses, read_again
from rsmdist.plan.schedule import Schedule
from rsmdist.progress import bar, say
from rsmdist.store.stages import Stage, of_kind
from rsmdist.store.store import LEARNT, Store


def restore(schedule: Schedule, features: FeatureMaker) -> None:
    """Lost models and scores, and all that a new learnt record outdates, go back into the queue."""
    if not (lost := find_losses(schedule)):
        return
    say(
        f"{len(lost):,} of the store's records are damaged or lost, such as {lost[0].name}. Computing them again."
    )
    features.provide([stage for stage in lost if stage.kind in LEARNT])
    read_again(schedule)
    layers, by_run = [stage for stage in lost if stage.kind == "layer"], defaultdict(list)
    for layer in sorted(layers, key=lambda layer: layer.settings["epochs"]):
        by_run[of_kind([layer], "run")[0]].append(layer)  # the run on the counts
    matrices = features.provide(layers)
    task = call.options(num_gpus=1.0 if gpu_share(features.gpus, 1) else 0.0)
    with bar("Restoring layers", len(layers)) as advance:
        for count, _ in as_completed(
            (len(own), task.remote(_pretrain, schedule.store, matrices, own))
            for own in by_run.values()
        ):
            advance(count)


def _pretrain(store: Store, matrices: dict[str, Any], layers: list[Stage]) -> None:
    from rsmdist.kernels.threads import own_threads

    shop = open_workshop(store, matrices)
    with own_threads(1):
        for layer in layers:
            shop.pretrain(layer)

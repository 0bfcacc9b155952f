"""Making again what finished points have lost."""

from collections import defaultdict
from typing import Any

from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.pool import run_long
from rsmdist.cluster.trials import open_workshop
from rsmdist.plan.losses import find_losses, read_again
from rsmdist.plan.schedule import Schedule
from rsmdist.progress import say
from rsmdist.store.graph import LayerStage, LearntStage
from rsmdist.store.store import Store


def restore(schedule: Schedule, features: FeatureMaker) -> None:
    """Lost models and scores, and all that a new learnt record outdates, go back into the queue."""
    if not (lost := find_losses(schedule)):
        return
    say(f"Computing {len(lost):,} damaged or lost records again, such as {lost[0].name}.")
    features.provide([stage for stage in lost if isinstance(stage, LearntStage)])
    read_again(schedule)
    layers, by_run = [own for own in lost if isinstance(own, LayerStage)], defaultdict(list)
    for layer in sorted(layers, key=lambda layer: layer.epochs):
        by_run[layer.stack[0].run].append(layer)
    store, matrices = schedule.store, features.provide(layers)
    jobs = [(_pretrain, store, matrices, own) for own in by_run.values()]
    run_long("Restoring layers", features.capacity, jobs)


def _pretrain(store: Store, matrices: dict[str, Any], layers: list[LayerStage]) -> None:
    from rsmdist.kernels.threads import own_threads

    shop = open_workshop(store, matrices)
    with own_threads(1):
        for layer in layers:
            shop.pretrain(layer)

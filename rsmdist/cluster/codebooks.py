"""The k-means actor."""

from collections.abc import Callable, Iterator

import ray

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.resources import IdleCores, my_device, whereabouts
from rsmdist.cluster.tasks import RETRIES, finished, result
from rsmdist.kernels.memory import tune_memory
from rsmdist.records import Record
from rsmdist.store.graph import CodebookStage
from rsmdist.store.shards import Place
from rsmdist.store.store import Store
from rsmdist.work.extraction import gather_sample


@ray.remote(num_cpus=1, max_restarts=RETRIES, max_task_retries=RETRIES)
class KMeansActor:
    """It keeps nothing but what it checkpoints, so a restarted one carries on."""

    def learn(self, store: Store, codebook: CodebookStage, places: list[Place]) -> Record:
        tune_memory()
        from rsmdist.features.kmeans import KMeans
        from rsmdist.features.visual import part_of
        from rsmdist.kernels.threads import own_threads
        from rsmdist.store.checkpoints import Resumable

        own, sample = store.of(codebook), part_of(gather_sample(store, places), codebook.columns)
        with own_threads(1):
            trainer = KMeans(sample, codebook.clustering, codebook.seed, my_device())
            resumable = Resumable(own, codebook.name, trainer, IdleCores())
            resumable.finish(trainer.epochs)
        centres = trainer.result().cpu().numpy()
        own.write(codebook.name, {"centres": centres, "worker": (worker := whereabouts())})
        resumable.tidy()
        return worker


def learn_codebooks(
    store: Store,
    samples: dict[CodebookStage, list[Place]],
    capacity: Capacity,
    advance: Callable[[float], None],
) -> None:
    left = dict(samples)
    while left:
        for codebook in _side_by_side(store, left, capacity):
            del left[codebook]
            advance(1)


def _side_by_side(
    store: Store, samples: dict[CodebookStage, list[Place]], capacity: Capacity
) -> Iterator[CodebookStage]:
    """Gives each as it is learnt. Stops if the last GPU leaves, as its actors would wait for ever."""
    capacity.refresh()
    share = capacity.share(len(samples)) if capacity.slots(1.0) else 0
    actors = {codebook: KMeansActor.options(num_gpus=share).remote() for codebook in samples}  # type: ignore[attr-defined]
    try:
        running = {own.learn.remote(store, b, samples[b]): b for b, own in actors.items()}
        while running and (not share or capacity.slots(share)):
            for reference in finished(running):
                capacity.hear(result(reference))
                ray.kill(actors[codebook := running.pop(reference)])  # to give its GPU back
                yield codebook
            capacity.refresh()
    finally:
        for actor in actors.values():
            ray.kill(actor)

"""From one worker to two, and the costs that do not shrink with more."""

import tempfile
import time
from pathlib import Path
from unittest import mock

from benchmarks.measure import Side, compare, limit
from benchmarks.sweeps import some_images, stage_seconds

STAGES = ("Extracting features", "Counting", "Training")


def stages(voc, workers):
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch("rsmdist.cluster.session._usable_cpus", lambda: workers),
    ):
        _, sweep = some_images(voc, Path(name))
        sweep["model"] = {"hidden": 1024, "epochs": 200, "learning_rate": [1e-4, 2e-4, 3e-4, 4e-4]}
        return stage_seconds(Path(name), sweep)


def fixed_costs(voc):
    """Seconds of the driver for a task and for an image, and of the store for a shard."""
    import numpy as np

    from rsmdist.cluster.session import connected
    from rsmdist.cluster.tasks import as_completed, call
    from rsmdist.plan.grid import make_plan
    from rsmdist.spec.file import load
    from rsmdist.store.store import Store

    with connected(None), tempfile.TemporaryDirectory() as name:
        start = time.process_time()
        sum(1 for _ in as_completed((None, call.remote(int)) for _ in range(5000)))
        limit("Driver CPU for each task", Side((time.process_time() - start) / 5000))
        start = time.process_time()
        images = len(
            make_plan(load("voc2007", [f"data.path={voc}"]), Path(name)).corpus.dataset.items
        )
        limit("Driver CPU to check each new image", Side((time.process_time() - start) / images))
        shard, start = {"descriptors": np.ones((32 * 820, 128), np.uint8)}, time.perf_counter()
        for number in range(100):
            Store(name).write(f"shards/{number}", shard)
        limit("Storing a shard of 32 images in a folder", Side((time.perf_counter() - start) / 100))


def main(voc):
    one, two = stages(voc, 1), stages(voc, 2)
    for stage in STAGES:
        compare(f"{stage}, two workers", Side(two[stage]), {"one worker": Side(one[stage])}, 1.8)
    fixed_costs(voc)

"""From one worker to two, and the costs that do not shrink with more."""

import tempfile
import time
from pathlib import Path
from unittest import mock

from benchmarks.measure import Side, apart, compare, limit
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


def fixed_costs():
    """Seconds of the driver for a task, and of the store for a shard."""
    import numpy as np

    from rsmdist.cluster.session import connected
    from rsmdist.cluster.tasks import as_completed, call
    from rsmdist.store.store import Store

    with connected(None), tempfile.TemporaryDirectory() as name:
        start = time.process_time()
        sum(1 for _ in as_completed((None, call.remote(int)) for _ in range(5000)))
        limit("Driver CPU for each task", Side((time.process_time() - start) / 5000))
        shard, start = {"descriptors": np.ones((32 * 820, 128), np.uint8)}, time.perf_counter()
        for number in range(100):
            Store(name).write(f"shards/{number}", shard)
        limit("Storing a shard of 32 images in a folder", Side((time.perf_counter() - start) / 100))


def sweep_cpu(folder, images):
    """This process's CPU seconds in a whole sweep of so many new, tiny pictures."""
    import rsmdist
    from rsmdist.kernels.memory import tune_memory

    tune_memory()  # as the command does
    sweep = {
        "name": "many",
        "data": {"format": "folders", "path": str(folder / str(images))},
        "features": {"kind": "sift", "words": 8, "sample": 2000},
        "model": {"hidden": 4, "epochs": 1},
        "finetune": {"epochs": 0, "output_epochs": 1},
    }
    with tempfile.TemporaryDirectory() as workdir:
        start = time.process_time()
        rsmdist.run(sweep, workdir=workdir)
        return time.process_time() - start


def tiny_pictures(folder, count):
    import numpy as np
    from PIL import Image

    rng = np.random.default_rng(0)
    for number in range(count):
        own = folder / str(count) / ("train" if number % 5 else "test") / f"c{number // 5 % 10}"
        own.mkdir(parents=True, exist_ok=True)
        noise = Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8))
        noise.resize((32, 32), Image.Resampling.BICUBIC).save(own / f"{number}.jpg")


def driver_cost(base=2000, more=100_000):
    """What more images add, as a sweep of any size imports Ray and MLflow."""
    with tempfile.TemporaryDirectory() as name:
        sides = []
        for count in (base, base + more):
            tiny_pictures(Path(name), count)
            sides.append(apart(sweep_cpu, Path(name), count))
            limit(f"Driver CPU for a sweep of {count:,} new images", sides[-1])
    each = (sides[1].seconds - sides[0].seconds) / more
    limit("Driver CPU for each further image", Side(each), 1e-4)


def main(voc):
    one, two = stages(voc, 1), stages(voc, 2)
    for stage in STAGES:
        compare(f"{stage}, two workers", Side(two[stage]), {"one worker": Side(one[stage])}, 1.8)
    fixed_costs()
    driver_cost()

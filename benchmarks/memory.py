"""Each kind's estimated memory beside the peak of a process that trains and scores it.

python -m benchmarks.memory [CASE...]
"""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from rsmdist.kernels.memory import tune_memory
from rsmdist.plan.grid import make_plan
from rsmdist.plan.memory import peak_memory
from rsmdist.spec.file import load
from rsmdist.store.graph import LabelsStage
from rsmdist.store.stages import of_kind

QUICK = {"epochs": 1, "finetune": {"epochs": 2, "output_epochs": 1}}
WIDE = {"hidden": 2000} | QUICK
UNROLLED = {"kind": "autoencoder", "finetune": {"epochs": 1}}
RETRIEVAL, PERPLEXITY = {"objective": "retrieval_map"}, {"objective": "perplexity"}
CASES = {  # training rows, words, words in a row, classes, the model, the rest of the sweep
    "tiny": (300, 100, 30, 3, QUICK | {"hidden": 8}, {}),
    "rsm": (400, 20_000, 80, 10, WIDE, {}),
    "milestones": (400, 20_000, 80, 10, WIDE | {"epochs": [1, 2, 3]}, {}),
    "thesis": (400, 20_000, 80, 10, WIDE, {"recipe": "thesis"}),
    "up-lsi": (400, 10_000, 80, 10, WIDE | {"kind": "up-lsi"}, {}),
    "dbn": (400, 500, 80, 10, WIDE | {"kind": "dbn", "hidden": 6000, "rbm_hidden": [6000], "rbm_epochs": 1}, {}),
    "autoencoder": (400, 20_000, 80, 10, WIDE | UNROLLED | {"rbm_epochs": 1}, {}),
    "codes": (60_000, 200, 20, 10, WIDE, {}),
    "unrolled-codes": (15_000, 200, 20, 2, WIDE | UNROLLED | {"rbm_hidden": [2000], "rbm_epochs": 1}, {}),
    "entries": (30_000, 4000, 1000, 10, QUICK | {"hidden": 16}, {}),
    "batch": (5000, 20_000, 80, 10, QUICK | {"hidden": 16, "batch_size": 4096}, {}),
    "retrieval": (400, 20_000, 80, 10, {"hidden": 2000, "epochs": 1}, RETRIEVAL),
    "perplexity": (400, 20_000, 80, 10, {"hidden": 2000, "epochs": 1, "ais_steps": 10}, PERPLEXITY),
    "lda": (400, 50_000, 80, 10, {"kind": "lda", "hidden": 400, "epochs": 1}, {}),
    "mlp": (400, 20_000, 80, 10, {"kind": "mlp", "hidden": 2000, "epochs": 3}, {}),
    "svm": (1000, 500_000, 80, 100, {"kind": "svm"}, {}),
    "svm-entries": (30_000, 4000, 1000, 2, {"kind": "svm", "c": 0.01}, {}),
    "logistic": (1000, 100_000, 80, 50, {"kind": "logistic"}, {}),
    "kernel-rows": (10_000, 200, 20, 2, {"kind": "kernel-svm"}, {}),
    "kernel-words": (1500, 60_000, 80, 2, {"kind": "kernel-svm"}, {}),
}  # fmt: skip


def write_counts(folder, rows, words, length, classes):
    rng = np.random.default_rng(0)
    for part, count in (("train", rows), ("test", max(classes, rows // 10))):
        labels = np.arange(count) % classes
        columns = rng.integers(words, size=(count, length))
        columns[:, : length // 4] = labels[:, None] + classes * np.arange(length // 4)
        entries = np.ones(columns.size, np.float32), columns.ravel(), length * np.arange(count + 1)
        (counts := sp.csr_array(entries, (count, words))).sum_duplicates()
        sp.save_npz(folder / f"{part}.npz", counts, compressed=False)
        np.save(folder / f"{part}_labels.npy", labels)


def measure(folder, model, more):
    """A trial, and then the refit of its last point."""
    from rsmdist.kernels.threads import own_threads
    from rsmdist.work.scoring import score
    from tests.sweep.by_hand import ByHand

    tune_memory()
    sweep = {"name": "memory", "data": {"format": "counts", "path": str(folder)}, "model": model}
    plan = make_plan(load(sweep | more), folder / "work")
    points = plan.points(plan.spaces[0])
    roots = [point.scores for point in (*points, plan.refit(points[-1].id, 1))]
    worker = ByHand(plan)
    list(worker.make(of_kind(roots, LabelsStage)))
    for root in roots:
        with own_threads(1):
            score(worker.shop, root)
        assert "metrics" in plan.store.meta(root.name)
    return peak_memory(plan.sizes, points[-1].scores), 1024 * resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss


if __name__ == "__main__":
    print("| Case | Estimate, GB | Peak, GB | Ratio |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or CASES:
        with (
            tempfile.TemporaryDirectory() as place,
            ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
        ):
            pool.submit(write_counts, Path(place), *CASES[name][:4]).result()
            guess, peak = pool.submit(measure, Path(place), *CASES[name][4:]).result()
        print(f"| {name} | {guess / 1e9:.2f} | {peak / 1e9:.2f} | {guess / peak:.2f} |", flush=True)

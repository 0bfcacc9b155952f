"""The commands and the Ray stages, on all cores."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import Side, apart, best_of, compare, limit

IMAGES = 1200


def command(*args, cwd):
    subprocess.run(
        [sys.executable, "-m", "rsmdist", *map(str, args)], cwd=cwd, check=True, capture_output=True
    )


def timed(repeats, *args, cwd):
    return Side(best_of(repeats, lambda: command(*args, cwd=cwd)))


def write(folder, sweep):
    (path := folder / f"{sweep['name']}.yaml").write_text(json.dumps(sweep))
    return path


def some_images(voc, folder, count=IMAGES):
    """As a sweep of two made-up classes."""
    paths = sorted((voc / "JPEGImages").iterdir())[:count]
    rows = [f"{path},{i % 2}\n" for i, path in enumerate(paths)]
    (folder / "images.csv").write_text("".join(["path,label\n", *rows]))
    data = {"format": "table", "path": str(folder / "images.csv")}
    return paths, {
        "name": "images",
        "data": data,
        "features": {"kind": "sift", "words": 2048},
        "model": {"hidden": 1024, "epochs": 1},
    }


def bare_loop(paths):
    import cv2

    from rsmdist.kernels.memory import tune_memory

    def describe(path):
        return cv2.SIFT.create().detectAndCompute(
            cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None
        )[1]

    tune_memory()  # ours has it, so the peer gets it too
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return best_of(1, lambda: sum(1 for _ in pool.map(describe, paths)))


def stage_seconds(folder, sweep):
    """Each stage's time in one run, by its progress bar."""
    import time
    from collections import Counter
    from contextlib import contextmanager
    from unittest import mock

    import rsmdist

    spent = Counter()

    @contextmanager
    def bar(title, *_):
        start = time.perf_counter()
        yield lambda _: None
        spent[title] += time.perf_counter() - start

    with (
        mock.patch("rsmdist.cluster.features.bar", bar),
        mock.patch("rsmdist.cluster.tuning.bar", bar),
    ):
        rsmdist.run(sweep, workdir=folder / "rsmdist-work")
    return spent


def tiny_points(folder, count):
    rng = np.random.default_rng(0)
    for part in ("train", "test"):
        sp.save_npz(folder / f"{part}.npz", sp.csr_array(rng.poisson(1, (60, 20))))
        np.save(folder / f"{part}_labels.npy", np.arange(60) % 2)
    model = {"hidden": list(range(1, 1 + count // 10)), "epochs": list(range(1, 11))}
    sweep = {"name": "tiny", "data": {"format": "counts", "path": "."}, "model": model}
    return write(folder, sweep | {"finetune": {"epochs": 1, "output_epochs": 1}})


def main(voc):
    with tempfile.TemporaryDirectory() as name:
        paths, sweep = some_images(voc, folder := Path(name))
        spent = stage_seconds(folder, sweep)
        compare(
            f"Detector SIFT, Ray stage, {len(paths):,} images",
            Side(spent["Extracting features"]),
            {"OpenCV loop": apart(bare_loop, paths)},
            0.9,
        )
        command("export", "images", "model", cwd=folder)
        limit("`predict`, one image, cold", timed(3, "predict", "model", paths[0], cwd=folder), 3)
        features = Side(spent["Extracting features"] + spent["Counting"])
        compare(
            "`predict`, all of them",
            timed(1, "predict", "model", *paths, cwd=folder),
            {"the sweep's features": features},
            0.67,
        )
        command("run", file := tiny_points(folder, 500), cwd=folder)
        limit("`--help`", timed(5, "--help", cwd=folder), 0.3)
        limit("`plan`, 500 points", timed(3, "plan", file, cwd=folder), 2)
        limit("`results`, 500 points", timed(3, "results", "tiny", cwd=folder), 2)
        limit("`plan`, VOC 2007", timed(2, "plan", "voc2007", f"data.path={voc}", cwd=folder), 2)

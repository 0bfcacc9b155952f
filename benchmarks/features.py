"""Codebooks, assignment, distance counts and dense SIFT, on one core."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import apart, best_of, compare

SAMPLE, HELD_OUT, WORDS = 1_000_000, 100_000, 2048


def pictures(voc, count=None):
    from rsmdist.data.pictures import load_image

    return (load_image(path, 640, False) for path in sorted((voc / "JPEGImages").iterdir())[:count])


def extract(voc, folder):
    from rsmdist.features.counters import in_blocks, map_images
    from rsmdist.features.sift import Sift

    found = []
    for block in in_blocks(pictures(voc)):
        found += map_images(lambda image: Sift(root=False).describe(image).descriptors, block)
        if sum(map(len, found)) >= SAMPLE + HELD_OUT:
            np.save(folder / "points.npy", np.concatenate(found)[: SAMPLE + HELD_OUT])
            return 0
    raise SystemExit(f"{voc} has too few images for {SAMPLE + HELD_OUT:,} descriptors.")


def library(name, points):
    """The points as it wants them, its training, and its search given centres."""
    if name == "rsmdist":
        import torch

        import rsmdist
        from rsmdist.features.visual import assign

        rsmdist.Codebook(64).fit(points[:2000])  # loads the kernels
        return (
            points,
            lambda x: rsmdist.Codebook(WORDS, device="cpu").fit(x).centres_,
            lambda x, centres: assign(x, centres, torch.device("cpu")),
        )
    if name == "faiss":
        import faiss

        def learn(x):
            (means := faiss.Kmeans(128, WORDS, niter=10)).train(x)
            return means.centroids

        return (
            points.astype(np.float32),
            learn,
            lambda x, centres: faiss.knn(x, centres.astype(np.float32), 1),
        )
    from sklearn.cluster import KMeans, MiniBatchKMeans

    def search(x, centres):
        (means := KMeans(1, n_init=1).fit(x[:2])).cluster_centers_ = centres.astype(np.float32)
        return means.predict(x)

    means = MiniBatchKMeans(
        WORDS, init="random", n_init=1, batch_size=8192, compute_labels=False, random_state=0
    )
    return points.astype(np.float32), lambda x: means.fit(x).cluster_centers_, search


def codebook(name, folder):
    from sklearn.metrics import pairwise_distances_argmin_min

    points, learn, _ = library(name, np.load(folder / "points.npy"))
    start = time.perf_counter()
    centres, seconds = learn(points[:SAMPLE]), time.perf_counter() - start
    np.save(folder / f"{name}.npy", centres)
    distances = pairwise_distances_argmin_min(np.float32(points[SAMPLE:]), np.float32(centres))[1]
    return seconds, f"error {np.square(distances).mean():,.0f}"


def assignment(name, folder):
    points, _, search = library(name, np.load(folder / "points.npy")[:300_000])
    return best_of(2, search, points, np.load(folder / "rsmdist.npy"))


def distance_counts(ours, folder):
    import torch
    from scipy.spatial.distance import pdist

    from rsmdist.features import visual

    def plain(points):
        return np.histogram(
            pdist(points / np.linalg.norm(points, axis=1, keepdims=True)), 1000, (0.7, 1.3)
        )

    count = (lambda points: visual.distance_counts(points, torch.device("cpu"))) if ours else plain
    images = np.load(folder / "points.npy")[: 100 * 820].reshape(100, 820, 128)
    return best_of(2, lambda: [count(image) for image in images]) / 100


def dense_sift(ours, voc):
    import cv2

    from rsmdist.features.dense_sift import DenseSift

    settings, images = DenseSift(root=False), list(pictures(voc, 12))
    if ours:
        return best_of(3, lambda: [settings.describe(image) for image in images]) / len(images)

    def grid(height, width):
        return [
            cv2.KeyPoint(x + 1.5 * size, y + 1.5 * size, size / 1.5, 0)
            for size in settings.sizes
            for y in range(0, height - 3 * size, settings.step)
            for x in range(0, width - 3 * size, settings.step)
        ]

    grids = [grid(*image.shape) for image in images]
    return best_of(1, lambda: list(map(cv2.SIFT.create().compute, images, grids))) / len(images)


def main(voc):
    with tempfile.TemporaryDirectory() as name:
        apart(extract, voc, folder := Path(name))
        for work, task, target in (
            ("Codebook, 2,048 words from 1M", codebook, 4),
            ("Assigning 300,000", assignment, 3),
        ):
            ours = apart(task, "rsmdist", folder)
            compare(
                work,
                ours,
                {peer: apart(task, peer, folder) for peer in ("scikit-learn", "faiss")},
                target,
            )
        compare(
            "Distance counts of an image",
            apart(distance_counts, True, folder),
            {"SciPy": apart(distance_counts, False, folder)},
            10,
        )
    compare(
        "Dense SIFT of an image",
        apart(dense_sift, True, voc),
        {"OpenCV": apart(dense_sift, False, voc)},
        10,
    )

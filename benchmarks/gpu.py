"""The GPU path, against PyTorch on the same card. It needs neither Ray nor MLflow."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from unittest import mock

import numpy as np
import torch
from torch import nn

import rsmdist
from benchmarks import yardstick
from benchmarks.measure import Side, best_of, compare, limit
from benchmarks.training import BARE, train_ours

NEWS, VOC = "20news-infogain2000", "voc2007-sift2048"
TRIALS = {
    "at the defaults": {},
    "with 1,000 epochs of pre-training": {"hidden": 512, "epochs": 1000},
}


@cache
def labelled(name, part):
    return yardstick.load_counts(name, part), np.load(yardstick.DATA / name / f"{part}_labels.npy")


def first_use():
    from rsmdist.kernels.devices import trusted

    device = torch.ones(1, device="cuda").device
    return best_of(1, trusted, device, "training")


def fresh_processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def self_check():
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, TRITON_CACHE_DIR=empty),
    ):
        for title in ("The self-check, with compiling", "The same in a later process"):
            with fresh_processes(1) as pool:
                limit(title, Side(pool.submit(first_use).result()))


def pretraining():
    ours = partial(train_ours, device="cuda")
    theirs = partial(yardstick.train_torch, device="cuda")
    for workload in yardstick.WORKLOADS:
        peer = Side(yardstick.seconds_per_epoch(theirs, workload, 10))
        own = Side(
            yardstick.seconds_per_epoch(
                lambda c, h, e, *rest: ours(c, h, e + 2, *rest), workload, 100
            )
        )
        compare(f"RSM epoch, `{workload}`", own, {"PyTorch": peer}, 10)
    name, hidden, *settings = yardstick.WORKLOADS["documents"]
    seconds = best_of(2, ours, yardstick.load_counts(name), hidden, 1000, *settings)
    limit("1,000 epochs, `documents`", Side(seconds), 4)


def finetune_ours(epochs):
    only = {"epochs": 0, "output_epochs": 0, "finetune_epochs": epochs} | BARE
    rsmdist.RSMClassifier(1024, device="cuda", **only).fit(*labelled(NEWS, "train"))


def finetune_torch(epochs):
    counts, labels = labelled(NEWS, "train")
    rows = torch.tensor(counts.toarray(), dtype=torch.float32, device="cuda").sqrt()
    labels = torch.tensor(labels, device="cuda").long()
    hidden = nn.Dropout(0.3), nn.Linear(2000, 1024), nn.Sigmoid(), nn.Dropout(0.15)
    network = nn.Sequential(*hidden, nn.Linear(1024, 20)).cuda()
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(epochs):
        for index in torch.randperm(len(rows), device="cuda").split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                network(rows[index]), labels[index], label_smoothing=0.6
            ).backward()
            optimizer.step()
    torch.cuda.synchronize()


def finetuning():
    own, peer = (
        Side((best_of(2, train, 23) - best_of(2, train, 3)) / 20)
        for train in (finetune_ours, finetune_torch)
    )
    compare("Fine-tuning epoch, 11,314 × 2,000 × 1,024", own, {"PyTorch": peer}, 10)


def trial(settings, name=NEWS, device="cuda"):
    torch.set_num_threads(1)
    rows, test, start = labelled(name, "train"), labelled(name, "test"), time.perf_counter()
    score = rsmdist.RSMClassifier(device=device, **settings | BARE).fit(*rows).score(*test)
    return Side(time.perf_counter() - start, remark=f"scores {100 * score:.2f}")


def whole_trials():
    for name in (NEWS, VOC):
        for device in ("cuda", "cpu"):  # to compile
            trial({"epochs": 1, "finetune_epochs": 1, "output_epochs": 1}, name, device)
        peers = {"one core:": trial({}, name, "cpu")}
        compare(f"A default trial on `{name}`", trial({}, name), peers, 10)


def sharing():
    """In processes that have run a trial before, as Tune's workers have."""
    pools = [fresh_processes(1) for _ in range(4)]

    def together(settings):
        return [job.result() for job in [pool.submit(trial, settings) for pool in pools]]

    def in_turn(settings):
        return [pool.submit(trial, settings).result() for pool in pools]

    together({})
    for title, settings in TRIALS.items():
        own, peer = (Side(best_of(1, way, settings)) for way in (together, in_turn))
        compare(f"Four trials {title}", own, {"one after another:": peer}, 2)
    for pool in pools:
        pool.shutdown()


def assign_torch(points, centres):
    centres = torch.tensor(centres, device="cuda").float()
    parts = torch.from_numpy(points).cuda().split(2**16)
    return torch.cat([torch.cdist(part.float(), centres).argmin(1) for part in parts]).cpu()


def features():
    from skimage.data import astronaut

    from rsmdist.features.dense_sift import DenseSift
    from rsmdist.features.visual import assign

    sift = DenseSift()
    image = sift.pixels(astronaut()[:375, :500])
    own, peer = (Side(best_of(9, sift.describe_on, device, image)) for device in ("cuda", "cpu"))
    compare("Dense SIFT of an image", own, {"one core:": peer})
    points = np.random.default_rng(0).integers(256, size=(1_000_000, 128), dtype=np.uint8)
    own = Side(best_of(2, rsmdist.Codebook(4096, device="cuda").fit, points))
    limit("Codebook of 4,096 words from 1M descriptors", own, 1)
    own = Side(best_of(3, assign, points, points[:4096], torch.device("cuda")))
    peer = Side(best_of(3, assign_torch, points, points[:4096]))
    compare("Assigning them, with the copy to the card", own, {"PyTorch": peer}, 2)


def main(_voc):
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU.")
    for part in (self_check, pretraining, finetuning, whole_trials, sharing, features):
        part()

"""The GPU path. It needs neither Ray nor MLflow. The targets are for an H100."""

import os
from functools import partial

import numpy as np
import torch

import rsmdist
from benchmarks import yardstick
from benchmarks.measure import Side, best_of, compare, limit
from benchmarks.training import train_ours


def main(_voc):
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU.")
    for workload in yardstick.WORKLOADS:
        peer = Side(
            yardstick.seconds_per_epoch(partial(yardstick.train_torch, device="cuda"), workload, 10)
        )
        for graphs in ("0", "1"):
            os.environ["RSMDIST_CUDA_GRAPHS"] = graphs
            ours = yardstick.seconds_per_epoch(partial(train_ours, device="cuda"), workload, 30)
            compare(f"RSM epoch, `{workload}`, graphs={graphs}", Side(ours), {"Torch": peer}, 10)
    del os.environ["RSMDIST_CUDA_GRAPHS"]  # the rest times the default path
    name, hidden, *settings = yardstick.WORKLOADS["images"]
    limit(
        "1,000 epochs, `images`",
        Side(best_of(1, train_ours, yardstick.load_counts(name), hidden, 1000, *settings, "cuda")),
        4,
    )
    points = np.random.default_rng(0).integers(256, size=(1_000_000, 128), dtype=np.uint8)
    limit(
        "Codebook, 4,096 words from 1M",
        Side(best_of(2, rsmdist.Codebook(4096, device="cuda").fit, points)),
        1,
    )

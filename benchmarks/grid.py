"""A grid like Table 3.11's, against stock Tune with its MLflow callback and the yardstick.

Both sides pre-train, fit the output layer for 30 epochs and score. The yardstick has no
backpropagation, so neither side runs it. The dictionaries are folded from the 2,048 words.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import Side, apart, best_of, compare
from benchmarks.sweeps import timed, write
from benchmarks.yardstick import DATA, load_counts, train_numpy

NAME, WORDS, HIDDEN = "voc2007-sift2048", 1024, [512, 1024]
EPOCHS = [epochs // 10 for epochs in (100, 250, 400, 500, 750, 1000)]


def stock_trial(config):
    from ray import tune
    from scipy.special import expit

    from rsmdist import mean_average_precision

    folder = Path(config["folder"])
    train, test = (
        sp.load_npz(folder / f"{part}.npz").astype(np.float32) for part in ("train", "test")
    )
    labels, test_labels = (np.load(folder / f"{part}_labels.npy") for part in ("train", "test"))
    w, _, b = train_numpy(train, config["hidden"], config["epochs"], 128, 1e-4)
    codes, test_codes = (expit(v.toarray() @ w + v.sum(1)[:, None] * b) for v in (train, test))
    weights, bias = np.zeros((len(b), 20), np.float32), np.zeros(20, np.float32)
    for top in list(range(0, len(codes), 128)) * 30:
        rows = slice(top, top + 128)
        errors = ((labels[rows] == 1) - expit(codes[rows] @ weights + bias)) * (labels[rows] >= 0)
        weights += codes[rows].T @ errors / 128
        bias += errors.sum(0) / 128
    tune.report({"test_map": mean_average_precision(test_labels, test_codes @ weights + bias)})


def stock(folder):
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    from rsmdist.cluster.session import connected
    from rsmdist.tracking.client import connect, local_uri

    def run():
        connect(local_uri(folder), folder)  # these two only keep MLflow and Ray offline
        with connected(None), redirect_stdout(sys.stderr):
            space = {
                "folder": str(folder),
                "hidden": tune.grid_search(HIDDEN),
                "epochs": tune.grid_search(EPOCHS[::-1]),
            }
            callbacks = [MLflowLoggerCallback(local_uri(folder), experiment_name="stock")]
            config = tune.RunConfig(
                storage_path=str(folder / "tune"), callbacks=callbacks, verbose=0
            )
            assert not tune.Tuner(stock_trial, param_space=space, run_config=config).fit().errors

    return best_of(1, run)


def against_stock_tune():
    with tempfile.TemporaryDirectory() as name:
        folder, fold = Path(name), sp.vstack([sp.eye_array(WORDS)] * (2048 // WORDS))
        for part in ("train", "test"):
            sp.save_npz(folder / f"{part}.npz", sp.csr_array(load_counts(NAME, part) @ fold))
            np.save(folder / f"{part}_labels.npy", np.load(DATA / NAME / f"{part}_labels.npy"))
        sweep = {
            "name": "grid",
            "recipe": "thesis",
            "selection": "test",
            "data": {"format": "counts", "path": "."},
        }
        sweep |= {
            "model": {"hidden": HIDDEN, "epochs": EPOCHS, "learning_rate": 1e-4},
            "finetune": {"epochs": 0},
        }
        ours = timed(1, "run", write(folder, sweep), cwd=folder)
        compare(
            "Table 3.11 grid, a tenth of the epochs",
            ours,
            {"stock Tune": Side(apart(stock, folder).seconds)},
            10,
        )

"""The time to the thesis' scores, and an RBM's epoch, on one core."""

import math
import time
from collections import defaultdict

import numpy as np

from benchmarks.measure import apart, best_of, compare

BARE = {"direct": 0, "calibrate": False}  # the network alone, as the thesis and the peers have it
QUICK = {
    "length": 500,
    "finetune_epochs": 6,
    "finetune_learning_rate": 1.7e-4,
    "input_dropout": 0.3,
}
# The counts, the thesis' score and epochs, the target, and settings that were fixed on validation.
RACES = {
    "documents": ("20news-infogain2000", 0.803, 1000, 100, {}),
    "images": ("voc2007-sift2048", 0.3365, 250, 40, QUICK),
}


def train_ours(counts, hidden, epochs, batch_size, learning_rate, device="cpu"):
    import rsmdist

    settings = {"batch_size": batch_size, "learning_rate": learning_rate, "device": device}
    rsmdist.RSM(hidden, epochs=epochs, recipe="thesis", **settings).fit(counts)


def their_epoch(trainer, workload):
    from benchmarks import yardstick

    return yardstick.seconds_per_epoch(getattr(yardstick, trainer), workload, epochs=1)


def their_epochs(workload):
    names = "NumPy", "Torch"
    return {name: apart(their_epoch, f"train_{name.lower()}", workload) for name in names}


def epochs_in_turn(counts, settings, trainers, rounds=4):
    """A further epoch of each trainer. They take turns, so that a busy host slows all alike.

    `trainers` maps each to the epochs that its longer run has more than its shorter one.
    """
    hidden, *rest = settings
    best = defaultdict(lambda: math.inf)
    for _ in range(rounds):
        for train, more in trainers.items():
            for epochs in (1, 1 + more):
                seconds = best_of(1, train, counts, hidden, epochs, *rest)
                best[train, epochs] = min(best[train, epochs], seconds)
    return [(best[own, 1 + more] - best[own, 1]) / more for own, more in trainers.items()]


def to_score(name, wanted, settings):
    import rsmdist
    from benchmarks.yardstick import DATA, load_counts

    train, test = (
        (load_counts(name, part), np.load(DATA / name / f"{part}_labels.npy"))
        for part in ("train", "test")
    )
    settings = settings | BARE
    rsmdist.RSMClassifier(**settings | {"epochs": 1, "finetune_epochs": 1}).fit(
        train[0][:300], train[1][:300]
    )
    start = time.perf_counter()
    model = rsmdist.RSMClassifier(**settings).fit(*train)
    seconds, score = time.perf_counter() - start, model.score(*test)
    return seconds, f"scores {100 * score:.2f}" + ("" if score >= wanted else ", which is too low")


def rbm_epoch(ours):
    from sklearn.neural_network import BernoulliRBM

    import rsmdist

    rows = np.random.default_rng(0).random((8192, 1024), np.float32) ** 4

    def fit(epochs):
        rbm = (
            rsmdist.RBM(512, epochs=epochs, recipe="thesis")
            if ours
            else BernoulliRBM(512, n_iter=epochs, batch_size=128)
        )
        rbm.fit(rows)

    return (best_of(3, fit, 4) - best_of(3, fit, 1)) / 3


def main(_voc):
    for workload, (name, wanted, epochs, target, settings) in RACES.items():
        peer = min(their_epochs(workload).values())
        peers = {f"{epochs:,} such epochs:": peer._replace(seconds=epochs * peer.seconds)}
        ours = apart(to_score, name, wanted, settings)
        compare(f"Counts to {100 * wanted:g}", ours, peers, target)
    compare(
        "Bernoulli RBM epoch", apart(rbm_epoch, True), {"scikit-learn": apart(rbm_epoch, False)}, 2
    )

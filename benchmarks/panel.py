"""The default sweep's winner beside what a user would have written, on public data sets."""

import csv
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image
from sklearn.metrics import f1_score

from benchmarks import panel_peers as peers
from benchmarks.panel_sets import CHOOSING, REPORTED, SIZES, split, whole
from benchmarks.sweeps import command, write
from rsmdist.results.export import gather_model
from rsmdist.results.ledger import Ledger

SPLITS = 3
# The pictures have about 30 pixels a side, on which the usual grid would find a dozen descriptors.
PICTURES = {"kind": "dense-sift", "step": 2, "sizes": [4, 6], "words": 256, "colour": False}
PEERS = "tf-idf SVM", "fastText", "FLAML", "kernel SVM"


def swept(folder, train, test, **settings):
    """The sweep's entry and its seconds, through the command."""
    texts = isinstance(train[0][0], str)
    with open(folder / "rows.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["text" if texts else "path", "label", "split"])
        for part, rows in (("train", train), ("test", test)):
            for number, (content, label) in enumerate(zip(*rows, strict=True)):
                if not texts:
                    Image.fromarray(content).save(folder / (content := f"{part}-{number}.png"))
                table.writerow([content, label, part])
    sweep = {"name": "panel", "data": {"format": "table", "path": "rows.csv"}}
    sweep["features"] = {"kind": "text"} if texts else PICTURES
    start = time.perf_counter()
    command("run", write(folder, sweep | settings), cwd=folder)
    return Ledger.load(folder / "rsmdist-work", "panel"), time.perf_counter() - start


def calibration_error(right, confidence):
    """The expected one, in ten bins of equal width."""
    bins = (10 * confidence).astype(int).clip(max=9)
    return np.abs(np.bincount(bins, right - confidence)).sum() / len(right)


def trial(train, test):
    with tempfile.TemporaryDirectory() as name:
        ledger, seconds = swept(Path(name), train, test)
        model, texts = gather_model(ledger, ledger.winner), ledger.medium == "text"
        found = model.predict_proba([own.encode() for own in test[0]] if texts else test[0])
        right = np.array(model.classes)[found.argmax(1)] == test[1]
        out = {"rsmdist": right.mean(), "validation": ledger.winner.metrics["val_accuracy"]}
        out |= {"error": calibration_error(right, found.max(1)), "seconds": seconds}
        out["blends"] = bool(ledger.winner.scores.model.members)
        if not texts:
            return out | {"kernel SVM": peers.kernel_svm(model, train, test)}
    said = peers.tf_idf_svm(train, test[0]), peers.fasttext(train, test[0])
    said += (peers.flaml(train, test[0], seconds),)
    return out | {name: np.mean(own == test[1]) for name, own in zip(PEERS, said, strict=False)}


def skewed(rows, seed):
    """The first class keeps its rows. The second gets a thirtieth as many, and the others a fifth."""
    (contents, labels), test = split(rows, None, seed)
    names, sizes = np.unique(labels, return_counts=True)
    most = sizes[0] // np.array([1, 30] + [5] * (len(names) - 2))
    kept = np.concatenate(
        [np.flatnonzero(labels == n)[:k] for n, k in zip(names, most, strict=True)]
    )
    return ([contents[row] for row in kept], labels[kept]), test


def macro_f1_row(name, draws):
    """Test rows are weighted to the training rows' shares of the classes."""
    ours, theirs = [], []
    for train, (texts, labels) in draws:
        weights = [np.mean(train[1] == own) / np.mean(labels == own) for own in labels]
        measure = partial(f1_score, labels, average="macro", sample_weight=weights)
        with tempfile.TemporaryDirectory() as folder:
            ledger, _ = swept(Path(folder), train, (texts, labels), objective="macro_f1")
            ours.append(
                measure(gather_model(ledger, ledger.winner).predict([*map(str.encode, texts)]))
            )
        theirs.append(measure(peers.tf_idf_svm(train, texts, "f1_macro", "balanced")))
    scores = f"{100 * fmean(ours):.1f} | {100 * fmean(theirs):.1f}"
    print(f"| {name} | {len(train[1]):,} | {scores} |", flush=True)


def main(clones, reported):
    sets, leads, excesses = REPORTED if reported else CHOOSING, [], []
    for name in sets:
        whole(clones, name)
    columns = (
        "Data",
        "Rows",
        "rsmdist",
        *PEERS,
        "Lead",
        "Validation",
        "Calibration error",
        "Blends",
        "Seconds",
    )
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)
    for name in sets:
        for size in SIZES:
            draws = [split(whole(clones, name), size, seed) for seed in range(SPLITS)]
            trials = [trial(*draw) for draw in draws]
            mean = {key: fmean(own[key] for own in trials) for key in trials[0]}
            leads.append(100 * (mean["rsmdist"] - max(mean.get(peer, 0) for peer in PEERS)))
            excesses.append(100 * (mean["validation"] - mean["rsmdist"]))
            cells = [f"{100 * mean[own]:.1f}" if own in mean else "" for own in ("rsmdist", *PEERS)]
            cells += [f"{leads[-1]:+.1f}", f"{100 * mean['validation']:.1f}"]
            cells += [f"{mean['error']:.3f} ({max(own['error'] for own in trials):.3f})"]
            cells += [f"{SPLITS * mean['blends']:.0f}", f"{mean['seconds']:.0f}"]
            print(f"| {name} | {len(draws[0][0][1]):,} | {' | '.join(cells)} |", flush=True)
    print(f"\nMean lead {fmean(leads):+.2f}, least {min(leads):+.2f}.", end=" ")
    print(f"Validation exceeds the test score by {fmean(excesses):+.2f} on average.\n")
    print("| Data | Rows | rsmdist, macro F1 | Class-weighted SVM |\n| --- | --- | --- | --- |")
    even, uneven = ("ag-news", "reuters") if reported else ("reviews", "questions")
    cut = [skewed(whole(clones, even), seed) for seed in range(SPLITS)]
    macro_f1_row(f"{even}, one class cut to a thirtieth", cut)
    macro_f1_row(uneven, [split(whole(clones, uneven), 1500, seed) for seed in range(SPLITS)])

"""Summaries of every kind of stage's output on fixed data. `make pins` stores them."""

import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.sparse as sp
import torch
from PIL import Image, ImageOps

from rsmdist.kernels.switch import SWITCH, read_switch
from rsmdist.models.kinds import KINDS
from rsmdist.seeds import stream
from rsmdist.store.shards import write_shard
from rsmdist.store.stages import VERSIONS
from tests.encoders import sentence_encoder, vision_encoder
from tests.samples import counts_folder, picture, tickets, write_table
from tests.sweep.by_hand import ByHand, plan_of

FILE = Path(__file__).with_name("pins.json")
# The kernels draw other samples from one seed, so each has pins of its own. A tolerance is a share
# of an array's root mean square. It leaves room for a few draws or keypoints to fall otherwise.
KERNELS = {"plain": 0.01, "tuned": 0.03}
EXACT = ("labels", "tokens", "vocabulary", "terms", "samples")
# On so few rows ICA finds other directions on each CPU. The tests of topics use planted ones.
UNSTEADY = "topic.", "npmi", "diversity", "topic_quality"
INCIDENTAL = ("seconds", "spent", "worker", "code_version", "generator", "moments", "digests")
PROSE = (
    "From: a@b.org\nSubject: Refunds\n\nAnn writes:\n> quoted lines\nIt isn't working, no: I can "
    "not log in, and never could. Naïve CAFÉS charged 42 times, ｆｕｌｌ-width 東京都 x "
)
TRAINING = {"hidden": 6, "epochs": 2}


CLASSIFYING = [name for name in KINDS if name != "embedding"]


def sweeps(folder):
    """The files are uncompressed, so that their digests depend on no library."""
    for kind, seed in ((kind, seed) for kind in ("ellipse", "rectangle") for seed in range(8)):
        (place := folder / "pictures" / ("test" if seed > 5 else "train") / kind).mkdir(
            parents=True, exist_ok=True
        )
        tinted = ImageOps.colorize(picture(kind, seed, 128), (30 * seed, 20, 90), "wheat")
        tinted.resize((128, 112), Image.Resampling.NEAREST).save(place / f"{seed}.ppm")
    rows = tickets(45)
    for number, row in enumerate(rows[::4]):
        row[0] = f"{PROSE} {'q' * (35 + number)} {row[0]}"
    several = [
        [text, f"{label};all" if i % 2 else label, part]
        for i, (text, label, part) in enumerate(rows)
    ]
    # Were the training rows' classes equal, a bias's first gradient would be only rounding,
    # which Adam magnifies.
    counts = counts_folder(folder / "counts", rows=100, words=20)
    for part in ("train", "test"):
        sp.save_npz(counts / f"{part}.tags.npz", sp.load_npz(counts / f"{part}.npz")[:, :7])

    def sweep(format_, path, model, **more):
        return {
            "name": "pins",
            "data": {"format": format_, "path": str(path), "folds": 1},
            "model": model,
        } | more

    def images(model, **features):
        small = {"words": 8, "max_side": 120, "mirror": True}
        return sweep("folders", folder / "pictures", model, features=small | features)

    def texts(name, table, model, **features):
        path = write_table(folder / name, table)
        return sweep("table", path, model, features={"kind": "text", "words": 60} | features)

    def given(*kinds, model=TRAINING, **more):
        return sweep("counts", counts, model | {"kind": list(kinds)}, **more)

    brief, svm = {"finetune": {"epochs": 2, "output_epochs": 2}}, {"kind": "svm"}
    stacked, cleaned = (
        TRAINING | {"rbm_epochs": 2, "rbm_hidden": [4]},
        ("strip_headers", "strip_quotes", "pairs"),
    )
    wings = [{"units": "gaussian"}, {"source": "tags", "units": "binomial"}]
    few = {"format": "counts", "path": str(counts), "labelled": 8, "folds": 1}
    return {
        "sift": images({"kind": "dual-rsm"} | TRAINING | brief, kind="sift", nearest=2),
        "pca": images(svm, kind="pca-sift", dimensions=4, seeding="k-means++"),
        "dense": images(TRAINING | brief | {"cells": "2x1"}, kind="dense-sift", colour=True),
        "text": texts("one.csv", rows, svm, words=500),
        "tags": texts(
            "several.csv",
            several,
            TRAINING | brief,
            vocabulary="infogain",
            **dict.fromkeys(cleaned, True),
        ),
        "runs": texts(
            "runs.csv", rows, TRAINING | {"finetune": {"epochs": 2, "direct": 0.5}}, letters=3
        ),
        "kinds": given(*CLASSIFYING, model=stacked, **brief),
        "wings": given(
            "harmonium", model=TRAINING | {"wings": wings, "sparsity_cost": 0.1}, **brief
        ),
        "thesis": given("dbn", model=stacked, recipe="thesis", selection="test", **brief),
        # Trained until its guesses are clear: near-ties among them fall otherwise on another CPU.
        "guessing": given("rsm", data=few, finetune={"epochs": 2, "output_epochs": 12}),
        "retrieval": given(
            "autoencoder",
            model=stacked | {"binary": True},
            objective="retrieval_map",
            finetune={"epochs": 2},
        ),
        "perplexity": given(
            "rsm", "lda", model=TRAINING | {"ais_steps": 40}, objective="perplexity"
        ),
    }


def with_encoders(folder):
    """Apart from the others, as making an encoder takes seconds."""
    found, words = sweeps(folder), {"kind": "svm", "wings": [{"source": "words"}]}
    sentences = {"kind": "text", "encoder": str(sentence_encoder(folder / "sentences"))}
    patches = {"kind": "pretrained", "encoder": str(vision_encoder(folder / "patches"))}
    return found | {
        "sentences": found["runs"] | {"features": sentences},
        "patches": found["pca"] | {"features": patches | {"side": 32, "words": 8}, "model": words},
    }


def summarise(value, name=""):
    """For each array, its size, its root mean square and two weighted means that see its order."""
    if isinstance(value, dict):
        parts = [
            summarise(v, f"{name}.{n}".lstrip("."))
            for n, v in value.items()
            if not any(word in n for word in (*INCIDENTAL, *UNSTEADY))
        ]
        return {n: v for part in parts for n, v in part.items()}
    if name == "terms":
        value = np.frombuffer("".join(value).encode(), np.uint8)
    values = np.ravel(np.array(value, object if name.endswith("wings") else None))
    if values.dtype.kind not in "biuf" or not values.size:
        return {}
    values = np.nan_to_num(values.astype(float))
    moments = (
        np.sqrt(np.mean(values**2)),
        values.mean(),
        np.mean(values * np.cos(np.arange(values.size))),
    )
    return {name: [values.size, *(float(f"{moment:.5g}") for moment in moments)]}


def _output(worker, stage):
    if stage.kind == "matrix":
        return {"counts": worker.counts(stage).matrix.toarray()}
    if stage.kind in ("rows", "given", "run"):  # they store nothing of their own
        return {}
    (name,) = worker.store.children(stage.name) or [stage.name]
    record = worker.store.read(name)
    assert "error" not in record, record["error"]
    if stage.kind == "descriptors":  # a keypoint more or less shifts all rows after it
        found = record["descriptors"]
        _settle(worker, stage, name, record)
        return {
            "count": len(found),
            "means": found.mean(0),
            "spread": found.std(0),
            "positions": record["positions"].mean(0),
        }
    return record


def _settle(worker, stage, shard, record):
    """Made-up descriptors in place of real ones, so that later stages start alike everywhere."""
    rng, digests = np.random.default_rng(stream(0, "pins")), record["digests"]
    count, width = 20 * len(digests), record["descriptors"].shape[1]
    values = rng.integers(90, size=(5, width))[rng.integers(5, size=count)] + rng.integers(
        -60, 60, (count, width)
    )
    arrays = {"descriptors": values.clip(0), "positions": rng.integers(256, size=(count, 2))}
    write_shard(
        worker.store,
        stage,
        digests,
        [20] * len(digests),
        {n: a.astype(np.uint8) for n, a in arrays.items()},
    )


def compute(kernels, folder):
    """By the sweep's name, the stage's kind and a number."""
    found, seen = {}, set()
    try:
        with (
            mock.patch.dict(os.environ, {SWITCH: kernels}),
            mock.patch("rsmdist.features.loading.precision", lambda _: torch.float32),
        ):
            read_switch()
            for name, sweep in with_encoders(folder).items():
                worker, numbers = ByHand(plan := plan_of(sweep, folder / "work")), Counter()
                worker.done = seen
                for stage in worker.make(point.scores for point in plan.points(plan.spaces[0])):
                    numbers[stage.kind] += 1
                    found[f"{name} {stage.kind} {numbers[stage.kind]}"] = {
                        "key": stage.key,
                        "version": VERSIONS[stage.kind],
                        "output": summarise(_output(worker, stage)),
                    }
    finally:
        read_switch()
    return found


def distance(one, other):
    """Between two summaries of an array."""
    if one is None or other is None or one[0] != other[0]:
        return np.inf
    return np.abs(np.subtract(one, other)).max() / max(one[1], other[1], 1e-4)


def unannounced(kernels, pinned, found):
    """A line for each stage whose output changed under the same key, the earliest first."""
    before, lines = {pin["key"]: pin["output"] for pin in pinned.values()}, []
    for name, pin in found.items():
        kind, new = name.split()[1], pin["output"]
        old, limit = before.get(pin["key"], new), 0 if kind in EXACT else KERNELS[kernels]
        if moved := [n for n in old | new if distance(old.get(n), new.get(n)) > limit]:
            lines.append(
                f"{name}: {moved[0]} was {old.get(moved[0])} and is {new.get(moved[0])}. "
                f"Raise the version of {kind} in store/graph.py, unless an earlier stage is the cause."
            )
    return lines


def read(path=FILE):
    return json.loads(path.read_text())


def write(found, path=FILE):
    """A pin whose key stands is kept as it is, so that small changes cannot add up unseen."""
    pinned, blocks = read(path), []
    for kernels, stages in found.items():
        if lines := unannounced(kernels, pinned.get(kernels, {}), stages):
            sys.exit("\n".join(["Nothing was pinned.", *lines]))
        kept = {pin["key"]: pin for pin in pinned.get(kernels, {}).values()}
        lines = [
            f'"{name}": {json.dumps(kept.get(pin["key"], pin))}' for name, pin in stages.items()
        ]
        blocks.append(f'"{kernels}": {{\n' + ",\n".join(lines) + "\n}")
    path.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write({kernels: compute(kernels, Path(scratch, kernels)) for kernels in KERNELS})

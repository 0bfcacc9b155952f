"""Small made-up data sets, and the command as a user runs it."""

import csv
import json
import subprocess
import sys

import numpy as np
import scipy.sparse as sp
from PIL import Image, ImageDraw

TOPICS = {
    "billing": "invoice charge refund payment card receipt price tax bank overdue",
    "login": "password account locked reset username token verify access signin code",
    "shipping": "parcel delivery courier tracking address late damaged box customs depot",
}
FILLER = "hello please help today thanks urgent problem again customer team week question"


def topic_counts(rows=300, words=60, classes=3, length=30, seed=0):
    """Counts from one multinomial for each class, and the classes."""
    topics = np.random.default_rng(1).dirichlet(np.full(words, 0.3), classes)
    rng, labels = np.random.default_rng(seed), np.arange(rows) % classes
    counts = rng.multinomial(rng.integers(1, 2 * length, rows), 0.6 / words + 0.4 * topics[labels])
    return sp.csr_array(counts.astype(np.float32)), labels


def counts_folder(folder, rows=300, test_seed=1, **shape):
    folder.mkdir(parents=True, exist_ok=True)
    for part, count, seed in (("train", rows, 0), ("test", 90, test_seed)):
        counts, labels = topic_counts(count, seed=seed, **shape)
        sp.save_npz(folder / f"{part}.npz", counts)
        np.save(folder / f"{part}_labels.npy", labels)
    return folder


def counts_sweep(folder, name="tiny", **more):
    data = {"format": "counts", "path": str(folder), "folds": 1}
    return {"name": name, "data": data, "model": {"hidden": 8, "epochs": 2}, **more}


def tickets(count=150, names=tuple(TOPICS)):
    """Rows of text, label and split."""
    rng, rows = np.random.default_rng(0), []
    for i in range(count):
        words = (
            3 * list(TOPICS.values())[i % 3].split() + " ".join([*TOPICS.values(), FILLER]).split()
        )
        split = "test" if i % 5 == 0 else "train"
        rows.append([" ".join(rng.choice(words, 25)), names[i % 3], split])
    return rows


def write_table(path, rows, header=("text", "label", "split")):
    with open(path, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
    return path


def picture(kind, seed, side=96):
    rng, image = np.random.default_rng(seed), Image.new("L", (side, side), 200)
    for x, y, size, shade in rng.integers((0, 0, 6, 0), (side - 12, side - 12, 18, 120), (14, 4)):
        getattr(ImageDraw.Draw(image), kind)((x, y, x + size, y + size), int(shade))
    return image


def picture_folder(folder, train=20, test=6):
    for part, seeds in (("train", range(train)), ("test", range(1000, 1000 + test))):
        for kind in ("ellipse", "rectangle"):
            (folder / part / kind).mkdir(parents=True, exist_ok=True)
            for seed in seeds:
                picture(kind, seed).save(folder / part / kind / f"{seed}.png")
    return folder


def word_model(classes=TOPICS, **record):
    """An exported model that gives each class a point for each of its words. It needs no sweep."""
    from rsmdist.estimators.saved import SavedModel
    from rsmdist.features.settings import Tokenizing
    from rsmdist.models.model import Linear, Model
    from rsmdist.records import prefixed

    words = [own.split() for own in classes.values()]
    owners = np.repeat(np.arange(len(words)), [*map(len, words)])
    weights = np.eye(len(words), dtype=np.float32)[owners]
    usual = {
        "about": {},
        "classes": list(classes),
        "medium": "text",
        "columns": {},
        "sources": [[1, "text"]],
        "features.1.tokenizing": Tokenizing(stem=False).stored(),
        "features.1.vocabulary": [word for own in words for word in own],
    }
    bias, same = np.zeros(len(words), np.float32), np.eye(len(words), dtype=np.float32)
    model = Model([Linear(weights, bias)], [Linear(same, bias)])
    return SavedModel(usual | prefixed("model", model.state()) | record)


def understood(path, *settings):
    """The data as `init` and then `plan` take it, without editing."""
    from rsmdist.plan.corpus import load_corpus
    from rsmdist.spec.file import load
    from rsmdist.spec.starter import starter

    file = path.parent / f"{path.name}.yaml"
    file.write_text(starter(str(path), path.parent, settings), "utf-8")
    return load_corpus(load(file), path.parent / "work")


COMMAND = [sys.executable, "-m", "rsmdist"]


def command(*args, status=0, cwd=None):
    done = subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def write_sweep(path, sweep):
    path.write_text(json.dumps(sweep))
    return path


def scores_of(rows):
    """A leaderboard without its timings, by id."""
    return {
        row["id"]: {name: v for name, v in row["metrics"].items() if "seconds" not in name}
        for row in rows
    }


def runs_in(workdir, name, uri=None):
    from rsmdist.tracking.client import connect, local_uri

    client = connect(uri or local_uri(workdir), workdir)
    return client.search_runs([client.get_experiment_by_name(name).experiment_id])

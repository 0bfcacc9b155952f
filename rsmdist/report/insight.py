"""What the winner learnt, and the test rows that it does best and worst on."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from threadpoolctl import threadpool_limits

from rsmdist.data.decoding import decode_text
from rsmdist.data.labels import label_matrix
from rsmdist.data.pictures import decode_image
from rsmdist.estimators.saved import SavedModel
from rsmdist.metrics.embedding import embed
from rsmdist.models.model import Model
from rsmdist.models.unit_names import EMBEDDED
from rsmdist.plan.corpus import Corpus
from rsmdist.records import section
from rsmdist.report import plots
from rsmdist.report.patches import has_patches, patches
from rsmdist.store.graph import MatrixStage
from rsmdist.store.shards import gather_counts, read_index
from rsmdist.store.store import MissingError, Store

UNITS, WORDS, EXAMPLES = 12, 10, 8
PLOTTED = 400  # test rows
PATCHED = 60  # images that patches are cut from


def strongest_words(model: SavedModel) -> dict[str, np.ndarray]:
    """The columns with the largest weights, for the strongest hidden units or for each class."""
    record, steps = section("model", model.record), model.record["model.steps"]
    places = "1.0.weights", "1.weights", "0.word_weights"
    weights = next((record[name] for name in places if name in record), None)
    if "1.support" in record:  # a kernel SVM's, were it linear
        weights = record["1.support"].T @ record["2.weights"]
    if steps[0] == "Joining" and weights is not None:
        weights = weights[: len(record["0.idf"])]
    embedded = steps[0] == "Encoding" and record["0.wings"][0][0] == EMBEDDED
    if weights is None or embedded or not len(weights):
        return {}
    if steps[1:] == ["Linear"] or "Kernel" in steps:
        chosen = dict(list(enumerate(model.classes))[: 2 * UNITS])
    else:
        chosen = {int(j): f"Unit {j}" for j in np.argsort(-np.linalg.norm(weights, axis=0))[:UNITS]}
    if steps[0] == "Encoding":  # the first wing, at one row for each word
        (_, width), levels = record["0.wings"][0], 1
        if record["0.wings"][0][0].startswith("categorical"):
            levels = record["1.0.wings"][0][1] // width
        weights = weights[: width * levels : levels]
    return {name: np.argsort(-weights[:, j])[:WORDS] for j, name in chosen.items()}


def learnt(model: SavedModel, corpus: Corpus | None) -> dict[str, list[dict[str, str]]]:
    """Each unit's words, as text or as patches."""
    units = strongest_words(model)
    if "features.0.centres" not in model.record:
        names = model.record.get("features.1.vocabulary", ())
        return {
            unit: [{"text": names[i] if i < len(names) else f"column {i}"} for i in words]
            for unit, words in units.items()
        }
    if not (corpus and has_patches(model)):
        return {}
    centres = model.record["features.0.centres"]
    units = {unit: words % len(centres) for unit, words in units.items()}
    items = [corpus.dataset.items[row] for row in _spread(corpus.parts.train, PATCHED)]
    found = patches(model, items, [word for own in units.values() for word in own])
    return {
        unit: [{"image": plots.picture(found[i])} for i in words if i in found]
        for unit, words in units.items()
    }


def embedding(
    model: SavedModel, corpus: Corpus, store: Store, test: MatrixStage
) -> plots.Plot | None:
    """Test rows' codes, each coloured by its rarest class."""
    rows, dataset = _spread(corpus.parts.test, PLOTTED), corpus.dataset
    try:
        counts = sp.hstack(corpus.given(test, rows) or _counted(corpus, store, test, rows), "csr")
    except KeyError, MissingError:
        return None
    network = Model.from_state(section("model", model.record), torch.device("cpu"))
    codes = network.codes(counts.astype(np.float32))
    codes = (
        codes[:, np.unique(codes.indices)].toarray() if isinstance(codes, sp.csr_array) else codes
    )
    present = label_matrix(dataset.labels[rows], len(dataset.classes)) == 1
    order = np.argsort(present.sum(0))
    rarest = (order[row.argmax()] if row.any() else -1 for row in present[:, order])
    names = [[*dataset.classes, "no label"][index] for index in rarest]
    import sklearn.manifold  # noqa: F401, as a limit reaches only the libraries that are loaded

    with threadpool_limits(1):  # on a busy machine, t-SNE's threads spend seconds waiting
        return plots.scatter(embed(codes), names)


def _counted(
    corpus: Corpus, store: Store, matrix: MatrixStage, rows: np.ndarray
) -> list[sp.csr_array]:
    """What the sweep counted in these rows' files, which spares describing them again."""
    items, parts = [corpus.dataset.items[row] for row in rows], []
    for table, own in matrix.counted:
        index = read_index(store, table)
        files = (item.caption_item() if own.captions else item for item in items)
        parts.append(gather_counts(store, [index[file.digest] for file in files]))
    return parts


def examples(
    model: SavedModel, corpus: Corpus, scores: np.ndarray
) -> dict[str, list[dict[str, Any]]]:
    """By a query's average precision, or by the lead of a row's own classes over the others."""
    rows, dataset = corpus.parts.test, corpus.dataset
    truth, merit = label_matrix(dataset.labels[rows], len(dataset.classes)), scores
    if scores.ndim == 2:
        own = np.where(truth == 1, scores, np.inf).min(1)
        merit = own - np.where(truth == 0, scores, scores.min()).max(1)
    order = [i for i in np.argsort(-merit) if np.isfinite(merit[i])]

    def card(i: int) -> dict[str, Any]:
        item = dataset.items[rows[i]]
        own = [dataset.classes[c] for c in np.flatnonzero(truth[i] == 1)]
        out: dict[str, Any] = {"name": item.name, "truth": own}
        if scores.ndim == 2:
            out["predicted"] = model.labels(scores[i : i + 1])[0] or ["no class"]
        if model.medium == "images":
            return out | {"image": plots.picture(decode_image(item.read(), 160, colour=True))}
        return out | {"text": decode_text(item.read(), model.expected.encoding)[:240]}

    best, worst = order[:EXAMPLES], order[::-1][:EXAMPLES]
    return {"Ranked best": [*map(card, best)], "Ranked worst": [*map(card, worst)]}


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])

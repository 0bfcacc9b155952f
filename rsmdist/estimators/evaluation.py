"""An exported model's scores on new labelled data."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from rsmdist.data.dataset import Dataset, Item
from rsmdist.data.scanning import document
from rsmdist.errors import InputError, counted, some
from rsmdist.estimators.saved import BLANK, SavedModel
from rsmdist.metrics.review import Review


def evaluate(model: SavedModel, dataset: Dataset, encoding: str | None) -> dict[str, Any]:
    """Of data that `read_labelled` gave. It gains a note on whatever distorts the scores."""
    if not model.classifies:
        raise InputError("This model was trained without an output layer, so it gives no labels.")
    captions = [item.caption for item in dataset.items]
    blocks = list(model.scored(_contents(model, dataset, encoding), captions))
    names, marks = [item.name for item in dataset.items], [m for _, own in blocks for m in own]
    if blank := [name for name, mark in zip(names, marks, strict=True) if mark]:
        which = f"{counted(len(blank), 'row')} with {BLANK[model.medium]}"
        dataset.notes.append(f"{model.doubt(which)}: {some(blank)}.")
    if model.about.get("all_rows"):
        dataset.notes.append("This model learnt its sweep's test rows too. Only new data tests it.")
    scores = np.concatenate([own for own, _ in blocks])
    review = Review(dataset.labels, scores, model.record.get("thresholds"), dataset.classes)
    classes = [own for own in review.each_class() if own["seen"] or own["rows"]]
    if not any(own["seen"] and own["rows"] for own in classes):
        raise InputError(
            f"The data has the classes {some([own['name'] for own in classes if own['rows']])}, "
            f"and the model only {some(model.classes)}."
        )
    if unseen := [own["name"] for own in classes if not own["seen"]]:
        dataset.notes.append(
            f"The model never saw the class {some(unseen)}, whose rows count as errors."
        )
    overall = {"rows": len(names), "metrics": review.metrics(), "intervals": review.intervals()}
    details = {"confusions": review.confusions(), "mistakes": review.mistakes(names)}
    return overall | {"classes": classes, "unseen": unseen} | details


def _contents(model: SavedModel, dataset: Dataset, encoding: str | None) -> Any:
    def content(item: Item) -> str | bytes:
        if item.file and model.medium == "text":
            return document(item.read(), encoding, item.file.location)[0].encode(errors="replace")
        return item.file.location if item.file else item.content

    if model.medium != "counts":
        return [*map(content, dataset.items)]
    if missing := set(sources := model.record["sources"]) - dataset.counts.keys():
        raise InputError(f"This model also needs the counts {some(sorted(missing))}.")
    return sp.hstack([dataset.counts[name] for name in sources], format="csr")

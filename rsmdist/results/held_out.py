"""A point's scores on the rows that rank it, each from a model that did not learn its label."""

import numpy as np

from rsmdist.data.labels import learnable
from rsmdist.store.graph import ModelStage, ScoresStage
from rsmdist.store.store import Store


def held_out(store: Store, scores: ScoresStage) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the class scores, of all folds. A blend's rows are those of its members."""
    found = [store.of(own).read(own.name)["judged.scores"] for own in scores.models]
    judged = (scores.model.ranked or [scores])[0].models
    return np.concatenate([_labels(store, own) for own in judged]), np.concatenate(found)


def _labels(store: Store, model: ModelStage) -> np.ndarray:
    labels = store.read(model.inputs["judge_labels"].name)["labels"]
    if labels.ndim == 1:
        return labels
    return learnable(labels, store.read(model.inputs["labels"].name)["labels"])

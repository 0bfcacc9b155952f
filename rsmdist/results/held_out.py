"""A point's scores on the rows that rank it, each from a model that did not learn its label."""

import numpy as np

from rsmdist.data.labels import IGNORE
from rsmdist.store.graph import ModelStage, ScoresStage
from rsmdist.store.store import Store


def held_out(store: Store, scores: ScoresStage) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the class scores, of all folds."""
    found = [store.of(own).read(own.name)["judged.scores"] for own in scores.models]
    return np.concatenate([_labels(store, own) for own in scores.models]), np.concatenate(found)


def _labels(store: Store, model: ModelStage) -> np.ndarray:
    """In a matrix, a class is ignored if the model could not learn it, as its scores mean nothing."""
    labels = store.read(model.inputs["judge_labels"].name)["labels"]
    if labels.ndim == 1:
        return labels
    taught = store.read(model.inputs["labels"].name)["labels"]
    return np.where((taught == 1).any(0) & (taught == 0).any(0), labels, IGNORE)

"""A point's scores on the rows that rank it, each from a model that did not learn its label."""

import numpy as np

from rsmdist.store.graph import ScoresStage
from rsmdist.store.store import Store


def held_out(store: Store, scores: ScoresStage) -> tuple[np.ndarray, np.ndarray]:
    """The labels and the class scores, of all folds."""
    models = [own for own in (scores.model, *scores.folds) if own.judge_labels]
    labels = [store.read(own.inputs["judge_labels"].name)["labels"] for own in models]
    found = [store.of(own).read(own.name)["judged.scores"] for own in models]
    return np.concatenate(labels), np.concatenate(found)

"""Several models' scores as one: a blend of a sweep's best points, and a network's direct path."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rsmdist.metrics.calibration import calibrate
from rsmdist.models.baselines import svm
from rsmdist.models.learner import Task
from rsmdist.models.model import Model, Spans
from rsmdist.models.rivals import Svm

SPREAD_ROWS = 2000  # that tell how far a model's scores spread
TILTS = np.arange(9) / 8  # of the classes' log sizes, that a blend may take from their scores


def joined(models: Sequence[Model], factors: Sequence[float], spans: Sequence[Spans]) -> Model:
    """The first model gives the codes."""
    parts = [
        replace(part, factor=float(factor * part.factor), spans=own, beside=())
        for model, factor, own in zip(models, factors, spans, strict=True)
        for part in (model, *model.beside)
    ]
    return replace(parts[0], beside=parts[1:])


def with_direct_path(network: Model, task: Task, share: float) -> Model:
    """A linear SVM on the same counts gets this share of the spread of the network's logits."""
    weighting, rows = Svm(weighting="tf-idf").weighted(task)
    linear = Model([weighting], [svm(rows, task.truth, 1.0, task.seed)])
    counts = task.counts("train").matrix
    sample = counts[:: 1 + counts.shape[0] // SPREAD_ROWS]
    ours, theirs = (_spread(model.scores(sample)) for model in (network, linear))
    return joined([network, linear], [1 - share, share * ours / theirs], [(), ()])


def _spread(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(0).mean())) or 1.0


def factors_for(labels: np.ndarray, scores: Sequence[np.ndarray]) -> list[float]:
    """From held-out scores: the mean of the models' calibrated logits."""
    return [float(calibrate(labels, own)[0]) / len(scores) for own in scores]


def tilted(
    labels: np.ndarray, scores: np.ndarray, measure: Callable[[np.ndarray, np.ndarray], float]
) -> np.ndarray:
    """An offset for each class that favours the rare ones, as far as the measure gains by it."""
    sizes = np.log1p(np.bincount(labels, minlength=scores.shape[1]))
    offsets = [(tilt * (sizes.mean() - sizes)).astype(np.float32) for tilt in TILTS]
    return max(offsets, key=lambda own: measure(labels, scores + own))

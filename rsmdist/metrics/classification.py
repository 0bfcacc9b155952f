"""Average precision as the PASCAL VOC 2007 challenge defines it, and accuracy."""

import numpy as np
from numpy.typing import ArrayLike

from rsmdist.errors import InputError

IGNORE = -1  # in a label matrix, beside 1 (present) and 0 (absent)


def average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    """The 11-point interpolated AP of one class; NaN if no row has it.

    Tied scores form one threshold, so the order of the rows does not matter.
    """
    known = labels != IGNORE
    order = np.argsort(-scores[known])
    ranked, hits = scores[known][order], np.cumsum(labels[known][order] == 1)
    if not len(hits) or not hits[-1]:
        return float("nan")
    thresholds = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    hits = hits[thresholds]
    best_from_here = np.maximum.accumulate((hits / (thresholds + 1))[::-1])[::-1]
    reached = np.searchsorted(10 * hits, np.arange(11) * hits[-1])  # recall >= k / 10, in integers
    return float(best_from_here[reached].mean())


def class_average_precisions(labels: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """One AP for each column of `scores`."""
    truth, ranks = np.asarray(labels), np.asarray(scores, np.float64)
    if ranks.ndim == 1:
        truth, ranks = truth.reshape(-1, 1), ranks[:, None]
    elif truth.ndim == 1:
        if not np.isin(truth, np.arange(ranks.shape[1])).all():
            raise InputError(f"Labels must be column numbers from 0 to {ranks.shape[1] - 1}.")
        truth = truth[:, None] == np.arange(ranks.shape[1])
    if truth.shape != ranks.shape:
        raise InputError(f"Labels have shape {truth.shape}, but scores have {ranks.shape}.")
    check_label_matrix(truth)
    if np.isnan(ranks).any():
        raise InputError("Scores must not contain NaN.")
    return np.array([average_precision(*pair) for pair in zip(truth.T, ranks.T, strict=True)])


def mean_average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean 11-point AP over the classes that occur.

    `labels` is a class index for each row, or a matrix of 1 (present), 0 (absent) and -1
    (ignored). `scores` is (rows, classes); pass logits, as saturated probabilities tie.
    """
    precisions = class_average_precisions(labels, scores)
    if np.isnan(precisions).all():
        raise InputError("Average precision needs at least one row that has a class.")
    return float(np.nanmean(precisions))


def accuracy(labels: np.ndarray, scores: np.ndarray) -> float:
    return float((scores.argmax(1) == labels).mean())


def check_label_matrix(labels: np.ndarray) -> None:
    if not np.isin(labels, (IGNORE, 0, 1)).all():
        raise InputError("A label matrix may hold only 1 (present), 0 (absent) and -1 (ignored).")
    if (labels == IGNORE).any() and not (labels == 0).any():
        raise InputError(
            "The label matrix holds -1 but no 0. Here -1 means ignored: write 0 for absent."
        )


OBJECTIVES = {"accuracy": accuracy, "map": mean_average_precision}


def default_objective(labels: np.ndarray) -> str:
    return "accuracy" if labels.ndim == 1 else "map"

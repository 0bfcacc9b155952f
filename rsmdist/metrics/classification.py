"""Average precision as the PASCAL VOC 2007 challenge defines it, and accuracy."""

import numpy as np
from numpy.typing import ArrayLike

from rsmdist.data.labels import IGNORE, check_label_matrix, label_matrix
from rsmdist.errors import InputError


def ranking(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One class's distinct scores from the top, with the hits and the rows down to each.

    Tied scores form one threshold, so the order of the rows does not matter.
    """
    known = labels != IGNORE
    order = np.argsort(-scores[known])
    ranked, hits = scores[known][order], np.cumsum(labels[known][order] == 1)
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    return ranked[ends], hits[ends], ends + 1


def interpolated_precision(hits: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """At each threshold of a `ranking`, the best precision from there on."""
    return np.maximum.accumulate((hits / taken)[::-1])[::-1]


def average_precisions(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The 11-point interpolated AP of one class, and its area; NaN if no row has it."""
    if not (labels == 1).any():
        return np.nan, np.nan
    _, hits, taken = ranking(labels, scores)
    reached = np.searchsorted(10 * hits, np.arange(11) * hits[-1])  # recall >= k / 10, in integers
    area = np.diff(hits, prepend=0) @ (hits / taken) / hits[-1]
    return interpolated_precision(hits, taken)[reached].mean(), area


def class_average_precisions(labels: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """The 11-point AP of each column of `scores`, and in a second row the area."""
    truth, ranks = np.asarray(labels), np.asarray(scores, np.float64)
    columns = 2 if ranks.ndim == 1 else ranks.shape[1]
    numbers = [IGNORE, 0, 1] if ranks.ndim == 1 else np.arange(columns)
    if truth.ndim == 1 and not np.isin(truth, numbers).all():
        names, truth = np.unique(truth, return_inverse=True)  # scikit-learn's order of the columns
        if len(names) != columns:
            raise InputError(
                f"Labels must be column numbers from 0 to {columns - 1}, or name all {columns} classes."
            )
    if ranks.ndim == 1:
        truth, ranks = truth.reshape(-1, 1), ranks[:, None]
    elif truth.ndim == 1:
        truth = label_matrix(truth, columns)
    if truth.shape != ranks.shape:
        raise InputError(f"Labels have shape {truth.shape}, but scores have {ranks.shape}.")
    check_label_matrix(truth)
    if np.isnan(ranks).any():
        raise InputError("Scores must not contain NaN.")
    return np.array([*map(average_precisions, truth.T, ranks.T)]).T


def mean_average_precision(labels: ArrayLike, scores: ArrayLike, area: bool = False) -> float:
    """The mean 11-point AP over the classes that occur. With `area`, an AP is the mean precision at
    each positive.

    `labels` is a class index for each row, or a matrix of 1 (present), 0 (absent) and -1
    (ignored). `scores` is (rows, classes); pass logits, as saturated probabilities tie.
    """
    return mean_of_classes(class_average_precisions(labels, scores)[int(area)])


def mean_of_classes(precisions: np.ndarray) -> float:
    if np.isnan(precisions).all():
        raise InputError("Average precision needs at least one row that has a class.")
    return float(np.nanmean(precisions))


def accuracy(labels: np.ndarray, scores: np.ndarray) -> float:
    return float((scores.argmax(1) == labels).mean())


def confusion_matrix(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Rows are true classes, and columns predicted ones."""
    classes = scores.shape[1]
    cells = labels.astype(np.int64) * classes + scores.argmax(1)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def macro_f1(confusion: np.ndarray) -> float:
    """The mean F1 of the classes that occur or are predicted."""
    sizes = confusion.sum(0) + confusion.sum(1)
    return float((2 * confusion.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


def macro_f1_of(labels: np.ndarray, scores: np.ndarray) -> float:
    return macro_f1(confusion_matrix(labels, scores))


def best_thresholds(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each class, the score above which F1 is highest; 0 if no row has the class."""
    out = np.zeros(scores.shape[1], np.float32)
    for i, (truth, values) in enumerate(zip(labels.T, scores.T, strict=True)):
        if (truth == 1).any():
            cuts, hits, taken = ranking(truth, values)
            best = np.argmax(hits / (taken + hits[-1]))
            out[i] = (cuts[best] + cuts[best + 1]) / 2 if best + 1 < len(cuts) else cuts[best] - 1
    return out

"""Labels are a class index for each row, or a matrix of 1 (present), 0 (absent) and IGNORE."""

import numpy as np

from rsmdist.errors import InputError

IGNORE = -1  # as a class index, or a whole row of a matrix, it marks a row without labels


def check_label_matrix(labels: np.ndarray) -> None:
    if not np.isin(labels, (IGNORE, 0, 1)).all():
        raise InputError("A label matrix may hold only 1 (present), 0 (absent) and -1 (ignored).")
    if (labels == IGNORE).any() and not (labels == 0).any():
        raise InputError(
            "The label matrix holds -1 but no 0. Here -1 means ignored: write 0 for absent."
        )


def label_matrix(labels: np.ndarray, classes: int) -> np.ndarray:
    """Either form of labels, as a column for each class."""
    return labels if labels.ndim == 2 else (labels[:, None] == np.arange(classes)).astype(np.int8)


def learnable(labels: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """A label matrix that ignores the classes that `taught` cannot teach, whose scores mean nothing."""
    return np.where((taught == 1).any(0) & (taught == 0).any(0), labels, IGNORE)

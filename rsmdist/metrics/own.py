"""A user's objective: a function of the labels and the class scores, to maximise."""

import numpy as np

from rsmdist.errors import InputError
from rsmdist.plugins import Plugin


def measure(code: Plugin, labels: np.ndarray, scores: np.ndarray) -> float:
    with code.running() as function:
        value = np.asarray(function(labels.copy(), scores.copy()))
    if value.size != 1 or value.dtype.kind not in "biuf" or not np.isfinite(value).all():
        raise InputError(f"{code.name} must give one finite number, not {str(value)[:80]}.")
    return float(value.item())

"""Weibull fits of the distance counts (Eq. 3.6)."""

import numpy as np
import scipy.sparse as sp

from rsmdist.features.settings import DISTANCE_RANGE


def fit_weibull(counts: np.ndarray | sp.sparray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's maximum-likelihood shape and scale; NaN where under two bins are filled.

    Distances count from the lower end of their range, as in section 3.6.
    """
    rows = sp.csr_array(counts, dtype=np.float64)
    bins, (low, high) = rows.shape[1], DISTANCE_RANGE
    logs = np.log((np.arange(bins) + 0.5) / bins)  # at most 0, so that no power overflows
    shapes, scales = np.full((2, rows.shape[0]), np.nan)
    usable = np.flatnonzero((rows > 0).sum(1) > 1)
    for chunk in np.array_split(usable, 1 + len(usable) // 1024):
        weights = rows[chunk].toarray()
        weights /= weights.sum(1, keepdims=True)
        shape = np.ones(len(chunk))
        for _ in range(25):  # Newton's method rises monotonically to the root from below
            powers = weights * np.exp(shape[:, None] * logs)
            mass = powers.sum(1)
            mean, square = powers @ logs / mass, powers @ logs**2 / mass
            step = (mean - 1 / shape - weights @ logs) / (square - mean**2 + shape**-2)
            shape = (shape - step).clip(shape / 4, 80)
        shapes[chunk], scales[chunk] = shape, (high - low) * mass ** (1 / shape)
    return shapes, scales

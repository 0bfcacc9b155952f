"""The descriptor kinds, by name."""

import numpy as np

from rsmdist.features.settings import Describing
from rsmdist.features.sift import Described


def describe(image: np.ndarray, settings: Describing, projection: np.ndarray | None) -> Described:
    """The kinds that need Numba load on first use, which keeps detector SIFT quick to start."""
    if settings.kind == "dense-sift":
        from rsmdist.features import dense_sift

        return dense_sift.describe(image, settings)
    if projection is not None:
        from rsmdist.features import pca_sift

        return pca_sift.describe(image, settings, projection)
    from rsmdist.features import sift

    return sift.describe(image, settings)


def subsample(descriptors: np.ndarray, share: float, seed: int) -> np.ndarray:
    """About `share` of one image's descriptors."""
    return descriptors[np.random.default_rng(seed).random(len(descriptors)) < share]

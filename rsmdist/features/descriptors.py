"""The descriptor kinds, by name."""

import numpy as np

from rsmdist.features import dense_sift, pca_sift, sift
from rsmdist.features.settings import Describing
from rsmdist.features.sift import Described

SAMPLED_IMAGES = 1500  # of dense descriptors, which are made only to be sampled


def describe(image: np.ndarray, settings: Describing, projection: np.ndarray | None) -> Described:
    """A picture that is too thin to describe has no descriptors."""
    if settings.kind == "dense-sift":
        return dense_sift.describe(image, settings)
    if projection is not None:
        return pca_sift.describe(image, settings, projection)
    return sift.describe(image, settings)


def subsample(descriptors: np.ndarray, share: float, seed: int) -> np.ndarray:
    """About `share` of one image's descriptors."""
    return descriptors[np.random.default_rng(seed).random(len(descriptors)) < share]

"""From one image's descriptors to its rows of counts."""

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.features.scaling import rescale
from rsmdist.features.settings import DISTANCE_BINS, DISTANCE_RANGE, SHAPE, parse_cells
from rsmdist.kernels.distances import distance_histogram, nearest
from rsmdist.kernels.threads import own_threads

MAX_PAIRED = 2048  # descriptors of an image whose pairs are measured; any more are thinned evenly


def _tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


@own_threads()
def assign(
    descriptors: np.ndarray, centres: np.ndarray, device: torch.device, count: int = 1
) -> np.ndarray:
    """(descriptors, count): each one's nearest words, the nearest first."""
    if not len(descriptors):
        return np.empty((0, count), np.int64)
    return nearest(_tensor(descriptors, device), _tensor(centres, device), count).cpu().numpy()


def word_counts(words: np.ndarray, positions: np.ndarray, size: int, cells: str) -> np.ndarray:
    """A histogram of `size` words for each cell, one after another. `words` is as `assign` gives."""
    x, y = positions.T[..., None].astype(np.int64)
    histograms = [
        np.bincount(
            (((y * rows >> 8) * columns + (x * columns >> 8)) * size + words).ravel(),
            minlength=rows * columns * size,
        )
        for rows, columns in parse_cells(cells)
    ]
    return np.concatenate(histograms)


def distance_counts(descriptors: np.ndarray, device: torch.device) -> np.ndarray:
    """The all-to-all distances (section 3.6), scaled down to the number of descriptors."""
    shapes = descriptors[:, slice(*SHAPE)]
    paired = shapes[shapes.any(1)]
    paired = paired[:: max(1, -(-len(paired) // MAX_PAIRED))]
    if len(paired) < 2:
        return np.zeros(DISTANCE_BINS, np.int64)
    counts = (
        distance_histogram(_tensor(paired, device), *DISTANCE_RANGE, DISTANCE_BINS).cpu().numpy()
    )
    length = np.array([min(len(descriptors), counts.sum())])
    return (
        rescale(sp.csr_array(counts[None].astype(np.float32)), length).toarray()[0].astype(np.int64)
    )

"""From images' descriptors to their rows of counts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.features.sampling import check_widths, joined
from rsmdist.features.scaling import rescale
from rsmdist.features.settings import DISTANCE_BINS, DISTANCE_RANGE, SHAPE, Described, parse_cells
from rsmdist.kernels.distances import distance_histogram, nearest
from rsmdist.kernels.threads import own_threads

MAX_PAIRED = 2048  # descriptors of an image whose pairs are measured; any more are thinned evenly


class Histogram(NamedTuple):
    """How descriptors become counts of one codebook's words."""

    centres: np.ndarray
    columns: Sequence[int] | None = None  # of a descriptor, from and to; None for all
    cells: str = "1x1"
    nearest: int = 1


def count_images(
    images: Iterable[Described], wanted: Sequence[Histogram | None], device: torch.device
) -> list[sp.csr_array]:
    """A matrix for each histogram, where None stands for distance counts."""
    by_depth = sorted(filter(None, wanted), key=lambda own: own.nearest)
    deepest = {id(own.centres): own for own in by_depth}  # one search serves all of a codebook's
    rows: list[list[np.ndarray]] = [[] for _ in wanted]
    for block in _blocks(images, device):
        together = joined([image.descriptors for image in block])
        cuts = np.cumsum([len(image.descriptors) for image in block[:-1]], dtype=int)
        words = {
            book: np.split(
                assign(part_of(together, own.columns), own.centres, device, own.nearest), cuts
            )
            for book, own in deepest.items()
        }
        for out, one in zip(rows, wanted, strict=True):
            for i, (descriptors, positions) in enumerate(block):
                if one:
                    found = words[id(one.centres)][i][:, : one.nearest]
                    out.append(word_counts(found, positions, len(one.centres), one.cells))
                else:
                    out.append(distance_counts(descriptors, device))
    return [sp.csr_array(np.stack(out, dtype=np.float32)) for out in rows]


def _blocks(images: Iterable[Described], device: torch.device) -> Iterator[list[Described]]:
    """One image at a time suits a CPU's cache. A GPU needs many descriptors to be busy."""
    block: list[Described] = []
    for image in images:
        block.append(image)
        if device.type == "cpu" or sum(len(own.descriptors) for own in block) > 30_000:
            yield block
            block = []
    if block:
        yield block


def part_of(descriptors: np.ndarray, columns: Sequence[int] | None) -> np.ndarray:
    return descriptors[:, slice(*columns)] if columns else descriptors


def _tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


@own_threads()
def assign(
    descriptors: np.ndarray, centres: np.ndarray, device: torch.device, count: int = 1
) -> np.ndarray:
    """(descriptors, count): each one's nearest words, the nearest first."""
    if not len(descriptors):
        return np.empty((0, count), np.int64)
    check_widths(descriptors.shape[1], centres.shape[1])
    return nearest(_tensor(descriptors, device), _tensor(centres, device), count).cpu().numpy()


def word_counts(words: np.ndarray, positions: np.ndarray, size: int, cells: str) -> np.ndarray:
    """A histogram of `size` words for each cell, one after another. `words` is as `assign` gives."""
    x, y = positions.T[..., None].astype(np.int64)
    histograms = []
    for rows, columns in parse_cells(cells):
        cell = (y * rows >> 8) * columns + (x * columns >> 8)
        flat = (cell * size + words).ravel()
        histograms.append(np.bincount(flat, minlength=rows * columns * size))
    return np.concatenate(histograms)


def distance_counts(descriptors: np.ndarray, device: torch.device) -> np.ndarray:
    """The all-to-all distances (section 3.6), scaled down to the number of descriptors."""
    shapes = part_of(descriptors, SHAPE)
    paired = shapes[shapes.any(1)]
    paired = paired[:: max(1, -(-len(paired) // MAX_PAIRED))]
    if len(paired) < 2:
        return np.zeros(DISTANCE_BINS, np.int64)
    found = distance_histogram(_tensor(paired, device), *DISTANCE_RANGE, DISTANCE_BINS)
    counts = found.cpu().numpy()
    length = np.array([min(len(descriptors), counts.sum())])
    scaled = rescale(sp.csr_array(counts[None].astype(np.float32)), length)
    return scaled.toarray()[0].astype(np.int64)

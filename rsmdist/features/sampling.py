"""Which descriptors a codebook learns from. Images are known by digest, so their order is nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rsmdist.errors import InputError
from rsmdist.features.settings import Describer
from rsmdist.seeds import stream

SAMPLED_IMAGES = 1500  # of dense descriptors, which are made only to be sampled


class Sampler(NamedTuple):
    seed: int
    share: float  # of each image's descriptors
    quota: int  # about the most that one image gives

    def take(self, digest: str, descriptors: np.ndarray) -> np.ndarray:
        draws = np.random.default_rng(stream(self.seed, digest)).random(len(descriptors))
        return descriptors[draws < min(self.share, self.quota / max(1, len(descriptors)))]


def sampling(
    describer: Describer, digests: list[str], size: int, seed: int, found: Mapping[str, int]
) -> tuple[list[str], Sampler]:
    """The images, and how to get about `size` descriptors from them. `found` is how many each has."""
    if describer.dense:
        digests = some_images(digests, seed)[:SAMPLED_IMAGES]
        return digests, Sampler(seed, 1.0, -(-size // len(digests)))
    return digests, Sampler(seed, size / max(1, sum(found[digest] for digest in digests)), size)


def some_images(digests: Iterable[str], seed: int = 0) -> list[str]:
    """In a seeded order."""
    return sorted(digests, key=lambda digest: stream(seed, digest))


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Several images' descriptors. An image without any need not know their width."""
    filled = [part for part in parts if len(part)] or parts[:1]
    check_widths(*(part.shape[1] for part in filled))
    return np.concatenate(filled)


def check_widths(*widths: int) -> None:
    if min(widths) != max(widths):
        raise InputError(
            f"Descriptors must all be equally long, but have {min(widths)} and {max(widths)} values."
        )

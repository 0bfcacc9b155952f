"""Learnt features as a whole: from images or documents to a matrix of counts."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.data.pictures import load_image
from rsmdist.features.settings import COLOUR, Describing, Tokenizing
from rsmdist.kernels.threads import own_threads
from rsmdist.records import Record

BLOCK = 64  # images or documents in memory at one time


def in_blocks(things: Iterable[Any], size: int = BLOCK) -> Iterator[list[Any]]:
    iterator = iter(things)
    while block := list(islice(iterator, size)):
        yield block


def map_images(function: Callable[[Any], Any], images: Iterable[Any]) -> Iterator[Any]:
    """One image for each core: OpenCV and the kernels release the GIL."""
    with own_threads(1), ThreadPoolExecutor(min(os.cpu_count() or 1, BLOCK)) as pool:
        for block in in_blocks(images):
            yield from pool.map(function, block)


@dataclass
class ImageCounter:
    describing: Describing
    centres: np.ndarray
    projection: np.ndarray | None = None
    colours: np.ndarray | None = None  # the centres of the colour codebook
    nearest: int = 1  # words that each descriptor counts for

    def counts(
        self, images: Iterable[Any], sources: Sequence[str], device: torch.device
    ) -> list[sp.csr_array]:
        """A matrix for each source, which is `distances`, `colour` or a layout of cells."""
        from rsmdist.features.descriptors import describe
        from rsmdist.features.visual import assign, distance_counts, word_counts

        def count(image: Any) -> list[sp.csr_array]:
            pixels = load_image(image, self.describing.max_side, self.describing.colour)
            descriptors, positions = describe(pixels, self.describing, self.projection)

            def row(source: str) -> np.ndarray:
                if source == "distances":
                    return distance_counts(descriptors, device)
                if source == "colour" and self.colours is not None:
                    words = assign(descriptors[:, slice(*COLOUR)], self.colours, device)
                    return word_counts(words, positions, len(self.colours), "1x1")
                words = assign(
                    descriptors[:, : self.centres.shape[1]], self.centres, device, self.nearest
                )
                return word_counts(words, positions, len(self.centres), source)

            return [sp.csr_array(row(source)[None].astype(np.float32)) for source in sources]

        return [
            sp.vstack(rows, format="csr") for rows in zip(*map_images(count, images), strict=True)
        ]

    @classmethod
    def from_state(cls, state: Record) -> Self:
        return cls(
            Describing(**state["describing"]),
            state["centres"],
            state["projection"],
            state.get("colours"),
            state.get("nearest", 1),
        )


@dataclass
class TextCounter:
    tokenizing: Tokenizing
    vocabulary: list[str]

    def counts(self, documents: Iterable[str | bytes]) -> sp.csr_array:
        from rsmdist.features.text import count_terms, in_vocabulary

        index = {term: i for i, term in enumerate(self.vocabulary)}
        blocks = (count_terms(block, self.tokenizing) for block in in_blocks(documents, 64 * BLOCK))
        return sp.vstack([in_vocabulary(terms, index) for terms in blocks], format="csr")

    @classmethod
    def from_state(cls, state: Record) -> Self:
        return cls(Tokenizing(**state["tokenizing"]), state["vocabulary"])

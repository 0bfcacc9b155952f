"""Learnt features as a whole: from images or documents to a matrix of counts."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.features.descriptors import restore_describer
from rsmdist.features.encoders import EMBEDDING, Weights
from rsmdist.features.scaling import as_counts
from rsmdist.features.settings import COLOUR, SHAPE, Described, Describer, Pooled, Tokenizing
from rsmdist.features.visual import Histogram, count_images
from rsmdist.kernels.threads import own_threads
from rsmdist.plugins import NO_TRUST, Trust
from rsmdist.records import Record, section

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
    describer: Describer
    projection: Any = None  # or an encoder's `Weights`
    centres: np.ndarray | None = None
    colours: np.ndarray | None = None  # the centres of the colour codebook
    nearest: int = 1  # words that each descriptor counts for

    def describe(self, image: Any, mirror: bool = False, device: str = "cpu") -> Described:
        """An image that is described already stays as it is."""
        if isinstance(image, Described):
            return image
        pixels = self.describer.pixels(image, mirror)
        return self.describer.describe_on(device, pixels, self.projection)

    def histogram(self, source: str) -> Histogram | None:
        """A source is `colour`, a layout of cells, or `distances`, which has none."""
        if source == "colour" and self.colours is not None:
            return Histogram(self.colours, COLOUR)
        if source == "distances" or self.centres is None:
            return None
        columns = SHAPE if self.describer.coloured else None
        return Histogram(self.centres, columns, source, self.nearest)

    def counts(
        self,
        images: Iterable[Any],
        sources: Sequence[str],
        device: torch.device,
        mirror: bool = False,
    ) -> list[sp.csr_array]:
        wanted = {name: self.histogram(name) for name in sources if name != EMBEDDING}

        def count(image: Any) -> list[sp.csr_array]:
            found = self.describe(image, mirror, str(device))
            own = dict(zip(wanted, count_images([found], [*wanted.values()], device), strict=True))
            if isinstance(found, Pooled):
                own[EMBEDDING] = as_counts(found.vector[None].astype(np.float32))
            return [own[name] for name in sources]

        rows = map_images(count, images)
        return [sp.vstack(own, format="csr") for own in zip(*rows, strict=True)]

    @classmethod
    def from_state(cls, state: Record, trust: Trust = NO_TRUST) -> Self:
        (code,) = trust.admit(state["code"]) if "code" in state else [None]
        describer = restore_describer(state["describing"] | {"code": code})
        learnt = _weights_in(state) or state["projection"], state["centres"], state.get("colours")
        return cls(describer, *learnt, state.get("nearest", 1))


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
        return cls(Tokenizing.restored(state["tokenizing"]), state["vocabulary"])


@dataclass
class TextEmbedder:
    reading: Tokenizing
    weights: Weights

    def counts(self, documents: Iterable[str | bytes], device: str = "cpu") -> sp.csr_array:
        from rsmdist.features.sentences import embed

        blocks = (embed(own, self.reading, self.weights, device) for own in in_blocks(documents))
        return as_counts(np.concatenate([*blocks], dtype=np.float32))

    @classmethod
    def from_state(cls, state: Record) -> Self:
        return cls(Tokenizing.restored(state["reading"]), _weights_in(state))


def _weights_in(state: Record) -> Any:
    return "encoder" in state and Weights(state["encoder"], partial(section, "file", state))

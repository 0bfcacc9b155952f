"""Transformers from raw images and documents to counts."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from rsmdist.data.dataset import digest_of
from rsmdist.data.decoding import check_encoding
from rsmdist.data.inputs import as_list
from rsmdist.data.locations import read_file
from rsmdist.errors import InputError
from rsmdist.estimators.parameters import (
    Estimator,
    seed_from,
    with_settings,
)
from rsmdist.features import settings
from rsmdist.features.counters import ImageCounter, TextCounter, TextEmbedder, in_blocks, map_images
from rsmdist.features.descriptors import DESCRIPTORS, describer_for
from rsmdist.features.encoders import EMBEDDING, Embedding, find_encoder
from rsmdist.features.kmeans import KMeans
from rsmdist.features.sampling import joined, sampling, some_images
from rsmdist.features.settings import (
    COLOUR,
    SHAPE,
    Clustering,
    Counting,
    Described,
    Pooled,
    Tokenizing,
)
from rsmdist.features.text import count_terms, in_vocabulary, merge, spelt_out
from rsmdist.features.visual import assign, part_of
from rsmdist.features.vocabulary import choose_vocabulary
from rsmdist.kernels.devices import device_named
from rsmdist.models.stacking import train
from rsmdist.plugins import is_plugin

OF_IMAGES, OF_TEXTS = ("nearest", "mirror"), ("vocabulary", "caption_words")


@with_settings(Clustering, Counting, without=OF_IMAGES + OF_TEXTS)
class _Clustered(Estimator):
    words: int | None = 2048

    def _centres(self, points: np.ndarray, words: int, seed: int) -> np.ndarray:
        clustering = settings.clustering_for(self._choices(), self.recipe, words)
        trainer = KMeans(points, clustering, seed, device_named(self.device))
        return train(trainer, trainer.epochs).result().cpu().numpy()


class Codebook(_Clustered):
    """Sculley's mini-batch k-means, for descriptors of bytes (the fast path) or floats."""

    def fit(self, X: Any, y: Any = None) -> Self:
        points = _narrowed(validate_data(self, X, dtype=[np.float32, np.uint8], order="C"))
        self.centres_ = self._centres(points, self.words or 2048, seed_from(self.random_state))
        return self

    @property
    def cluster_centers_(self) -> np.ndarray:
        return self.centres_.astype(np.float32)

    def predict(self, X: Any) -> np.ndarray:
        """The index of each descriptor's nearest centre."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=[np.float32, np.uint8], reset=False)
        return assign(_narrowed(points), self.centres_, device_named(self.device))[:, 0]

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).predict(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance to the nearest centre."""
        words, centres = self.predict(X), self.cluster_centers_
        parts = (np.array_split(a, 1 + len(words) // 2**14) for a in (np.asarray(X), words))
        errors = (points - centres[own] for points, own in zip(*parts, strict=True))
        return -sum(float(np.square(error).sum(dtype=float)) for error in errors) / len(words)


def _narrowed(points: np.ndarray) -> np.ndarray:
    """OpenCV gives its descriptors' bytes as floats."""
    with np.errstate(invalid="ignore"):
        narrow = points.astype(np.uint8, copy=False)
    return narrow if narrow is points or np.array_equal(narrow, points) else points


class _FromRaw(TransformerMixin):
    def _checked(self, things: Any) -> list[Any]:
        several = np.iterable(things) and not isinstance(things, str | bytes)
        if not several or not (found := as_list(things)):
            raise InputError(f"{type(self).__name__} needs a list with at least one entry.")
        return found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


@with_settings(
    Counting, Embedding, settings.Pyramid, *DESCRIPTORS.values(), without=("mirror", *OF_TEXTS)
)
class VisualWords(_FromRaw, _Clustered):
    """From images (paths, bytes, Pillow images or pixel arrays) to sparse counts.

    The columns are a wing for each of `cells`, then colours or an embedding, then distances; see `wing_sizes_`.
    `sources` names others, or another order. Each descriptor counts for its `nearest` words.
    """

    _: KW_ONLY
    kind: str = "sift"
    distances: bool = False
    sources: Sequence[str] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        with self._fitting(X):
            return self

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_array:
        with self._fitting(X) as images:
            return self._counts(images)

    def transform(self, X: Any, mirror: bool = False) -> sp.csr_array:
        check_is_fitted(self)
        return self._counts(self._checked(X), mirror)

    def _counts(self, images: Any, mirror: bool = False) -> sp.csr_array:
        parts = self.counter_.counts(images, self.sources_, device_named(self.device), mirror)
        return sp.hstack(parts, format="csr")

    def _prepare(self, rows: int) -> int:
        """Gives the number of words."""
        if (kind := str(self.kind)) not in DESCRIPTORS and not is_plugin(kind):
            raise InputError(
                f"kind must be one of {', '.join(DESCRIPTORS)} or module:name, not {kind!r}."
            )
        own = describer_for(choices := self._choices(), kind, self.recipe)
        words = settings.words_for(choices, own, self.recipe, rows)
        cells = settings.cells_for(choices, own)
        sizes = {"words": [words] * settings.cell_count(cells)}
        sizes |= {"colour": [settings.colour_words(words)]} if own.coloured else {}
        sizes |= {"distances": [settings.DISTANCE_BINS]} if own.distances else {}
        name = settings.encoder_for(choices, own)
        encoder = find_encoder(name, "images") if name else None
        sizes |= {EMBEDDING: [encoder.width]} if encoder else {}
        colour = bool(choices.chosen.get("features.colour"))
        wanted = ["words"] + ["colour"] * colour + [EMBEDDING] * bool(encoder)
        wanted += ["distances"] * self.distances
        if lacking := set(names := self.sources or wanted) - sizes.keys():
            raise InputError(f"{self.kind} gives {' and '.join(sizes)}, but no {min(lacking)}.")
        self.wing_sizes_ = tuple(size for name in names for size in sizes[name])
        self.sources_ = [cells if name == "words" else name for name in names]
        nearest = settings.nearest_for(choices, own, words, self.recipe != "thesis")
        self.counter_ = ImageCounter(own, encoder and encoder.weights, nearest=nearest)
        return words

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Iterator[Any]]:
        """Gives the images again, described already where their descriptors are worth keeping."""
        images, seed = self._checked(X), seed_from(self.random_state)
        words, counter, digests = self._prepare(len(images)), self.counter_, [*map(_digest, images)]
        own, files = counter.describer, dict(zip(digests, images, strict=True))
        if own.projected:
            pixels = (own.pixels(files[digest]) for digest in some_images(files))
            counter.projection = own.learn_projection(pixels)
        with tempfile.TemporaryFile() as spool:
            starts, sizes = dict[str, int](), dict[str, int]()
            kept = {} if own.dense else files
            describe = partial(counter.describe, device=str(device_named(self.device)))
            results = map_images(describe, kept.values())
            for digest, found in zip(kept, results, strict=True):
                starts[digest], sizes[digest] = spool.tell(), len(found.descriptors)
                for array in (*found, found.vector) if isinstance(found, Pooled) else found:
                    np.save(spool, array)

            def again(digest: str) -> Any:
                if own.dense:
                    return files[digest]
                spool.seek(starts[digest])
                pair = np.load(spool), np.load(spool)
                return (
                    Pooled(*pair).with_vector(np.load(spool)) if own.encoded else Described(*pair)
                )

            size = settings.clustering_for(self._choices(), self.recipe, words).sample
            chosen, sampler = sampling(own, [*files], size, seed, sizes)
            described = (d for d, _ in map_images(describe, map(again, chosen)))
            if not len(sample := joined([*map(sampler.take, chosen, described)])):
                raise InputError("The images have no descriptors. Are they blank?")
            shapes = part_of(sample, SHAPE if own.coloured else None)
            counter.centres = self._centres(shapes, words, seed)
            if own.coloured:
                colours, count = part_of(sample, COLOUR), settings.colour_words(words)
                counter.colours = self._centres(colours, count, seed)
            yield map(again, digests)


def _digest(image: Any) -> str:
    """For a file, the one that a sweep knows it by."""
    data = read_file(str(image)) if isinstance(image, str | os.PathLike) else image
    return digest_of(data if isinstance(data, bytes) else np.asarray(data).tobytes())


@with_settings(Counting, Embedding, Tokenizing, without=(*OF_IMAGES, "caption_words"))
class TextWords(_FromRaw, Estimator):
    """From documents (strings or bytes) to sparse counts. `infogain` needs labels.

    With an `encoder`, its embedding follows the words, or `sources` says which to give; see `wing_sizes_`.
    """

    words: int | None = 2000
    _: KW_ONLY
    encoding: str | None = None
    sources: Sequence[str] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_array:
        choices, documents, labels = self._choices(), self._documents(X), None
        check_encoding(self.encoding or "utf-8")
        if choices.over(Counting()).vocabulary == "infogain":
            if y is None:
                raise InputError("vocabulary='infogain' needs labels: call fit(documents, labels).")
            labels = np.asarray(y) if np.ndim(y) == 2 else np.unique(y, return_inverse=True)[1]
        own = spelt_out(settings.tokenizing_for(choices, self.recipe, self.encoding))
        terms = merge([count_terms(block, own) for block in in_blocks(documents, 4096)])
        words = settings.words_for(choices, None, self.recipe, len(documents))
        self.vocabulary_ = choose_vocabulary(terms, words, labels)
        self.counter_ = TextCounter(own, self.vocabulary_)
        sizes = {"words": len(self.vocabulary_)}
        if name := settings.encoder_for(choices, None):
            encoder = find_encoder(name, "text")
            reading = settings.reading_for(choices, self.encoding)
            self.embedder_, sizes[EMBEDDING] = TextEmbedder(reading, encoder.weights), encoder.width
        self.sources_ = list(self.sources or sizes)
        if lacking := set(self.sources_) - sizes.keys():
            raise InputError(f"These texts give {' and '.join(sizes)}, but no {min(lacking)}.")
        self.wing_sizes_ = tuple(sizes[name] for name in self.sources_)
        index = {term: i for i, term in enumerate(self.vocabulary_)}
        return self._wings(documents, in_vocabulary(terms, index))

    def transform(self, X: Any) -> sp.csr_array:
        check_is_fitted(self)
        return self._wings(documents := self._documents(X), self.counter_.counts(documents))

    def _wings(self, documents: list[str | bytes], words: sp.csr_array) -> sp.csr_array:
        if EMBEDDING not in self.sources_:
            return words
        vectors = self.embedder_.counts(documents, str(device_named(self.device)))
        return sp.hstack([vectors if n == EMBEDDING else words for n in self.sources_], "csr")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        wings = zip(self.sources_, self.wing_sizes_, strict=True)
        own = (
            [f"{n}{i}" for i in range(size)] if n == EMBEDDING else self.vocabulary_
            for n, size in wings
        )
        return np.array([name for names in own for name in names], object)

    def _documents(self, X: Any) -> list[str | bytes]:
        documents = self._checked(X)
        if not all(isinstance(document, str | bytes) for document in documents):
            raise InputError("Each document must be a string or bytes. Write '' for a missing one.")
        return documents

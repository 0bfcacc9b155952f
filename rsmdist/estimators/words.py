"""Transformers from raw images and documents to counts."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from rsmdist.data.decoding import check_encoding
from rsmdist.data.inputs import as_list
from rsmdist.data.pictures import load_image
from rsmdist.errors import InputError
from rsmdist.estimators.checks import check_settings, seed_from
from rsmdist.features import pca_sift
from rsmdist.features.counters import ImageCounter, TextCounter, in_blocks, map_images
from rsmdist.features.descriptors import describe, subsample
from rsmdist.features.kmeans import KMeans
from rsmdist.features.settings import (
    COLOUR,
    DISTANCE_BINS,
    SHAPE,
    cell_count,
    check_nearest,
    clustering_for,
    colour_words,
    default_nearest,
    describing_for,
    tokenizing_for,
)
from rsmdist.features.text import count_terms, in_vocabulary, merge, spelt_out
from rsmdist.features.visual import assign
from rsmdist.features.vocabulary import choose_vocabulary
from rsmdist.kernels.rows import device_named
from rsmdist.models.settings import chosen_from
from rsmdist.models.stacking import train
from rsmdist.seeds import stream


@dataclass(repr=False, eq=False)
class Codebook(BaseEstimator):
    """Sculley's mini-batch k-means, for descriptors of bytes (the fast path) or floats."""

    words: int = 2048
    _: KW_ONLY
    sample: int = 1_000_000
    seeding: str = "random"
    batch_size: int | None = None
    iterations: int | None = None
    recipe: str = "fast"
    device: str = "auto"
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        check_settings(self)
        points = validate_data(self, X, dtype=[np.float32, np.uint8], order="C")
        settings = chosen_from(clustering_for(self.recipe), self.get_params())
        trainer = KMeans(
            _narrowed(points), settings, seed_from(self.random_state), device_named(self.device)
        )
        self.centres_ = train(trainer, trainer.epochs).result().cpu().numpy()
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
        chunks = zip(
            *(np.array_split(a, 1 + len(words) // 2**14) for a in (np.asarray(X), words)),
            strict=True,
        )
        return -sum(
            float(np.square(points - centres[nearest]).sum(dtype=float))
            for points, nearest in chunks
        ) / len(words)


def _narrowed(points: np.ndarray) -> np.ndarray:
    """OpenCV gives its descriptors' bytes as floats."""
    with np.errstate(invalid="ignore"):
        narrow = points.astype(np.uint8, copy=False)
    return narrow if narrow is points or np.array_equal(narrow, points) else points


class _FromRaw(TransformerMixin, BaseEstimator):
    def _checked(self, things: Any) -> list[Any]:
        if (
            isinstance(things, str | bytes)
            or not np.iterable(things)
            or not (found := as_list(things))
        ):
            raise InputError(f"{type(self).__name__} needs a list with at least one entry.")
        return found

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


@dataclass(repr=False, eq=False)
class VisualWords(_FromRaw):
    """From images (paths, bytes, Pillow images or pixel arrays) to sparse counts.

    The columns are a wing for each of `cells`, then colours, then distances; see `wing_sizes_`.
    Each descriptor counts for its `nearest` words.
    """

    words: int = 2048
    _: KW_ONLY
    kind: str = "sift"
    nearest: int | None = None
    cells: str = "1x1"
    distances: bool = False
    max_side: int | None = None
    root: bool | None = None
    contrast_threshold: float | None = None
    edge_threshold: float | None = None
    step: int | None = None
    sizes: Sequence[int] | None = None
    colour: bool | None = None
    sample: int = 1_000_000
    recipe: str = "fast"
    device: str = "auto"
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        check_settings(self)
        images, seed = self._checked(X), seed_from(self.random_state)
        if self.distances and self.kind == "pca-sift" or self.colour and self.kind != "dense-sift":
            raise InputError("distances needs sift or dense-sift, and colour needs dense-sift.")
        nearest = self.nearest or default_nearest(self.kind, self.recipe, self.words)
        check_nearest(nearest, self.words)
        others = (colour_words(self.words),) * bool(self.colour) + (DISTANCE_BINS,) * self.distances
        self.wing_sizes_ = (self.words,) * cell_count(self.cells) + others
        settings = chosen_from(describing_for(self.kind, self.recipe), self.get_params())
        order, projection = (
            np.random.default_rng(stream(seed, "images")).permutation(len(images)),
            None,
        )

        def pixels(row: int) -> np.ndarray:
            return load_image(images[row], settings.max_side, settings.colour)

        if self.kind == "pca-sift":
            projection = pca_sift.learn_projection(map(pixels, order), settings)

        def sampled(row: int) -> np.ndarray:
            found = describe(pixels(row), settings, projection).descriptors
            return subsample(found, quota / max(1, len(found)), stream(seed, str(row)))

        quota, total = max(1000, -(-self.sample // len(images))), 0
        found: list[np.ndarray] = []
        for block in in_blocks(order):  # only as many images as fill the sample
            found += map_images(sampled, block)
            total += sum(len(part) for part in found[-len(block) :])
            if total >= self.sample:
                break
        if not total:
            raise InputError("The images have no keypoints. Are they blank?")
        sample = np.concatenate(found)
        learner = partial(
            Codebook, sample=self.sample, recipe=self.recipe, device=self.device, random_state=seed
        )
        self.codebook_ = learner(self.words).fit(sample[:, slice(*SHAPE)])
        self.counter_ = ImageCounter(settings, self.codebook_.centres_, projection, nearest=nearest)
        if self.colour:
            self.counter_.colours = (
                learner(colour_words(self.words)).fit(sample[:, slice(*COLOUR)]).centres_
            )
        return self

    def transform(self, X: Any) -> sp.csr_array:
        check_is_fitted(self)
        sources = [self.cells] + ["colour"] * bool(self.colour) + ["distances"] * self.distances
        return sp.hstack(
            self.counter_.counts(self._checked(X), sources, device_named(self.device)), format="csr"
        )


@dataclass(repr=False, eq=False)
class TextWords(_FromRaw):
    """From documents (strings or bytes) to sparse counts. `infogain` needs labels."""

    words: int = 2000
    _: KW_ONLY
    vocabulary: str = "frequency"
    language: str = "english"
    stem: bool = True
    stop_words: bool = True
    negations: bool = True
    stop_list: Sequence[str] = ()
    numbers: bool = True
    pairs: bool = False
    strip_headers: bool = False
    strip_quotes: bool = False
    encoding: str | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_array:
        check_settings(self)
        labels = None
        check_encoding(self.encoding or "utf-8")
        if self.vocabulary == "infogain":
            if y is None:
                raise InputError("vocabulary='infogain' needs labels: call fit(documents, labels).")
            labels = np.asarray(y) if np.ndim(y) == 2 else np.unique(y, return_inverse=True)[1]
        settings = spelt_out(chosen_from(tokenizing_for("fast"), self.get_params()))
        terms = merge(
            [count_terms(block, settings) for block in in_blocks(self._documents(X), 4096)]
        )
        self.vocabulary_ = choose_vocabulary(terms, self.words, labels)
        self.counter_ = TextCounter(settings, self.vocabulary_)
        return in_vocabulary(terms, {term: i for i, term in enumerate(self.vocabulary_)})

    def transform(self, X: Any) -> sp.csr_array:
        check_is_fitted(self)
        return self.counter_.counts(self._documents(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self.vocabulary_, object)

    def _documents(self, X: Any) -> list[str | bytes]:
        documents = self._checked(X)
        if not all(isinstance(document, str | bytes) for document in documents):
            raise InputError("Each document must be a string or bytes. Write '' for a missing one.")
        return documents

"""What can be set about features. This module loads no heavy library."""

import re
from dataclasses import dataclass, fields

from rsmdist.errors import InputError

IMAGE_KINDS = ("sift", "dense-sift", "pca-sift")
DISTANCE_RANGE, DISTANCE_BINS = (0.7, 1.3), 1000  # section 3.6
MAX_CELLS = MAX_NEAREST = 64
SHAPE, COLOUR = (0, 128), (128, 160)  # the columns of a dense descriptor with colour


@dataclass(frozen=True)
class Describing:
    """How an image becomes descriptors."""

    kind: str = "sift"
    max_side: int = 640
    root: bool = True  # RootSIFT: the square roots of the descriptor at unit sum
    contrast_threshold: float = 0.04  # the detector's, as OpenCV defines them
    edge_threshold: float = 10.0
    dimensions: int = 36  # of PCA-SIFT
    step: int = 6  # pixels between dense descriptors
    sizes: tuple[int, ...] = (
        4,
        6,
        8,
        12,
    )  # pixels in a dense descriptor's cell, one for each scale
    colour: bool = False


DESCRIBING_FIELDS = {
    "sift": ("max_side", "root", "contrast_threshold", "edge_threshold"),
    "pca-sift": ("max_side", "contrast_threshold", "edge_threshold", "dimensions"),
    "dense-sift": ("max_side", "root", "step", "sizes", "colour"),
}


@dataclass(frozen=True)
class Clustering:
    words: int = 2048
    sample: int = 1_000_000  # descriptors
    seeding: str = "random"  # or k-means++
    batch_size: int | None = None  # None: with the number of words
    iterations: int | None = None  # None: with the size of the sample
    forgetting: bool = True  # of early assignments; Sculley's algorithm keeps them all


@dataclass(frozen=True)
class Tokenizing:
    language: str = "english"
    stem: bool = True
    stop_words: bool = True  # English only
    stop_list: tuple[str, ...] = ()
    numbers: bool = True
    pairs: bool = False
    strip_headers: bool = False
    strip_quotes: bool = False
    # What is stored without the rest was counted as these defaults say.
    negations: bool = False
    encoding: str | None = None  # of documents that are not UTF-8
    dotted_i: bool = True  # whether a Turkish İ leaves Unicode's loose dot behind


TOKENIZING_FIELDS = tuple(
    field.name for field in fields(Tokenizing) if field.name not in ("encoding", "dotted_i")
)


def parse_cells(layout: str) -> list[tuple[int, int]]:
    """The grids of a spatial pyramid: `1x1+3x1` is the whole image and three horizontal bands."""
    matches = [
        re.fullmatch(r"\s*([1-9])\s*x\s*([1-9])\s*", grid) for grid in layout.lower().split("+")
    ]
    grids = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(grids) < len(matches) or sum(rows * columns for rows, columns in grids) > MAX_CELLS:
        raise InputError(
            f"{layout!r} is not a layout of at most {MAX_CELLS} cells. Write rows x columns, as in 1x1+3x1."
        )
    return grids


def cell_count(layout: str) -> int:
    return sum(rows * columns for rows, columns in parse_cells(layout))


def describing_for(kind: str, recipe: str) -> Describing:
    return Describing(kind, root=recipe != "thesis")


def clustering_for(recipe: str) -> Clustering:
    if recipe == "thesis":  # section 3.4
        return Clustering(batch_size=1000, iterations=10_000, forgetting=False)
    return Clustering()


def tokenizing_for(recipe: str, encoding: str | None = None) -> Tokenizing:
    fast = recipe != "thesis"
    return Tokenizing(numbers=fast, negations=fast, encoding=encoding, dotted_i=False)


def default_words(kind: str, recipe: str, rows: int) -> int:
    """A small collection cannot fill a large dictionary."""
    if kind == "text":
        return 2000 if recipe == "thesis" else 5000 if rows < 2000 else 20_000
    most = 4096 if kind == "dense-sift" and recipe != "thesis" else 2048
    return min(most, max(32, 1 << (rows * most // 2048).bit_length()))


def default_nearest(kind: str, recipe: str, words: int) -> int:
    """A detector's few descriptors leave most counts to chance. Dense ones are enough without help."""
    if kind == "dense-sift" or recipe == "thesis":
        return 1
    return min(16, max(1, round((words / 32) ** 0.5)))


def check_nearest(nearest: int, words: int) -> int:
    if nearest > min(words, MAX_NEAREST):
        raise InputError(
            f"nearest must be at most {min(words, MAX_NEAREST)} for {words:,} words, not {nearest}."
        )
    return nearest


def colour_words(words: int) -> int:
    """Colours get a codebook of their own: in one with the shapes, they cost 3 points of mAP."""
    return max(1, words // 4)


def check_language(settings: Tokenizing) -> None:
    import Stemmer

    if settings.stem and settings.language not in Stemmer.algorithms():
        raise InputError(
            f"There is no stemmer for {settings.language!r}. Set stem: false, or choose from "
            f"{', '.join(Stemmer.algorithms())}."
        )

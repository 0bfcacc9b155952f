"""What can be set about features. This module loads no heavy library."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from rsmdist.data.pictures import load_image
from rsmdist.errors import InputError
from rsmdist.features.encoders import USUAL, Embedding
from rsmdist.settings import Choices, Count, Limits, Settings, setting

DISTANCE_RANGE, DISTANCE_BINS = (0.7, 1.3), 1000  # section 3.6
MAX_CELLS = MAX_NEAREST = 64
SHAPE, COLOUR = (0, 128), (128, 160)  # the columns of a dense descriptor with colour


class Described(NamedTuple):
    descriptors: np.ndarray  # (count, dimensions), as bytes for the fast kernels or as float32
    positions: np.ndarray  # (count, 2) bytes: x and y in 256ths of the image


class Pooled(Described):
    """With a vector of the whole picture."""

    vector: np.ndarray

    def with_vector(self, vector: np.ndarray) -> Self:
        self.vector = vector
        return self


class Describer(Settings):
    """A kind of descriptor. Planning reads it, so its methods import OpenCV and the kernels."""

    section, stage = "features", "descriptors"
    meaning: ClassVar[str]
    dense: ClassVar[bool] = False  # too many to keep, and quicker to make than to read
    placed: ClassVar[bool] = True  # whether positions mean anything, as cells need
    distances: ClassVar[bool] = False  # whether they lie within DISTANCE_RANGE of each other
    projected: ClassVar[bool] = False  # whether it learns a projection first
    encoded: ClassVar[bool] = False  # whether it needs an encoder's weights, and gives `Pooled`
    uses_gpu: ClassVar[bool] = False  # whether `describe_on` gains from one

    kind: str
    max_side: Annotated[int, Limits(ge=16, le=8192)] = setting(
        "Larger images are scaled down to this many pixels.", default=640
    )

    @property
    def coloured(self) -> bool:
        """Whether the COLOUR columns follow the SHAPE columns."""
        return False

    @property
    def rgb(self) -> bool:
        return self.coloured

    def pixels(self, image: Any, mirror: bool = False) -> np.ndarray:
        found = load_image(image, self.max_side, self.rgb)
        return np.ascontiguousarray(found[:, ::-1]) if mirror else found

    def describe(self, image: np.ndarray, projection: np.ndarray | None = None) -> Described:
        """A picture that is too thin to describe has no descriptors."""
        raise NotImplementedError

    def describe_on(self, device: str, image: np.ndarray, learnt: Any = None) -> Described:
        """`learnt` is its projection, or its encoder's `Weights`."""
        return self.describe(image, learnt)

    def describe_all(
        self, device: str, images: Iterable[np.ndarray], learnt: Any = None
    ) -> Iterator[Described]:
        return (self.describe_on(device, image, learnt) for image in images)

    def learn_projection(self, images: Iterable[np.ndarray]) -> np.ndarray:
        raise NotImplementedError


def tidy_cells(layout: str) -> str:
    return "+".join(f"{rows}x{columns}" for rows, columns in parse_cells(layout))


class Counting(Settings):
    section, stage = "features", "counts"

    words: Annotated[int, Limits(ge=1, le=5_000_000)] = setting(
        "The size of the codebook, or the largest size of the vocabulary. By default from the number of rows.",
        default=0,
        stage="dictionary",
    )
    nearest: Count = setting(
        "Each descriptor counts for this many of its nearest words. By default 4 with 512 words and 8 with 2,048; 1 for `dense-sift`, perplexity and the thesis' recipe.",
        default=0,
    )
    mirror: bool = setting("Also train on each image's mirror image.", default=False)
    vocabulary: Literal["frequency", "infogain"] = setting(
        "How a text's terms are chosen.", default="frequency", stage="dictionary"
    )
    caption_words: Count = setting(
        "The largest vocabulary of a `caption` wing.", default=1000, stage="dictionary"
    )


class Pyramid(Settings):
    section, stage = "model", "counts"

    cells: Annotated[str, tidy_cells] = setting(
        "Images: a wing for each cell of these grids of rows x columns, such as `1x1+3x1`.",
        default="1x1",
    )


class Clustering(Settings):
    section, stage = "features", "dictionary"

    words: int = 2048
    sample: Count = setting("Descriptors that the codebook learns from.", default=1_000_000)
    seeding: Literal["random", "k-means++"] = setting("The first centres.", default="random")
    batch_size: Count | None = setting(
        "Of k-means: four times `words`; the thesis' recipe has 1,000.", default=None
    )
    iterations: Count | None = setting(
        "Of k-means: four passes over the sample; the thesis' recipe has 10,000.", default=None
    )
    forgetting: bool = True  # of early assignments; Sculley's algorithm keeps them all


class Tokenizing(Settings):
    section, stage = "features", "tokens"

    language: str = setting("The Snowball stemmer's.", default="english")
    stem: bool = setting(
        "Reduce words to their stems. Off where topics rank the points.", default=True
    )
    stop_words: bool = setting("Drop common English words.", default=True)
    negations: bool = setting(
        "Keep English negations such as `not` and `never`, and read `n't` as `not`. Off in the thesis' recipe.",
        default=True,
    )
    stop_list: Sequence[str] = setting("More words to drop: a list, or a `.txt` file.", default=())
    numbers: bool = setting("Let words hold digits. Off in the thesis' recipe.", default=True)
    pairs: bool = setting("Count pairs of neighbouring words too.", default=False)
    letters: Annotated[int, Limits(ge=0, le=10)] = setting(
        "Count each word's runs of this many letters too, which catch its other forms and spellings.",
        default=0,
    )
    strip_headers: bool = setting("Remove a mail header from each document.", default=False)
    strip_quotes: bool = setting("Remove quoted lines.", default=False)
    encoding: str | None = None  # of documents that are not UTF-8
    dotted_i: bool = False  # whether a Turkish İ leaves Unicode's loose dot behind

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """What format 2 and earlier stored was counted in these ways."""
        return super().restored({"negations": False, "dotted_i": True} | values)


def parse_cells(layout: str) -> list[tuple[int, int]]:
    """The grids of a spatial pyramid: `1x1+3x1` is the whole image and three horizontal bands."""
    texts = layout.lower().split("+")
    matches = [re.fullmatch(r"\s*([1-9])\s*x\s*([1-9])\s*", grid) for grid in texts]
    grids = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(grids) < len(matches) or sum(rows * columns for rows, columns in grids) > MAX_CELLS:
        raise InputError(
            f"{layout!r} is not a layout of at most {MAX_CELLS} cells. Write rows x columns, as in 1x1+3x1."
        )
    return grids


def cell_count(layout: str) -> int:
    return sum(rows * columns for rows, columns in parse_cells(layout))


def words_for(choices: Choices, describer: Describer | None, recipe: str, rows: int) -> int:
    """A small collection cannot fill a large dictionary. Text has no describer."""
    if describer is None:
        usual = 2000 if recipe == "thesis" else 5000 if rows < 2000 else 20_000
    else:
        most = 4096 if describer.dense and recipe != "thesis" else 2048
        usual = min(most, max(32, 1 << (rows * most // 2048).bit_length()))
    return choices.over(Counting(words=usual)).words


def encoder_for(choices: Choices, describer: Describer | None) -> str | None:
    """Its name, if these features have one."""
    if describer:
        return (
            choices.over(Embedding(encoder=USUAL["images"])).encoder if describer.encoded else None
        )
    name = choices.over(Embedding()).encoder
    return None if str(name).lower() == "none" else name


def reading_for(choices: Choices, encoding: str | None) -> Tokenizing:
    """As much of it as holds for a sentence encoder."""
    own = choices.over(usual := Tokenizing(encoding=encoding))
    return usual.but(strip_headers=own.strip_headers, strip_quotes=own.strip_quotes)


def cells_for(choices: Choices, describer: Describer) -> str:
    if (cells := choices.over(Pyramid()).cells) != "1x1" and not describer.placed:
        raise InputError(f"cells must be 1x1, as {describer.kind} gives no positions.")
    return cells


def nearest_for(choices: Choices, describer: Describer, words: int, soft: bool) -> int:
    """A detector's few descriptors leave most counts to chance. Dense ones are enough without help."""
    usual = min(16, max(1, round((words / 32) ** 0.5))) if soft and not describer.dense else 1
    if (nearest := choices.over(Counting(nearest=usual)).nearest) > min(words, MAX_NEAREST):
        raise InputError(
            f"nearest must be at most {min(words, MAX_NEAREST)} for {words:,} words, not {nearest}."
        )
    return nearest


def clustering_for(choices: Choices, recipe: str, words: int) -> Clustering:
    usual = Clustering(words=words)
    if recipe == "thesis":  # section 3.4
        usual = usual.but(batch_size=1000, iterations=10_000, forgetting=False)
    return choices.fill(usual)


def colour_words(words: int) -> int:
    """Colours get a codebook of their own: in one with the shapes, they cost 3 points of mAP."""
    return max(1, words // 4)


def tokenizing_for(
    choices: Choices, recipe: str, encoding: str | None, stem: bool = True
) -> Tokenizing:
    import Stemmer

    fast = recipe != "thesis"
    settings = choices.fill(Tokenizing(stem=stem, numbers=fast, negations=fast, encoding=encoding))
    if settings.stem and settings.language not in Stemmer.algorithms():
        raise InputError(
            f"There is no stemmer for {settings.language!r}. Set stem: false, or choose from "
            f"{', '.join(Stemmer.algorithms())}."
        )
    return settings

"""The sweep file's settings. An unset one takes the recipe's default."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from rsmdist.data.decoding import check_encoding, fold
from rsmdist.features.settings import parse_cells
from rsmdist.models.kinds import HIDDEN_UNITS, parse_units
from rsmdist.spec.axes import AsAxis

T = TypeVar("T")
Axis = Annotated[list[T], AsAxis()]


def _lower(value: Any) -> Any:
    return fold(value).strip().removesuffix(".") if isinstance(value, str) else value


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _hidden(value: Any) -> Any:
    if _lower(value) != "words" and (
        isinstance(value, bool) or not str(value).isdigit() or not 0 < int(value) <= MAX_HIDDEN
    ):
        raise ValueError(f"must be a whole number from 1 to {MAX_HIDDEN:,}, or words")
    return _lower(value)


def _cells(layout: str) -> str:
    return "+".join(f"{rows}x{columns}" for rows, columns in parse_cells(layout))


def _tracking_uri(uri: str) -> str:
    if not re.match(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://|databricks", uri):
        raise ValueError("must start with http://, https://, sqlite:///, postgresql:// or mysql://")
    return uri


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


MAX_HIDDEN = 65_536
Word, Number = BeforeValidator(_lower), BeforeValidator(_no_truth)
Count = Annotated[int, Field(ge=1, le=10**9), Number]
Whole = Annotated[int, Field(ge=0, le=10**9), Number]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), Number]
Share = Annotated[float, Field(ge=0, lt=1), Number]
Stack = Annotated[list[Annotated[int, Field(ge=1, le=MAX_HIDDEN)]], Field(max_length=16)]
Visible = Annotated[str, Word, AfterValidator(lambda name: parse_units(name) and name)]
Hidden = Annotated[str, Word, AfterValidator(lambda name: parse_units(name, HIDDEN_UNITS) and name)]
Headings = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Kind = Literal[
    "rsm", "dual-rsm", "dbn", "gaussian-rsm", "constrained-poisson", "rate-adapting-poisson", "up-lsi",
    "harmonium", "autoencoder", "logistic", "mlp", "svm", "kernel-svm", "lda",
]  # fmt: skip


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        return (
            {k: v for k, v in values.items() if v is not None}
            if isinstance(values, dict)
            else values
        )


class Data(Section):
    format: Annotated[Literal["voc", "folders", "table", "counts", "demo"], Word]
    """The layout of the data."""
    path: str = ""
    """A folder, file or URI. Relative to the sweep file, or to the current folder in an override."""
    train: str | None = None
    """The training folder, table, VOC list or counts file inside `path`, if it has another name."""
    test: str | None = None
    """The same for the test set."""
    columns: dict[Literal["path", "text", "label", "split", "caption"], Headings] = {}
    """A table's own headings, such as `{text: [Subject, Body], label: Topic}`. Several texts are joined, several label columns are flags or names, and `[]` passes over a column."""
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """Of text that is not UTF-8, such as `cp1251`. By default it is guessed, and a note says as what."""
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    """Between the labels in a cell, or `none`. By default `;` and `|`."""
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of training rows held out, unless the data has a validation part."""
    split_seed: Whole = 0
    """Seeds every split."""
    labelled: Annotated[int, Field(ge=2)] | None = None
    """Keep only this many labels for each class, validation included. The other rows stay, unlabelled."""
    unreadable: Annotated[Literal["error", "skip"], Word] = "error"
    """What to do about a file that cannot be read."""


class Features(Section):
    kind: Axis[Annotated[Literal["sift", "dense-sift", "pca-sift", "text"], Word]] = []
    """Required, except for `format: counts`."""
    words: Axis[Annotated[Count, Field(le=5_000_000)]] = []
    """The size of the codebook, or the largest size of the vocabulary. By default from the number of rows."""
    nearest: Axis[Count] = []
    """Each descriptor counts for this many of its nearest words. By default 4 with 512 words and 8 with 2,048; 1 for `dense-sift`, perplexity and the thesis' recipe."""
    max_side: Axis[Annotated[int, Field(ge=16, le=8192)]] = []
    """Larger images are scaled down to this many pixels: 640."""
    root: Axis[bool] = []
    """RootSIFT. On, except in the thesis' recipe."""
    contrast_threshold: Axis[Amount] = []
    """The detector's: 0.04. Lower finds more keypoints."""
    edge_threshold: Axis[Positive] = []
    """The detector's: 10. Higher finds more keypoints."""
    dimensions: Axis[Annotated[Count, Field(le=256)]] = []
    """Of PCA-SIFT: 36."""
    step: Axis[Count] = []
    """Pixels between dense descriptors: 6."""
    sizes: Annotated[
        list[
            Annotated[list[Annotated[int, Field(ge=2, le=256)]], Field(min_length=1, max_length=16)]
        ],
        AsAxis(nested=True),
    ] = []
    """Pixels in a dense descriptor's cell, for each scale: `[4, 6, 8, 12]`. Only a nested list is an axis."""
    colour: Axis[bool] = []
    """`dense-sift`: a further wing of colour words, from a codebook a quarter the size."""
    mirror: Axis[bool] = []
    """Also train on each image's mirror image."""
    sample: Axis[Count] = []
    """Descriptors that the codebook learns from: 1,000,000."""
    seeding: Axis[Annotated[Literal["random", "k-means++"], Word]] = []
    """The codebook's first centres."""
    batch_size: Axis[Count] = []
    """Of k-means: four times `words`; the thesis' recipe has 1,000."""
    iterations: Axis[Count] = []
    """Of k-means: four passes over the sample; the thesis' recipe has 10,000."""
    vocabulary: Axis[Annotated[Literal["frequency", "infogain"], Word]] = []
    """How terms are chosen: `frequency`."""
    language: Axis[Annotated[str, Word]] = []
    """The Snowball stemmer's: `english`."""
    stem: Axis[bool] = []
    """Reduce words to their stems. On."""
    stop_words: Axis[bool] = []
    """Drop common English words. On."""
    negations: Axis[bool] = []
    """Keep English negations such as `not`, `no` and `never`, and read `n't` as `not`. On, except in the thesis' recipe."""
    stop_list: Annotated[list[list[str]], AsAxis(nested=True)] = []
    """More words to drop: a list, or a `.txt` file of them."""
    numbers: Axis[bool] = []
    """Let words hold digits. On, except in the thesis' recipe."""
    pairs: Axis[bool] = []
    """Count pairs of neighbouring words too."""
    strip_headers: Axis[bool] = []
    """Remove a mail header from the top of each document."""
    strip_quotes: Axis[bool] = []
    """Remove quoted lines."""
    caption_words: Axis[Count] = []
    """The largest vocabulary of a `caption` wing: 1,000."""


class Finetune(Section):
    epochs: Axis[Whole] = []
    """Of backpropagation. The epoch that validates best is kept."""
    learning_rate: Axis[Positive] = []
    """Of backpropagation. By default from how much the rows vary."""
    output_epochs: Axis[Whole] = []
    """Of the output layer alone, before backpropagation."""
    output_learning_rate: Axis[Positive] = []
    """Of the output layer alone."""
    input_dropout: Axis[Share] = []
    """The share of words dropped in each step: by default up to a third, and less for rows that are much alike."""
    hidden_dropout: Axis[Share] = []
    """The share of hidden units dropped in each step."""
    label_smoothing: Axis[Share] = []
    """The share of each target that is spread evenly."""
    weight_decay: Axis[Amount] = []
    """The L2 penalty."""
    batch_size: Axis[Count] = []
    """Rows in a step: 128."""
    rounds: Axis[Annotated[Whole, Field(le=100)]] = []
    """Of self-training, which needs unlabelled rows and one class for each row: 3 if most rows are unlabelled."""
    code_noise: Axis[Amount] = []
    """The deviation of the noise on an auto-encoder's code layer: 2 for binary codes, else 0."""


class Wing(Section):
    source: Annotated[str, Word] = "words"
    """`words`, `distances`, `colour`, `caption`, or a further matrix of a counts folder."""
    units: Visible = "replicated-softmax"
    """Or `poisson`, `constrained-poisson`, `categorical`, `bernoulli`, `binomial`, `gaussian`."""


class Block(Section):
    kind: Axis[Annotated[Kind, Word]] = ["rsm"]
    """The model."""
    hidden: Axis[Annotated[int | Literal["words"], BeforeValidator(_hidden)]] = []
    """Hidden units or topics: a number, or `words` for as many as the dictionary has."""
    epochs: Annotated[list[Whole], AsAxis(ranges=False)] = []
    """Of pre-training. A list is one run, scored at each milestone; 0 leaves the first layer untrained."""
    learning_rate: Axis[Positive] = []
    """Of pre-training. By default from the rows' mean length."""
    batch_size: Axis[Count] = []
    """Rows in a step: 128."""
    scaling: Axis[Annotated[Literal["raw", "log", "sqrt", "hellinger"], Word]] = []
    """Of the counts: `hellinger`; `log` for units without a length; `raw` for the thesis' recipe and for perplexity."""
    length: Axis[Annotated[Count, Field(le=2**24)]] = []
    """Rescale each wing of each row to this many words. Under `hellinger`, the mean row."""
    cells: Axis[Annotated[str, AfterValidator(_cells)]] = []
    """Images: a wing for each cell of these grids of rows x columns, such as `1x1+3x1`."""
    wings: Annotated[
        list[Annotated[list[Wing], Field(min_length=1, max_length=16)]], AsAxis(nested=True)
    ] = []
    """`harmonium`, `rsm`, `dual-rsm`, `dbn`: each wing's `source` and `units`."""
    hidden_units: Axis[Hidden] = []
    """`harmonium`: `bernoulli`, `gaussian` or `binomial`; `binomial-8` has 8 trials in place of 4."""
    cd_steps: Axis[Count] = []
    """The k of CD-k: 1."""
    persistent: Axis[bool] = []
    """Persistent contrastive divergence. On for perplexity, except in the thesis' recipe."""
    momentum: Axis[Share] = []
    """0.9."""
    momentum_epochs: Axis[Whole] = []
    """Epochs over which the momentum rises from 0.5: 0."""
    weight_decay: Axis[Amount] = []
    """The L2 penalty."""
    sparsity_target: Axis[Share] = []
    """The mean activity that `sparsity_cost` pulls hidden units towards: 0.1."""
    sparsity_cost: Axis[Amount] = []
    """The weight of the sparsity penalty."""
    rbm_hidden: Annotated[list[Stack], AsAxis(nested=True)] = []
    """`dbn`, `autoencoder`: the upper layers. `[512, 256]` is one stack, and only a nested list is an axis."""
    rbm_epochs: Axis[Whole] = []
    """Of each upper layer."""
    rbm_learning_rate: Axis[Positive] = []
    """Of each upper layer."""
    binary: Axis[bool] = []
    """Retrieval and auto-encoders: codes of bits, compared by Hamming distance."""
    weighting: Axis[Annotated[Literal["tf", "tf-idf", "hellinger"], Word]] = []
    """Baselines' input, at unit length: `hellinger` for images, else `tf-idf`."""
    c: Axis[Positive] = []
    """The inverse regularisation of an SVM or a logistic output."""
    gamma: Axis[Positive] = []
    """`kernel-svm`: the kernel's sharpness: 1."""
    ais_steps: Axis[Annotated[Count, Field(ge=10)]] = []
    """Perplexity: annealing steps: 1,000."""
    features: Features = Features()
    """Overrides the file's `features` for this block."""
    finetune: Finetune = Finetune()
    """Overrides the file's `finetune` for this block."""


class Search(Section):
    method: Annotated[Literal["grid", "random", "tpe"], Word] = "grid"
    """Under `random` and `tpe`, lists are choices and ranges are allowed."""
    trials: Annotated[Count, Field(le=10_000)] = 20
    """Suggestions that `random` and `tpe` make."""
    prune: Annotated[Literal["none", "asha"], Word] = "none"
    """`asha` continues only the best third of the trials at each milestone."""


class Resources(Section):
    gpus_per_trial: Annotated[float, Field(ge=0, le=1)] | None = None
    """A fraction packs several trials on a GPU; 0 uses none. By default up to four share one."""


class Tracking(Section):
    uri: Annotated[str, AfterValidator(_tracking_uri)] | None = None
    """The MLflow server or database. By default SQLite in the work folder."""


class Sweep(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,99}$")]
    """Names the results and the MLflow experiment: letters, digits, spaces and `. + - _`."""
    data: Data
    features: Features = Features()
    model: Annotated[
        list[Block], BeforeValidator(_listed, json_schema_input_type=Block | list[Block])
    ] = []
    """One block or a list of blocks. Without it, a small default grid runs."""
    finetune: Finetune = Finetune()
    recipe: Annotated[Literal["fast", "thesis"], Word] = "fast"
    """Sets the defaults of every other field."""
    objective: Annotated[Literal["accuracy", "map", "retrieval_map", "perplexity"], Word] | None = (
        None
    )
    """What ranks the points. By default `accuracy`, or `map` if a row can have several labels."""
    selection: Annotated[Literal["validation", "test"], Word] = "validation"
    """`test` is the thesis' protocol, whose scores are optimistic."""
    search: Search = Search()
    seed: Annotated[list[Whole], AsAxis(ranges=False)] = [0]
    """A list gives a row for each seed, ranked by their mean. It never changes a split."""
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    store: str | None = None
    """A folder or `s3://` URI that every node can reach. By default in the work folder."""

    @field_validator("name")
    @classmethod
    def _trimmed(cls, name: str) -> str:
        return unicodedata.normalize("NFC", name).strip()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        kinds = {
            kind
            for block in self.model or [Block()]
            for kind in block.features.kind or self.features.kind or [None]  # type: ignore[list-item]
        }
        if self.data.format != "demo" and not self.data.path:
            raise ValueError("data.path is required. Add it, or pass data.path=... after the file.")
        if self.data.format == "counts" and (kinds != {None} or self.features.model_fields_set):
            raise ValueError("features must be left out for data.format: counts.")
        if self.data.format != "counts" and None in kinds:
            raise ValueError("features.kind is required: sift, dense-sift, pca-sift or text.")
        if "text" in kinds and (len(kinds) > 1 or self.data.format in ("voc", "demo")):
            raise ValueError("features.kind: text cannot be used on images.")
        return self

    @property
    def medium(self) -> str:
        kinds = self.features.kind or (self.model[0].features.kind if self.model else [])
        return "counts" if not kinds else "text" if "text" in kinds else "images"

"""The sweep file's settings. An unset one takes the recipe's default."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PrivateAttr, model_validator

from rsmdist.data.decoding import check_encoding
from rsmdist.data.readers import FORMATS
from rsmdist.features.descriptors import DESCRIPTORS
from rsmdist.features.encoders import Embedding, Found, find_encoder
from rsmdist.features.settings import Clustering, Counting, Pyramid, Tokenizing
from rsmdist.metrics.objectives import OBJECTIVES
from rsmdist.models.kinds import KINDS
from rsmdist.models.settings import Finetuning, Judging, Pretraining, Scaling, Stacking, Width
from rsmdist.models.unit_names import visible_name
from rsmdist.models.weighing import Weighing
from rsmdist.plugins import Plugin, find_plugin
from rsmdist.settings import Whole
from rsmdist.spec.axes import DISTRIBUTIONS, AsAxis, Space
from rsmdist.spec.durations import seconds_in
from rsmdist.spec.fields import Word, axes_of, checked, lower, named

VALIDATION = 0.15


def _hidden(value: Any) -> Any:
    limits = Width.__metadata__[0]  # type: ignore[attr-defined]
    if lower(value) != "words" and not (str(value).isdecimal() and limits.allow(int(value))):
        raise ValueError(f"must be a whole number of {limits}, or words")
    return lower(value)


def _params(values: dict[str, Any]) -> dict[str, Any]:
    """A list is an axis, and so is a range. Any other value is an axis of one."""
    ranges = {n for n, v in values.items() if isinstance(v, dict) and v.keys() & DISTRIBUTIONS}
    axes = {name: value if name in ranges else _listed(value) for name, value in values.items()}
    return {name: AsAxis().validate(axis, list) for name, axis in axes.items()}


def _tracking_uri(uri: str) -> str:
    if not re.match(r"(https?|sqlite|postgresql|mysql|mssql)(\+\w+)?://|databricks", uri):
        raise ValueError("must start with http://, https://, sqlite:///, postgresql:// or mysql://")
    return uri


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Headings = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Natural: Any = checked(Whole)
Wholes = Annotated[list[Natural], AsAxis(ranges=False)]
Hidden = Annotated[list[Annotated[int | Literal["words"], BeforeValidator(_hidden)]], AsAxis()]
FormatName: Any = named(FORMATS, own=False)
FeatureName: Any = named([*DESCRIPTORS, "text"])
KindName: Any = named(KINDS)
ObjectiveName: Any = named(OBJECTIVES)


class Section(BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value is not None}


class Data(Section):
    format: FormatName
    """The [layout](#formats) of the data."""
    path: str = ""
    """A folder, file or URI. Relative to the sweep file, or to the current folder in an override."""
    train: str | None = None
    """The training folder, table, VOC list or counts file inside `path`, if it has another name."""
    test: str | None = None
    """The same for the test set."""
    columns: dict[Literal["path", "text", "label", "split", "caption", "group"], Headings] = {}
    """A table's own headings, such as `{text: [Subject, Body], label: Topic}`. Several texts are joined, several label columns are flags or names, and `[]` passes over a column. Rows that share a `group` stay in one part."""
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    """Of text that is not UTF-8, such as `cp1251`. By default it is guessed, and a note says as what."""
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    """Between the labels in a cell, or `none`. By default `;` and `|`."""
    validation: Annotated[float, Field(gt=0, lt=1)] = VALIDATION
    """The share of training rows held out, unless the data has a validation part."""
    folds: Annotated[int, Field(ge=1, le=20)] | None = None
    """Rank classifiers by [cross-validation](own-data.md#parts) with this many folds. 1 is the single validation part. By default 5 below 10,000 labelled rows."""
    split_seed: Natural = 0
    """Seeds every split."""
    labelled: Annotated[int, Field(ge=2)] | None = None
    """Keep only this many labels for each class, validation included. The other rows stay, unlabelled."""
    unreadable: Annotated[Literal["error", "skip"], Word] = "error"
    """What to do about a file that cannot be read."""


class Axes(Section):
    section: ClassVar[str]

    def axes(self) -> Space:
        """The settings that the file gives."""
        given = {name: axis for name, axis in self if name in self.model_fields_set}
        return {f"{self.section}.{n}": own for n, own in given.items() if not isinstance(own, Axes)}


def _declaring(fields: dict[str, Any]) -> Any:
    return pydantic.create_model("Declared", __base__=Axes, **fields)


_FEATURES = Counting, Embedding, *DESCRIPTORS.values(), Clustering, Tokenizing
Names = Annotated[list[Annotated[str, Field(min_length=1)]], AsAxis(ranges=False)]


class Features(_declaring(axes_of(*_FEATURES, encoder=Names))):  # type: ignore[misc]
    section: ClassVar[str] = "features"
    kind: Annotated[list[FeatureName], AsAxis()] = []
    """`text`, a [descriptor](#descriptors) or [your own](extending.md). Required, except for `format: counts`."""


class Finetune(_declaring(axes_of(Finetuning))):  # type: ignore[misc]
    section: ClassVar[str] = "finetune"


class Wing(Section):
    source: Annotated[str, Word] = "words"
    """`words`, `distances`, `colour`, `caption`, `embedding`, or a further matrix of a counts folder."""
    units: Annotated[str, Word, AfterValidator(visible_name)] = "replicated-softmax"
    """Or `poisson`, `constrained-poisson`, `categorical`, `bernoulli`, `binomial`, `gaussian`."""


_MODEL = (
    Pretraining,
    Scaling,
    Pyramid,
    Stacking,
    Judging,
    Weighing,
    *(k.learner for k in KINDS.values()),
)
Wings = Annotated[list[Wing], Field(min_length=1, max_length=16)]


class Block(_declaring(axes_of(*_MODEL, hidden=Hidden, epochs=Wholes))):  # type: ignore[misc]
    section: ClassVar[str] = "model"
    kind: Annotated[list[KindName], AsAxis()] = ["rsm"]
    """A [kind of model](#kinds-of-model) or [your own](extending.md). By default `rsm`."""
    wings: Annotated[list[Wings], AsAxis(nested=True)] = []
    """`harmonium`, `rsm`, `dual-rsm`, `dbn`: each wing's `source` and `units`. `svm`, `kernel-svm`, `logistic`, `mlp`: its `source`."""
    params: Annotated[dict[str, Any], AfterValidator(_params)] = {}
    """The arguments of your own classifier. A list is an axis, so write one list as `[[64, 32]]`."""
    features: Features = Features()
    """Overrides the file's `features` for this block."""
    finetune: Finetune = Finetune()
    """Overrides the file's `finetune` for this block."""

    def axes(self) -> Space:
        found = {name: axis for name, axis in super().axes().items() if name != "model.params"}
        if self.wings:
            found["model.wings"] = [[dict(wing) for wing in wings] for wings in self.wings]
        return found | {f"model.params.{name}": axis for name, axis in self.params.items()}


class Search(Section):
    method: Annotated[Literal["grid", "random", "tpe"], Word] = "grid"
    """Under `random` and `tpe`, lists are choices and ranges are allowed."""
    trials: Annotated[int, Field(ge=1, le=10_000)] = 20
    """Suggestions that `random` and `tpe` make."""
    prune: Annotated[Literal["none", "asha"], Word] = "none"
    """`asha` continues only the best third of the trials at each milestone."""
    blend: Annotated[int, Field(ge=1, le=10)] | None = None
    """A last point [averages](#selection) this many of the best classifiers: 3 for the default grid, and otherwise 1, which adds none."""
    budget: Annotated[float, BeforeValidator(seconds_in, json_schema_input_type=str)] | None = None
    """A time such as `10m`, after which a run starts no new work and finishes with the best so far."""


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
    objective: ObjectiveName | None = None
    """What ranks the points: an [objective](#objectives) or [your own](extending.md). By default `accuracy`, or `map` if a row can have several labels."""
    selection: Annotated[Literal["validation", "test"], Word] = "validation"
    """`test` is the thesis' protocol, whose scores are optimistic."""
    search: Search = Search()
    seed: Wholes = [0]
    """A list gives a row for each seed, ranked by their mean. It never changes a split."""
    resources: Resources = Resources()
    tracking: Tracking = Tracking()
    store: str | None = None
    """A folder or `s3://` URI that every node can reach. By default in the work folder."""
    _folders: tuple[Path, ...] = PrivateAttr((Path(),))
    _plugins: dict[str, Plugin] = PrivateAttr({})
    _encoders: dict[str, Found] = PrivateAttr({})

    def beside(self, folder: Path) -> Self:
        """Where the user's own modules are looked for, before the current folder."""
        self._folders = folder, Path()
        return self

    def plugin(self, name: str) -> Plugin:
        """Read once, so that an edit during a run changes nothing in it."""
        if name not in self._plugins:
            self._plugins[name] = find_plugin(name, self._folders)
        return self._plugins[name]

    def encoder(self, name: str) -> Found:
        if name not in self._encoders:
            self._encoders[name] = find_encoder(name, self.medium, self._folders)
        return self._encoders[name]

    @property
    def plugins(self) -> list[Plugin]:
        """All of them, once the sweep is planned."""
        return list(self._plugins.values())

    @pydantic.field_validator("name")
    @classmethod
    def _trimmed(cls, name: str) -> str:
        return unicodedata.normalize("NFC", name).strip()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        given = (block.features.kind or self.features.kind for block in self.model or [Block()])
        kinds = {kind for axis in given for kind in axis or [None]}
        own = FORMATS[self.data.format]
        if own.has_path and not self.data.path:
            raise ValueError("data.path is required. Add it, or pass data.path=... after the file.")
        if "counts" in own.media and (kinds != {None} or self.features.model_fields_set):
            raise ValueError(f"features must be left out for data.format: {self.data.format}.")
        if "counts" not in own.media and None in kinds:
            raise ValueError(f"features.kind is required: {', '.join(DESCRIPTORS)} or text.")
        if (self.data.folds or 1) > 1 and self.selection == "test":
            raise ValueError("data.folds has no effect under selection: test. Remove one of them.")
        if (self.data.folds or 1) > 1 and self.data.validation != VALIDATION:
            raise ValueError("data.validation has no effect beside data.folds. Remove one of them.")
        if (self.search.blend or 1) > 1 and self.selection == "test":
            raise ValueError("search.blend needs validation rows. Remove it, or selection: test.")
        if "text" in kinds and (len(kinds) > 1 or "text" not in own.media):
            raise ValueError("features.kind: text cannot be used on images.")
        return self

    @property
    def medium(self) -> str:
        kinds = self.features.kind or (self.model[0].features.kind if self.model else [])
        return "counts" if not kinds else "text" if "text" in kinds else "images"

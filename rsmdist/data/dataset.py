"""What a reader returns: rows, their labels, and the part that each belongs to."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from rsmdist.data.labels import IGNORE
from rsmdist.data.locations import File, read_bytes

if TYPE_CHECKING:
    import scipy.sparse as sp

TRAIN, VALIDATION, TEST, UNSPLIT = "train", "validation", "test", ""
PART_NAMES = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
UNLABELLED = ("unlabelled", "unlabeled")
Columns = dict[str, list[str]]  # a table's headings, by role


def digest_of(*chunks: bytes) -> str:
    return hashlib.sha256(b"".join(chunks)).hexdigest()[:24]


def words_in(name: str) -> list[str]:
    """Of a heading or a file's name, such as `trainLabels_v2`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def part_in(names: Iterable[str]) -> str:
    """The part that the last of these names speaks of, as `train_images` does."""
    for name in reversed(list(names)):
        if parts := {PART_NAMES[word] for word in words_in(name) if word in PART_NAMES}:
            return parts.pop() if len(parts) == 1 else UNSPLIT
    return UNSPLIT


class Item(NamedTuple):
    """An image or a document: a file, or bytes that travel with it."""

    name: str
    file: File | None = None
    content: bytes = b""
    caption: str = ""
    digest: str = ""  # of the content alone
    mirrored: bool = False

    @property
    def size(self) -> int:
        return self.file.size if self.file else len(self.content)

    def read(self) -> bytes:
        return read_bytes(self.file.location) if self.file else self.content

    def mirror(self) -> "Item":
        return self._replace(mirrored=True, digest=f"{self.digest}m")

    def caption_item(self) -> "Item":
        content = self.caption.encode()
        return Item(self.name, content=content, digest=digest_of(content))


@dataclass(frozen=True)
class Source:
    """Where a data set is and how to read it: the reader's share of a sweep file's `data`."""

    path: str
    medium: str  # images, text or counts
    train: str | None = None
    test: str | None = None
    columns: Columns = field(default_factory=dict)
    label_separator: str | None = None
    encoding: str | None = None


@dataclass
class Dataset:
    items: list[Item]
    labels: np.ndarray  # a class index for each row, or a matrix of 1, 0 and -1 (ignored)
    classes: list[str]
    parts: np.ndarray
    counts: dict[str, "sp.csr_array"] = field(default_factory=dict)  # by source, if given
    problems: list[str] = field(default_factory=list)  # these stop the work
    notes: list[str] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)
    groups: np.ndarray | None = None  # if a table names them; see `groups.names_of`
    folds: list[np.ndarray] = field(default_factory=list)  # of the training rows, once divided
    likely_group: str | None = None  # the heading of an unused column that could name them

    @property
    def labelled(self) -> np.ndarray:
        known = self.labels != IGNORE
        return known if known.ndim == 1 else known.any(1)

    def class_sizes(self, rows: np.ndarray) -> np.ndarray:
        labels = self.labels[rows]
        if labels.ndim == 2:
            return (labels == 1).sum(0)
        return np.bincount(labels[labels != IGNORE], minlength=len(self.classes))

    def take(self, rows: np.ndarray) -> Self:
        counts = {name: matrix[rows] for name, matrix in self.counts.items()}
        items, labels = [self.items[row] for row in rows], self.labels[rows]
        own = replace(self, items=items, labels=labels, parts=self.parts[rows], counts=counts)
        return own if self.groups is None else replace(own, groups=self.groups[rows])


def as_columns(columns: dict) -> Columns:
    """From `data.columns`, where one heading needs no list."""
    return {role: [v] if isinstance(v, str) else list(v) for role, v in columns.items()}

"""What a reader returns: rows, their labels, and the part that each belongs to."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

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


def digest_of(*chunks: bytes) -> str:
    return hashlib.sha256(b"".join(chunks)).hexdigest()[:24]


@dataclass(frozen=True, slots=True)
class Item:
    """An image or a document: a file, or bytes that travel with it."""

    name: str
    file: File | None = None
    content: bytes = b""
    caption: str = ""
    digest: str = ""  # of the content alone
    mirrored: bool = False

    def read(self) -> bytes:
        return read_bytes(self.file.location) if self.file else self.content

    def mirror(self) -> Self:
        return replace(self, mirrored=True, digest=f"{self.digest}m")

    def caption_item(self) -> Self:
        content = self.caption.encode()
        return type(self)(self.name, content=content, digest=digest_of(content))


@dataclass(frozen=True)
class Source:
    """Where a data set is and how to read it: the reader's share of a sweep file's `data`."""

    path: str
    medium: str  # images, text or counts
    train: str | None = None
    test: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    label_separator: str | None = None


@dataclass
class Dataset:
    items: list[Item]
    labels: np.ndarray  # a class index for each row, or a matrix of 1, 0 and -1 (ignored)
    classes: list[str]
    parts: np.ndarray
    counts: dict[str, "sp.csr_array"] = field(default_factory=dict)  # by source, if given
    problems: list[str] = field(default_factory=list)  # these stop the work
    notes: list[str] = field(default_factory=list)

    @property
    def labelled(self) -> np.ndarray:
        known = self.labels != IGNORE
        return known if known.ndim == 1 else known.any(1)

    def take(self, rows: np.ndarray) -> Self:
        counts = {name: matrix[rows] for name, matrix in self.counts.items()}
        items, labels = [self.items[row] for row in rows], self.labels[rows]
        return replace(self, items=items, labels=labels, parts=self.parts[rows], counts=counts)


def from_names(items: list[Item], names: Sequence[Sequence[str]], parts: Sequence[str]) -> Dataset:
    """From each row's class names. Names that differ only in letter case are one class."""
    spellings = Counter(name for row in names for name in row)
    usual = {name.casefold(): name for name, _ in reversed(spellings.most_common())}
    classes = sorted(usual.values(), key=str.casefold)
    index = {name.casefold(): i for i, name in enumerate(classes)}
    rows = [sorted({index[name.casefold()] for name in row}) for row in names]
    if all(len(row) <= 1 for row in rows):
        labels = np.array([row[0] if row else IGNORE for row in rows], np.int64)
    else:
        labels = np.zeros((len(rows), len(classes)), np.int8)
        for i, row in enumerate(rows):
            labels[i, row or slice(None)] = 1 if row else IGNORE
    merged = [
        f"{name!r} as {usual[name.casefold()]!r}" for name in spellings if name not in classes
    ]
    notes = [f"Labels differ only in letter case; reading {some(merged)}."] if merged else []
    return Dataset(items, labels, classes, np.array(parts, "U10"), notes=notes)


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more

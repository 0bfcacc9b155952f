"""Damping and weighting of counts, before a model sees them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

_DAMPING: dict[str, Callable] = {"raw": np.asarray, "log": np.log1p, "sqrt": np.sqrt}
MOST_BOOST = 4  # of a short wing; with more, one stray word in an empty cell would outweigh a row


def as_counts(matrix: np.ndarray | sp.sparray | sp.spmatrix) -> sp.csr_array:
    """float32 CSR with sorted columns. It may share memory with `matrix`, so do not write to it."""
    out = sp.csr_array(matrix, dtype=np.float32)
    if not out.has_canonical_format or not out.data.all():
        out = out.copy()
        out.sum_duplicates()
        out.eliminate_zeros()
    return out


def with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    data = values.astype(np.float32, copy=False)
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def scale_counts(counts: sp.csr_array, scaling: str, length: int | None = None) -> sp.csr_array:
    """Damp repeated words, and perhaps give every row one length.

    Whole numbers stay whole, as the models draw that many words.
    """
    if scaling == "raw" and length is None:
        return counts
    damped = _DAMPING[scaling](counts.data)
    if length is not None:
        return rescale(with_values(counts, damped), np.full(counts.shape[0], length))
    whole = counts.data == np.rint(counts.data)
    return with_values(counts, np.where(whole, np.rint(damped), damped))


def unit_roots(counts: sp.csr_array) -> sp.csr_array:
    """The square roots of each row's word frequencies, which have unit length (Hellinger's map)."""
    lengths = np.repeat(counts.sum(1), np.diff(counts.indptr))
    return with_values(counts, np.sqrt(counts.data / lengths))


def rescale(counts: sp.csr_array, lengths: np.ndarray) -> sp.csr_array:
    """Whole counts in the same proportions that sum to `lengths`. An empty row stays empty."""
    values = np.empty(counts.nnz, np.float32)
    for start, stop, length in zip(counts.indptr[:-1], counts.indptr[1:], lengths, strict=True):
        if stop > start:  # rounding the running sum keeps the total, and favours no column
            running = counts.data[start:stop].cumsum(dtype=np.float64)
            running = np.rint(running * (length / running[-1]))
            values[start], values[start + 1 : stop] = running[0], running[1:] - running[:-1]
    return as_counts(with_values(counts, values))


@dataclass
class Weighting:
    """Rows of unit length for the baselines: `tf`, sublinear `tf-idf` (Eq. 3.5) or `hellinger`."""

    scheme: str
    idf: np.ndarray
    balance: np.ndarray | None = None  # evens out the wings' mean lengths, for each column

    @classmethod
    def learn(cls, counts: sp.csr_array, scheme: str, widths: Sequence[int]) -> Self:
        documents = np.bincount(counts.indices, minlength=counts.shape[1])
        idf = (1 + np.log((1 + counts.shape[0]) / (1 + documents))).astype(np.float32)
        idf[documents == 0] = (
            0  # as for a term that the vocabulary lacks, so folds forecast new rows
        )
        if scheme != "hellinger" or len(widths) == 1:
            return cls(scheme, idf)
        totals = np.add.reduceat(counts.sum(0), np.cumsum([0, *widths[:-1]])).clip(1)
        return cls(scheme, idf, np.repeat((totals.max() / totals).clip(max=MOST_BOOST), widths))

    def apply(self, counts: sp.csr_array) -> sp.csr_array:
        if self.balance is not None:
            counts = with_values(counts, counts.data * self.balance[counts.indices])
        if self.scheme == "hellinger":
            return unit_roots(counts)
        values = counts.data
        if self.scheme == "tf-idf":
            values = np.where(values < 1, values, 1 + np.log(values)) * self.idf[counts.indices]
        norms = np.sqrt(with_values(counts, values**2).sum(1))
        norms[norms == 0] = 1
        return with_values(counts, values / np.repeat(norms, np.diff(counts.indptr)))


@dataclass
class Joining(Weighting):
    """The weighted words, and after them the centred embedding. Together they have unit length."""

    start: int = 0  # the embedding's first column
    middle: Sequence[float] = ()
    weight: float = 1.0  # the embedding's length, as a multiple of the words'

    @classmethod
    def around(
        cls, counts: sp.csr_array, scheme: str, widths: Sequence[int], wing: int, weight: float
    ) -> Self:
        start = sum(widths[:wing])
        words, vectors = _apart(counts, start, widths[wing])
        others = [*widths[:wing], *widths[wing + 1 :]] or [0]
        own = Weighting.learn(words, scheme, others)
        return cls(scheme, own.idf, own.balance, start, vectors.mean(0).tolist(), weight)

    def apply(self, counts: sp.csr_array) -> sp.csr_array:
        words, vectors = _apart(counts, self.start, len(self.middle))
        vectors -= np.array(self.middle, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
        if not words.shape[1]:
            return as_counts(vectors)
        both = sp.hstack([super().apply(words), as_counts(self.weight * vectors)], format="csr")
        return as_counts(both / math.hypot(1, self.weight))


def _apart(counts: sp.csr_array, start: int, width: int) -> tuple[sp.csr_array, np.ndarray]:
    words = sp.hstack([counts[:, :start], counts[:, start + width :]], format="csr")
    return words, counts[:, start : start + width].toarray()

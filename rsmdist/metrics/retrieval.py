"""Retrieval by cosine similarity (section 3.1). A row is relevant if it shares a class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rsmdist.errors import InputError
from rsmdist.kernels.matrices import Matrix

CHUNK_CELLS = 2**23  # similarities that exist at one time
CUTOFFS = (1, 10, 100)
RECALLS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0])


class Retrieval(NamedTuple):
    average_precisions: np.ndarray  # of each query; NaN for one that has no relevant row
    precision_at: dict[int, float]
    curve: np.ndarray  # the mean precision at each of RECALLS (Eqs. 3.1 and 3.2)

    @property
    def mean_average_precision(self) -> float:
        return float(np.nanmean(self.average_precisions))


def similarities(queries: Matrix, database: Matrix) -> Iterator[np.ndarray]:
    """Each query's cosines with the database (Eq. 3.3); 0 where a row is empty."""
    size, scales = max(1, CHUNK_CELLS // max(database.shape)), _inverse_norms(database)
    for top in range(0, queries.shape[0], size):
        chunk = queries[top : top + size]
        rows = chunk if isinstance(chunk, np.ndarray) else chunk.toarray()
        # Scaling after the product keeps equal Hamming distances exactly equal.
        yield from np.ascontiguousarray(rows @ database.T) * scales * _inverse_norms(rows)[:, None]


def retrieve(
    queries: Matrix, query_labels: np.ndarray, database: Matrix, labels: np.ndarray
) -> Retrieval:
    """Rows that tie are retrieved together, so the order of the database does not matter."""
    queries, database = (
        sp.csr_array(rows, dtype=np.float32) if sp.issparse(rows) else np.asarray(rows, np.float32)
        for rows in (queries, database)
    )
    query_labels, labels = np.asarray(query_labels), np.asarray(labels)
    wanted_sizes = queries.shape[0], database.shape[0], database.shape[1:]
    if (len(query_labels), len(labels), queries.shape[1:]) != wanted_sizes:
        raise InputError("Queries and database need the same columns, and a label for each row.")
    size, present = len(labels), np.ascontiguousarray((labels == 1).T)
    cutoffs = np.minimum(CUTOFFS, size)
    precisions, at, curve = np.full(len(query_labels), np.nan), np.zeros(len(cutoffs)), 0 * RECALLS
    pairs = zip(similarities(queries, database), query_labels, strict=True)
    for i, (row, label) in enumerate(pairs):
        relevant = labels == label if labels.ndim == 1 else present[label == 1].any(0)
        everything, wanted = np.sort(-row), np.sort(-row[relevant])
        if not len(wanted):
            continue
        precision = wanted.searchsorted(wanted, "right") / everything.searchsorted(wanted, "right")
        precisions[i] = precision.mean()
        curve += precision[np.ceil(RECALLS * len(wanted) - 1e-9).astype(int) - 1]
        edges = everything[cutoffs - 1]
        (sure, tied), (before, through) = (
            (rows.searchsorted(edges), rows.searchsorted(edges, "right"))
            for rows in (wanted, everything)
        )
        at += (sure + (tied - sure) * (cutoffs - before) / (through - before)) / cutoffs
    if not (asked := np.isfinite(precisions).sum()):
        raise InputError("Retrieval needs a query that shares a class with a training row.")
    by_cutoff = dict(zip(CUTOFFS, (at / asked).tolist(), strict=True))
    return Retrieval(precisions, by_cutoff, curve / asked)


def _inverse_norms(rows: Matrix) -> np.ndarray:
    squares = (
        np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else rows.power(2).sum(1)
    )
    return 1 / np.sqrt(np.maximum(np.asarray(squares, np.float32), 1e-30))

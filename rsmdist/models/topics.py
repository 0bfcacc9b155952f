"""Readable topics from a model's codes, whose single units mix many themes."""

import warnings

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from rsmdist.records import Record

MEMBER = 1.0  # standard deviations, beyond which a row has a topic
WORDS, TYPICAL = 10, 5
SAMPLE = 20_000  # rows that the directions are learnt from


def find_topics(codes: np.ndarray, counts: sp.csr_array, count: int | None, seed: int) -> Record:
    """The largest first. Without a `count`, each column of the codes is a topic already.

    `typical` holds row numbers, and `words` columns of the counts.
    """
    filled = np.flatnonzero(counts.sum(1))
    rows = filled if len(filled) else np.arange(len(codes))
    sample = codes[rows[:: 1 + len(rows) // SAMPLE]].astype(np.float64)
    middle = sample.mean(0)
    sample -= middle
    weights = _independent(sample, count, seed) if count else np.diag(1 / sample.std(0).clip(1e-6))
    found = {"weights": weights.astype(np.float32), "middle": middle.astype(np.float32)}
    own = strengths(found, codes, counts)
    order = np.argsort(-(sizes := (own > MEMBER).sum(0)), kind="stable")
    own = own[:, order]
    # A row speaks for its strongest topic. The others get a say only where they have no such row.
    excess = (own - MEMBER).clip(0) * np.where(own == own.max(1, keepdims=True), 1, 1e-4)
    return found | {
        "weights": found["weights"][:, order],
        "sizes": sizes[order].tolist(),
        "rows": len(codes),
        "words": _words(excess, counts),
        "typical": [*map(_typical, excess.T)],
    }


def strengths(topics: Record, codes: np.ndarray, counts: sp.csr_array) -> np.ndarray:
    """(rows, topics), in standard deviations from the mean row. An empty row has no topic."""
    filled = np.asarray(abs(counts).sum(1) != 0).reshape(-1, 1)
    return np.where(filled, (codes - topics["middle"]) @ topics["weights"], np.float32(0))


def _independent(centred: np.ndarray, count: int, seed: int) -> np.ndarray:
    """FastICA's directions, each turned to its heavy tail. Fewer, if the codes span no more."""
    from sklearn.decomposition import FastICA

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = np.flatnonzero(variances > max(1e-8 * variances[-1], 1e-14))[-count:]
        if not len(kept):
            return np.zeros((len(axes), 1))
        white = axes[:, kept] / np.sqrt(variances[kept])
        ica = FastICA(whiten=False, tol=1e-3, random_state=seed % 2**32)
        weights = white @ ica.fit((centred @ white).astype(np.float32)).components_.T
        return weights * np.where(((centred @ weights) ** 3).sum(0) < 0, -1, 1)


def _words(say: np.ndarray, counts: sp.csr_array) -> list[list[int]]:
    """By p log(p / q): a word's share p in a topic's rows, against its share q in all."""
    counts = counts.maximum(0)
    expected = counts.sum(0) / max(counts.sum(), 1e-9)
    # Nearly every picture has every visual word, so a row has one only beyond its expected count.
    lengths = np.repeat(counts.sum(1), np.diff(counts.indptr))
    has = (counts.data >= lengths * expected[counts.indices]).astype(np.float64)
    present = sp.csr_array((has, counts.indices, counts.indptr), counts.shape)
    overall, found = present.sum(0) / max(present.sum(), 1), []
    for topic in sp.csr_array(say.T) @ present:
        words, shares = topic.indices[topic.data > 0], topic.data[topic.data > 0] / topic.sum()
        order = np.lexsort([words, -shares * np.log(shares / overall[words])])
        found.append(words[order[:WORDS]].tolist())
    return found


def _typical(excess: np.ndarray) -> list[int]:
    """Copies of a row have the same strength, and count once."""
    values, rows = np.unique(excess, return_index=True)
    return rows[values > 0][::-1][:TYPICAL].tolist()

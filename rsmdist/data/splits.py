"""Seeded, stratified splits."""

import hashlib
from collections.abc import Callable

import numpy as np


def hold_out(
    labels: np.ndarray, fraction: float, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """A mask of about `fraction` of each class's rows. Every class keeps a row outside it.

    A row with several classes counts towards its rarest. `groups` are fingerprints: rows that
    share one stay together, and adding a row moves few others.
    """
    return _draw(labels, seed, groups, lambda n: min(max(1, round(fraction * n)), n - 1), "")


def limit_labels(labels: np.ndarray, count: int, seed: int, groups: np.ndarray) -> np.ndarray:
    """A mask of at most `count` rows of each class, none a copy of another."""
    chosen = _draw(labels, seed, groups, lambda _: count, "labelled")
    return chosen & np.isin(np.arange(len(labels)), np.unique(groups, return_index=True)[1])


def _draw(
    labels: np.ndarray,
    seed: int,
    groups: np.ndarray | None,
    quota: Callable[[int], int],
    salt: str,
) -> np.ndarray:
    names = np.asarray(np.arange(len(labels)) if groups is None else groups).astype("S")
    names, first, group_of = np.unique(names, return_index=True, return_inverse=True)
    strata = _strata(labels)[first]
    start = f"{seed}{salt}/".encode()
    lots = [hashlib.sha256(start + name).digest()[:8] for name in names.tolist()]
    order = np.lexsort((np.frombuffer(b"".join(lots), ">u8"), strata))
    chosen = np.zeros(len(names), bool)
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        chosen[members[: quota(len(members))]] = True
    return chosen[group_of]


def _strata(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1:
        return labels.astype(np.int64)
    present = np.pad(labels == 1, ((0, 0), (0, 1)))  # a spare column, for data without classes
    rarest = np.where(present, present.sum(0), len(labels) + 1).argmin(1)
    return np.where(present.any(1), rarest, -1)

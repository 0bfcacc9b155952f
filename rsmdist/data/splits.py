"""Seeded, stratified splits."""

import hashlib
from collections.abc import Sequence

import numpy as np


def hold_out(
    labels: np.ndarray, fraction: float, seed: int, groups: Sequence[str] | None = None
) -> np.ndarray:
    """A mask of about `fraction` of each class's rows. Every class keeps a row outside it.

    A row with several classes counts towards its rarest. `groups` are fingerprints: rows that
    share one stay together, and adding a row moves few others.
    """
    names = np.arange(len(labels)).astype(str) if groups is None else np.asarray(groups)
    names, first, group_of = np.unique(names, return_index=True, return_inverse=True)
    strata = _strata(labels)[first]
    lots = [hashlib.sha256(f"{seed}/{name}".encode()).digest()[:8] for name in names]
    order = np.lexsort((np.frombuffer(b"".join(lots), ">u8"), strata))
    held = np.zeros(len(names), bool)
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        count = min(max(1, round(fraction * len(members))), len(members) - 1)
        held[members[:count]] = True
    return held[group_of]


def _strata(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1:
        return labels.astype(np.int64)
    present = labels == 1
    rarest = np.where(present, present.sum(0), len(labels) + 1).argmin(1)
    return np.where(present.any(1), rarest, -1)

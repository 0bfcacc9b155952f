"""Seeded, stratified splits."""

import hashlib
from collections.abc import Callable

import numpy as np

MIXED = -2


def hold_out(
    labels: np.ndarray, fraction: float, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """A mask of about `fraction` of each class's rows. Every class keeps a row outside it.

    A row with several classes counts towards its rarest. `groups` are fingerprints: rows that
    share one stay together, and adding a row moves few others.
    """
    return _draw(labels, seed, groups, lambda n: min(max(1, round(fraction * n)), n - 1), "")


def hold_out_groups(
    labels: np.ndarray, fraction: float, seed: int, groups: np.ndarray
) -> np.ndarray:
    """As `hold_out`, for groups of any size. Those that mix classes are drawn as one more class."""
    names, first, group_of, sizes = np.unique(groups, True, True, True)
    of_rows = _strata(labels)
    strata = of_rows[first]
    strata[group_of[of_rows != strata[group_of]]] = MIXED
    chosen = np.zeros(len(names), bool)
    for members in _by_lot(names, strata, f"{seed}/"):
        lacking = fraction * sizes[members].sum()
        for group in members[:-1].tolist():
            if sizes[group] <= 2 * lacking:  # so it brings the share closer
                chosen[group], lacking = True, lacking - sizes[group]
        if len(members) > 1 and not chosen[members].any():
            chosen[members[sizes[members].argmin()]] = True
    return chosen[group_of]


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
    chosen = np.zeros(len(names), bool)
    for members in _by_lot(names, _strata(labels)[first], f"{seed}{salt}/"):
        chosen[members[: quota(len(members))]] = True
    return chosen[group_of]


def _by_lot(names: np.ndarray, strata: np.ndarray, salt: str) -> list[np.ndarray]:
    """Each stratum's members, in an order that their names and the salt decide."""
    lots = [hashlib.sha256(salt.encode() + name).digest()[:8] for name in names.tolist()]
    order = np.lexsort((np.frombuffer(b"".join(lots), ">u8"), strata))
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def _strata(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1:
        return labels.astype(np.int64)
    present = np.pad(labels == 1, ((0, 0), (0, 1)))  # a spare column, for data without classes
    rarest = np.where(present, present.sum(0), len(labels) + 1).argmin(1)
    return np.where(present.any(1), rarest, -1)

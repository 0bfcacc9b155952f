"""Rows that belong together, such as a patient's or an author's: `data.columns.group`."""

from collections.abc import Sequence

import numpy as np

from rsmdist.data.classes import identity
from rsmdist.data.dataset import digest_of, words_in

OWNERS = {
    "account", "author", "case", "client", "conversation", "customer", "group", "participant",
    "patient", "person", "product", "reviewer", "session", "speaker", "subject", "thread", "user",
    "username", "video",
}  # fmt: skip
FEWEST = 10  # groups, below which a column is more likely a second kind of class


def names_of(columns: Sequence[Sequence[str]]) -> np.ndarray:
    """(rows, columns) fingerprints of the cells. An empty cell has an empty one."""
    out = np.zeros((len(columns[0]), len(columns)), "S24")
    for number, cells in enumerate(columns):
        names = {cell: digest_of(identity(cell).encode(errors="replace")) for cell in set(cells)}
        out[:, number] = [cell and names[cell] for cell in cells]
    return out


def joined(copies: np.ndarray, names: np.ndarray) -> np.ndarray:
    """One fingerprint for all the rows that a chain of copies and shared names links."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, (prints, order) = len(copies), np.unique(copies, return_inverse=True)
    ends = [_first_alike(column) for column in (copies, *names.T)]
    pairs = np.tile(np.arange(count), len(ends)), np.concatenate(ends)
    links = coo_array((np.ones(len(pairs[0]), bool), pairs), (count, count))
    size, group = connected_components(links, directed=False)
    least = np.full(size, count)
    np.minimum.at(least, group, order)
    return prints[least[group]]


def _first_alike(names: np.ndarray) -> np.ndarray:
    _, first, own = np.unique(names, return_index=True, return_inverse=True)
    return np.where(names == b"", np.arange(len(names)), first[own])


def looks_like_one(heading: str, cells: Sequence[object]) -> bool:
    """Whether it is named after someone or something, of whom there are many with several rows."""
    words = set(words_in(heading)) - {"id", "name", "no", "number", "code"}
    if not (len(words) == 1 and words.pop().removesuffix("id") in OWNERS):
        return False
    filled = [cell for cell in cells if cell]
    return FEWEST <= len(set(filled)) <= 0.8 * len(filled)

"""Near-copies: a picture saved again in another format, quality or size, or a text retyped."""

import base64
from collections.abc import Callable, Sequence
from operator import call
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rsmdist.data.dataset import digest_of
from rsmdist.data.decoding import fold
from rsmdist.data.pictures import decode_image

SIDE = 16  # of the thumbnails that are compared
LIKENESS = 0.99  # the correlation of two thumbnails' slopes from which they are copies
ROUNDS, BITS, NEIGHBOURS = 24, 16, 3  # of the search by random projections
CHUNK = 2**15


def text_print(text: str) -> str:
    """Equal for texts that differ only in spacing, line ends, encoding or letter case."""
    return digest_of(" ".join(fold(text).split()).encode(errors="replace"))


def picture_print(data: bytes, name: str) -> str:
    pixels = Image.fromarray(decode_image(data, 4 * SIDE, name=name))
    thumbnail = pixels.resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return base64.b64encode(thumbnail.tobytes()).decode()


class Prints(NamedTuple):
    digests: Sequence[str]
    likenesses: Sequence[str]  # from `text_print` or `picture_print`; empty for counts
    pictures: bool
    compute: Callable[..., Any] = call  # calls a function, perhaps on another machine

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the least digest among its copies. The rows' order does not matter."""
        digests = [self.digests[row] for row in rows.tolist()]
        keys = [self.likenesses[row] for row in rows.tolist()]
        if self.pictures and digests:
            by_digest = dict(sorted(zip(digests, keys, strict=True)))
            linked = self.compute(_linked, [*by_digest.values()]).tolist()
            number = dict(zip(by_digest, map(str, linked), strict=True))
            keys = [number[digest] for digest in digests]
        least: dict[str, str] = {}
        for key, digest in zip(keys, digests, strict=True):
            if digest < least.setdefault(key or digest, digest):
                least[key] = digest
        return np.array([least[k or d] for k, d in zip(keys, digests, strict=True)], "S24")


def _slopes(thumbnails: np.ndarray) -> np.ndarray:
    """Of unit length. Brightness itself would make all pictures of sky over ground alike."""
    pixels = thumbnails.astype(np.float32)
    slopes = np.hstack([np.diff(pixels, axis=a).reshape(-1, SIDE * (SIDE - 1)) for a in (1, 2)])
    norms = np.linalg.norm(slopes, axis=1, keepdims=True)
    return slopes / np.where(norms < SIDE, np.inf, norms)  # blank pictures are like no other


def _linked(prints: list[str]) -> np.ndarray:
    """Each round sorts by a random hash and compares neighbours, so the work grows with the rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, flat = len(prints), b"".join(map(base64.b64decode, prints))
    thumbnails = np.frombuffer(flat, np.uint8).reshape(-1, SIDE, SIDE)
    planes = np.random.default_rng(0).standard_normal((2 * SIDE * (SIDE - 1), 32 * ROUNDS), "f")
    signs = (_slopes(thumbnails[top : top + CHUNK]) @ planes > 0 for top in range(0, count, CHUNK))
    hashes = np.concatenate([np.packbits(own, 1).view(">u4") for own in signs])
    candidates = []
    for column in hashes.T:
        order = np.argsort(column, kind="stable")
        for step in range(1, NEIGHBOURS + 1):
            one, other = order[:-step], order[step:]
            close = column[one] >> (32 - BITS) == column[other] >> (32 - BITS)
            one, other = one[close], other[close]
            close = np.bitwise_count(hashes[one] ^ hashes[other]).sum(1) < 32 * ROUNDS / 10
            candidates.append(one[close] * count + other[close])
    pairs = np.stack(np.divmod(np.unique(np.concatenate(candidates)), count))
    alike = [
        np.einsum("ij,ij->i", _slopes(thumbnails[one]), _slopes(thumbnails[other])) >= LIKENESS
        for one, other in np.array_split(pairs, 1 + pairs.shape[1] // CHUNK, 1)
    ]
    pairs = pairs[:, np.concatenate(alike)]
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    return connected_components(links, directed=False)[1]

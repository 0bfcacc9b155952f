"""Stages with a result for each file, stored in shards and found by the file's digest.

A new file adds a shard and moves nothing, so only what is missing is ever computed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rsmdist.records import Record
from rsmdist.store.graph import EmbeddingStage
from rsmdist.store.stages import Stage, fingerprint
from rsmdist.store.store import KEY, Store


class Place(NamedTuple):
    shard: str
    row: int
    size: int


Index = dict[str, Place]  # by digest


def read_index(store: Store, table: Stage) -> Index:
    index: Index = {}
    for shard, meta in store.each(store.of(table).meta, store.children(table.name, KEY)).items():
        index |= _places(shard, meta) if meta else {}
    return index


def _places(shard: str, meta: Record) -> Index:
    pairs = enumerate(zip(meta["digests"], meta["sizes"], strict=True))
    return {digest: Place(shard, row, size) for row, (digest, size) in pairs}


def write_shard(
    store: Store, table: Stage, digests: list[str], sizes: Iterable[int], arrays: Record
) -> Index:
    """Each array holds the files' entries one after another, `sizes` of them for each."""
    shard = f"{table.name}/{fingerprint(digests)}"
    meta = {"digests": digests, "sizes": [*map(int, sizes)]}
    store.of(table).write(shard, meta | arrays)
    return _places(shard, meta)


def write_counts(
    store: Store, table: Stage, digests: list[str], counts: sp.csr_array, **more: np.ndarray
) -> Index:
    """Counts are whole, and an embedding's values are half-precision floats."""
    whole = np.min_scalar_type(int(counts.data.max(initial=0)))
    arrays = {
        "columns": counts.indices.astype(np.min_scalar_type(counts.shape[1])),
        "values": counts.data.astype(np.float16 if isinstance(table, EmbeddingStage) else whole),
        "width": counts.shape[1],
    }
    return write_shard(store, table, digests, np.diff(counts.indptr), arrays | more)


def counts_in(shard: Record) -> sp.csr_array:
    starts = np.cumsum([0, *shard["sizes"]], dtype=np.int32)
    arrays = shard["values"].astype(np.float32), shard["columns"].astype(np.int32), starts
    return sp.csr_array(arrays, (len(starts) - 1, shard["width"]))


def entries_in(shard: Record, name: str) -> list[np.ndarray]:
    return np.split(shard[name], np.cumsum(shard["sizes"])[:-1])


def visit(store: Store, places: Sequence[Place]) -> Iterator[tuple[Record, list[int], list[int]]]:
    """Each shard once, with the rows wanted from it and their positions in `places`."""
    positions = defaultdict(list)
    for position, place in enumerate(places):
        positions[place.shard].append(position)
    for shard, wanted in positions.items():
        yield store.read(shard), [places[position].row for position in wanted], wanted


def gather_counts(store: Store, places: Sequence[Place]) -> sp.csr_array:
    parts, order = [], []
    for shard, rows, positions in visit(store, places):
        parts.append(counts_in(shard)[rows])
        order += positions
    stacked, parts = sp.vstack(parts, format="csr"), []
    return stacked if order == sorted(order) else stacked[np.argsort(order)]

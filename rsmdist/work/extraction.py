"""The work of each feature stage. Every function can be repeated, and knows nothing of Ray."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp

from rsmdist.data.dataset import Item, digest_of
from rsmdist.data.pictures import decode_image
from rsmdist.errors import InputError
from rsmdist.features.descriptors import describe, subsample
from rsmdist.features.settings import Describing, Tokenizing
from rsmdist.features.sift import Described
from rsmdist.features.text import Terms, count_terms, in_vocabulary, merge
from rsmdist.features.vocabulary import choose_vocabulary
from rsmdist.plan.sources import nearest_in, wings_in
from rsmdist.seeds import stream
from rsmdist.store.shards import (
    Index,
    Place,
    counts_in,
    entries_in,
    gather_counts,
    visit,
    write_counts,
    write_shard,
)
from rsmdist.store.stages import Stage
from rsmdist.store.store import Store

if TYPE_CHECKING:
    import torch

Inputs = Sequence[Item] | Sequence[Place]  # files, or their entries in the table below


class Counts(NamedTuple):
    matrix: sp.csr_array
    widths: list[int]  # of the wings


def is_stored(descriptors: Stage) -> bool:
    """Dense descriptors are too many to keep, and quicker to make than to read."""
    return descriptors.settings.get("kind") != "dense-sift"


def _content(item: Item) -> bytes:
    try:
        data = item.read()
    except OSError as error:
        raise InputError(
            f"{item.name} can no longer be read: {error}. Run the sweep again."
        ) from error
    if not item.digest.startswith(digest_of(data)):
        raise InputError(f"{item.name} changed while the sweep ran. Run the sweep again.")
    return data


def _pixels(item: Item, settings: Describing) -> np.ndarray:
    pixels = decode_image(_content(item), settings.max_side, settings.colour)
    return np.ascontiguousarray(pixels[:, ::-1]) if item.mirrored else pixels


def _described(store: Store, descriptors: Stage, inputs: Inputs) -> Iterator[Described]:
    """In the order of `inputs`, whose places are all in one shard."""
    if places := [place for place in inputs if isinstance(place, Place)]:
        shard = store.read(places[0].shard)
        found = [*map(Described, entries_in(shard, "descriptors"), entries_in(shard, "positions"))]
        return (found[place.row] for place in places)
    settings, source = Describing(**descriptors.settings), descriptors.inputs.get("projection")
    projection = store.read(source.name)["projection"] if source else None
    return (
        describe(_pixels(item, settings), settings, projection)
        for item in inputs
        if isinstance(item, Item)
    )


def learn_projection(store: Store, projection: Stage, items: list[Item]) -> None:
    from rsmdist.features import pca_sift

    settings = Describing(**projection.settings)
    store.write(
        projection.name,
        {
            "projection": pca_sift.learn_projection(
                (_pixels(item, settings) for item in items), settings
            )
        },
    )


def extract(store: Store, table: Stage, items: list[Item], worker: dict) -> Index:
    """One shard of descriptors or tokens."""
    digests = [item.digest for item in items]
    if table.kind == "tokens":
        terms = count_terms(map(_content, items), Tokenizing(**table.settings))
        names = np.frombuffer("".join(f"{name}\n" for name in terms.names).encode(), np.uint8)
        return write_counts(store, table, digests, terms.counts, names=names)
    descriptors, positions = zip(*_described(store, table, items), strict=True)
    arrays = {"descriptors": np.concatenate(descriptors), "positions": np.concatenate(positions)}
    return write_shard(store, table, digests, map(len, descriptors), arrays | {"worker": worker})


def sample(
    store: Store, table: Stage, digests: list[str], inputs: Inputs, share: float, quota: int
) -> Index:
    """One shard of a codebook's sample: a `share` of each image's descriptors, and about `quota` at most."""
    chosen = [
        subsample(
            found, min(share, quota / max(1, len(found))), stream(table.settings["seed"], digest)
        )
        for digest, (found, _) in zip(
            digests, _described(store, table.inputs["descriptors"], inputs), strict=True
        )
    ]
    return write_shard(
        store, table, digests, map(len, chosen), {"descriptors": np.concatenate(chosen)}
    )


def part_for(codebook: Stage, descriptors: np.ndarray) -> np.ndarray:
    """The columns that a codebook is for: shapes, or colours."""
    return descriptors[:, slice(*codebook.settings.get("columns", [None]))]


def gather_sample(store: Store, places: Sequence[Place]) -> np.ndarray:
    found: dict[int, np.ndarray] = {}
    for shard, rows, positions in visit(store, places):
        entries = entries_in(shard, "descriptors")
        found |= {position: entries[row] for row, position in zip(rows, positions, strict=True)}
    return np.concatenate([found[position] for position in range(len(places))])


def count_images(
    store: Store, tables: list[Stage], digests: list[str], inputs: Inputs, device: "torch.device"
) -> list[Index]:
    """One shard of each of these tables, from one pass over the descriptors that they share."""
    from rsmdist.features.visual import assign, distance_counts, word_counts

    deepest = {  # one search of each codebook serves all of its tables
        book: nearest_in(table)
        for table in sorted(tables, key=nearest_in)
        if (book := table.inputs.get("codebook"))
    }
    centres = {
        book: _learnt(store.location, book.name, store.checksum(book))["centres"]
        for book in deepest
    }
    rows: list[list[np.ndarray]] = [[] for _ in tables]
    for descriptors, positions in _described(store, source_of(tables[0]), inputs):
        words = {
            book: assign(part_for(book, descriptors), centres[book], device, count)
            for book, count in deepest.items()
        }
        for table, out in zip(tables, rows, strict=True):
            if book := table.inputs.get("codebook"):
                own, cells = words[book][:, : nearest_in(table)], table.settings["cells"]
                out.append(word_counts(own, positions, len(centres[book]), cells))
            else:
                out.append(distance_counts(descriptors, device))
    return [
        write_counts(store, table, digests, sp.csr_array(np.stack(out)))
        for table, out in zip(tables, rows, strict=True)
    ]


def _terms(shard: dict, rows: list[int]) -> Terms:
    return Terms(shard["names"].tobytes().decode().split("\n")[:-1], counts_in(shard)[rows])


def learn_vocabulary(
    store: Store, vocabulary: Stage, places: Sequence[Place], labels: np.ndarray | None
) -> None:
    parts, order = [], []
    for shard, rows, positions in visit(store, places):
        parts.append(_terms(shard, rows))
        order += positions
    terms = choose_vocabulary(
        merge(parts), vocabulary.settings["words"], None if labels is None else labels[order]
    )
    store.write(vocabulary.name, {"terms": terms})


def count_documents(
    store: Store, tables: list[Stage], digests: list[str], places: Sequence[Place]
) -> list[Index]:
    terms, out = _terms(store.read(places[0].shard), [place.row for place in places]), []
    for table in tables:
        learnt = table.inputs["vocabulary"]
        vocabulary = _learnt(store.location, learnt.name, store.checksum(learnt))["terms"]
        out.append(
            write_counts(
                store,
                table,
                digests,
                in_vocabulary(terms, {term: i for i, term in enumerate(vocabulary)}),
            )
        )
    return out


@lru_cache(32)
def _learnt(location: str, name: str, checksum: str | None) -> dict:
    """The checksum keeps a worker from using a record that has since been made again."""
    return Store(location).read(name)


def source_of(table: Stage) -> Stage:
    """The descriptors or tokens that a table of counts is made from."""
    learnt = table.inputs.get("codebook") or table.inputs.get("vocabulary") or table
    return learnt.inputs.get("descriptors") or learnt.inputs["tokens"]


def side_by_side(tables: list[Stage], parts: list[sp.csr_array]) -> Counts:
    widths = [
        part.shape[1] // wings_in(table)
        for table, part in zip(tables, parts, strict=True)
        for _ in range(wings_in(table))
    ]
    return Counts(sp.hstack(parts, format="csr") if len(parts) > 1 else parts[0], widths)


def assemble(store: Store, tables: list[Stage], places: list[list[Place]]) -> Counts:
    return side_by_side(tables, [gather_counts(store, wanted) for wanted in places])

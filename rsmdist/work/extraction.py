"""The work of each feature stage. Every function can be repeated, and knows nothing of Ray."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import scipy.sparse as sp

from rsmdist.data.dataset import Item, digest_of
from rsmdist.errors import InputError
from rsmdist.features.encoders import Weights
from rsmdist.features.sampling import Sampler, joined
from rsmdist.features.settings import Described, Pooled
from rsmdist.features.text import Terms, count_terms, in_vocabulary, merge
from rsmdist.features.vocabulary import choose_vocabulary
from rsmdist.models.learner import Counts
from rsmdist.records import Record
from rsmdist.store import graph, shards
from rsmdist.store.shards import Index, Place, entries_in, visit, write_counts, write_shard
from rsmdist.store.store import Store

Inputs = Sequence[Item] | Sequence[Place]  # files, or their entries in the table below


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


def _described(
    store: Store, stage: graph.DescriptorsStage, inputs: Inputs, device: str
) -> Iterator[Described]:
    """In the order of `inputs`, whose places are all in one shard."""
    if places := [place for place in inputs if isinstance(place, Place)]:
        shard = store.read(places[0].shard)
        parts = entries_in(shard, "descriptors"), entries_in(shard, "positions")
        found = [*map(Described, *parts, strict=True)]
        return (found[place.row] for place in places)
    projection = _learnt(store, stage.projection)["projection"] if stage.projection else None
    learnt = _weights(store, stage.encoder) if stage.encoder else projection
    items, own = [item for item in inputs if isinstance(item, Item)], stage.describer
    images = (own.pixels(_content(item), item.mirrored) for item in items)
    return own.describe_all(device, images, learnt)


def _weights(store: Store, stage: graph.EncoderStage) -> Weights:
    return Weights(stage.digest, partial(store.read, stage.name))


def learn_projection(store: Store, stage: graph.ProjectionStage, items: list[Item]) -> None:
    images = (stage.describer.pixels(_content(item)) for item in items)
    store.write(stage.name, {"projection": stage.describer.learn_projection(images)})


def extract(
    store: Store, table: graph.Origin, items: list[Item], worker: Record, device: str = "cpu"
) -> list[Index]:
    """One shard of descriptors, tokens or vectors."""
    digests = [item.digest for item in items]
    if isinstance(table, graph.TokensStage):
        terms = count_terms(map(_content, items), table.tokenizing)
        names = np.frombuffer("".join(f"{name}\n" for name in terms.names).encode(), np.uint8)
        return [write_counts(store, table, digests, terms.counts, names=names)]
    if isinstance(table, graph.SentencesStage):
        from rsmdist.features.sentences import embed

        weights = _weights(store, table.encoder)
        vectors = embed(map(_content, items), table.tokenizing, weights, device)
        arrays = {"vectors": vectors, "worker": worker}
        return [write_shard(store, table, digests, [1] * len(items), arrays)]
    found = [*_described(store, table, items, device)]
    descriptors, positions = zip(*found, strict=True)
    arrays = {"descriptors": joined(descriptors), "positions": joined(positions), "worker": worker}
    if pooled := [own.vector for own in found if isinstance(own, Pooled)]:
        arrays["vectors"] = np.stack(pooled)
    return [write_shard(store, table, digests, map(len, descriptors), arrays)]


def sample(
    store: Store,
    table: graph.SamplesStage,
    digests: list[str],
    inputs: Inputs,
    sampler: Sampler,
    device: str = "cpu",
) -> list[Index]:
    """One shard of a codebook's sample."""
    found = (own.descriptors for own in _described(store, table.descriptors, inputs, device))
    chosen = [*map(sampler.take, digests, found, strict=True)]
    return [write_shard(store, table, digests, map(len, chosen), {"descriptors": joined(chosen)})]


def gather_sample(store: Store, places: Sequence[Place]) -> np.ndarray:
    found: dict[int, np.ndarray] = {}
    for shard, rows, positions in visit(store, places):
        entries = entries_in(shard, "descriptors")
        found |= {position: entries[row] for row, position in zip(rows, positions, strict=True)}
    return joined([found[position] for position in range(len(places))])


def count_images(
    store: Store,
    tables: list[graph.WordsStage | graph.DistancesStage],
    digests: list[str],
    inputs: Inputs,
    device: str = "cpu",
) -> list[Index]:
    """One shard of each of these tables, from one pass over the descriptors that they share."""
    import torch

    from rsmdist.features import visual

    words = [table for table in tables if isinstance(table, graph.WordsStage)]
    centres = {own.codebook: _learnt(store, own.codebook)["centres"] for own in words}
    wanted: dict[graph.Table, visual.Histogram] = {
        own: visual.Histogram(centres[own.codebook], own.codebook.columns, own.cells, own.nearest)
        for own in words
    }
    images = _described(store, tables[0].descriptors, inputs, device)
    found = visual.count_images(images, [*map(wanted.get, tables)], torch.device(device))
    return [write_counts(store, t, digests, own) for t, own in zip(tables, found, strict=True)]


def copy_vectors(
    store: Store, tables: list[graph.EmbeddingStage], digests: list[str], places: Sequence[Place]
) -> list[Index]:
    """Into a shard of their own, which is read without the descriptors."""
    vectors = store.read(places[0].shard)["vectors"][[place.row for place in places]]
    return [write_counts(store, t, digests, sp.csr_array(vectors.astype("f"))) for t in tables]


def _terms(shard: Record, rows: list[int]) -> Terms:
    return Terms(shard["names"].tobytes().decode().split("\n")[:-1], shards.counts_in(shard)[rows])


def learn_vocabulary(store: Store, stage: graph.VocabularyStage, places: Sequence[Place]) -> None:
    parts, order = [], []
    for shard, rows, positions in visit(store, places):
        parts.append(_terms(shard, rows))
        order += positions
    labels = store.read(stage.labels.name)["labels"][order] if stage.labels else None
    store.write(stage.name, {"terms": choose_vocabulary(merge(parts), stage.words, labels)})


def count_documents(
    store: Store, tables: list[graph.TermsStage], digests: list[str], places: Sequence[Place]
) -> list[Index]:
    terms, out = _terms(store.read(places[0].shard), [place.row for place in places]), []
    for table in tables:
        index = {term: i for i, term in enumerate(_learnt(store, table.vocabulary)["terms"])}
        out.append(write_counts(store, table, digests, in_vocabulary(terms, index)))
    return out


def _learnt(store: Store, stage: graph.LearntStage) -> Record:
    return _read(store.location, stage.name, store.checksum(stage))


@lru_cache(32)
def _read(location: str, name: str, checksum: str | None) -> Record:
    """The checksum keeps a worker from using a record that has since been made again."""
    return Store(location).read(name)


def side_by_side(tables: list[graph.Table], parts: list[sp.csr_array]) -> Counts:
    wings = zip(parts, map(graph.wings_in, tables), strict=True)
    widths = [part.shape[1] // count for part, count in wings for _ in range(count)]
    each = [table for table in tables for _ in range(graph.wings_in(table))]
    embedded = next((i for i, t in enumerate(each) if isinstance(t, graph.EmbeddingStage)), None)
    return Counts(sp.hstack(parts, format="csr") if len(parts) > 1 else parts[0], widths, embedded)


def assemble(store: Store, tables: list[graph.Table], places: list[list[Place]]) -> Counts:
    return side_by_side(tables, [shards.gather_counts(store, wanted) for wanted in places])

"""From files to count matrices in Ray's object store, computing only what the store lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import ray

from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.codebooks import learn_codebooks
from rsmdist.cluster.describing import count_images, extract, sample
from rsmdist.cluster.pool import Pool
from rsmdist.cluster.tasks import Bulk, as_completed, call, result, run_all
from rsmdist.data.dataset import Item
from rsmdist.errors import InputError
from rsmdist.features.pca_sift import PROJECTION_IMAGES
from rsmdist.features.sampling import sampling, some_images
from rsmdist.plan.grid import Plan
from rsmdist.plan.losses import store_labels
from rsmdist.progress import bar
from rsmdist.store import graph
from rsmdist.store.graph import Counted, LearntStage, Origin, RowsStage, is_stored, origin_of
from rsmdist.store.shards import Index, Place, read_index
from rsmdist.store.stages import Stage, of_kind
from rsmdist.work import extraction

SHARD_IMAGES, SHARD_DOCUMENTS = 32, 500
SHARDS, SHARDS_PER_CORE = 256, 8  # beyond both, shards grow, as each task costs the driver 1 ms
Files = dict[str, Item]  # by digest


class Job(NamedTuple):
    """It writes one shard of each of its tables."""

    tables: Sequence[Stage]
    files: int
    work: Callable[..., list[Index]]
    arguments: tuple
    uses_gpu: bool


class FeatureMaker:
    def __init__(self, plan: Plan, capacity: Capacity) -> None:
        self.corpus, self.store, self.capacity = plan.corpus, plan.store, capacity
        self.matrices: dict[str, Any] = {}  # object references, by key
        self._indexes: dict[Stage, Index] = {}

    def provide(self, roots: Sequence[Stage]) -> dict[str, Any]:
        """Each node fetches a matrix once, and its trials share that copy."""
        store_labels(self.store, self.corpus, roots)
        matrices = [m for m in of_kind(roots, graph.MatrixStage) if m.key not in self.matrices]
        wanted: dict[Counted, Files] = defaultdict(dict)
        for table, rows in (pair for matrix in matrices for pair in matrix.counted):
            wanted[table] |= self._files(rows)
        self._learn(roots, wanted)
        self._count({table: self._missing(table, files) for table, files in wanted.items()})
        for matrix in matrices:
            self.matrices[matrix.key] = self._assemble(matrix)
        return self.matrices

    def _index(self, table: Stage) -> Index:
        if table not in self._indexes:
            self._indexes[table] = read_index(self.store, table)
        return self._indexes[table]

    def _files(self, rows: RowsStage) -> Files:
        return {item.digest: item for item in self.corpus.items(rows)}

    def _missing(self, table: Stage, files: Files) -> Files:
        index = self._index(table)
        return {digest: item for digest, item in files.items() if digest not in index}

    def _places(self, table: Stage, rows: RowsStage) -> list[Place]:
        index = self._index(table)
        return Bulk(index[item.digest] for item in self.corpus.items(rows))

    def _unlearnt[S: Stage](self, roots: Sequence[Stage], kind: type[S]) -> list[S]:
        return [own for own in of_kind(roots, kind) if not self.store.of(own).has(own.name)]

    def _adopt(self, learnt: Sequence[Stage]) -> None:
        """From here on, only what was made from these very records counts."""
        for stage in learnt:
            self.store.checksums.pop(stage.name, None)
            self._indexes.clear()

    def _learn(self, roots: Sequence[Stage], wanted: dict[Counted, Files]) -> None:
        """Every learnt record below the roots, and the descriptors or tokens that are left to count."""
        for encoder in (encoders := self._unlearnt(roots, graph.EncoderStage)):
            self.store.write(encoder.name, self.corpus.encoders[encoder.digest].read())
        self._adopt(encoders)
        projections, jobs = self._unlearnt(roots, graph.ProjectionStage), []
        for projection in projections:
            files = self._files(projection.rows)
            items = [files[digest] for digest in some_images(files)[:PROJECTION_IMAGES]]
            jobs.append(call.remote(extraction.learn_projection, self.store, projection, items))
        run_all("Learning projections", jobs)
        self._adopt(projections)
        books = self._unlearnt(roots, graph.CodebookStage)
        vocabularies = self._unlearnt(roots, graph.VocabularyStage)
        learnt, needed = [*books, *vocabularies], defaultdict[Origin, Files](dict)
        for table, files in wanted.items():
            afresh = any(below in learnt for below in table.inputs.values())
            needed[origin_of(table)] |= files if afresh else self._missing(table, files)
        for book in books:
            needed[book.descriptors] |= self._files(book.samples.rows)
        for own in vocabularies:
            needed[own.tokens] |= self._files(own.rows)
        self._extract({origin: own for origin, own in needed.items() if own and is_stored(origin)})
        places = {own: self._places(own.tokens, own.rows) for own in vocabularies}
        jobs = [call.remote(extraction.learn_vocabulary, self.store, *p) for p in places.items()]
        run_all("Choosing vocabularies", jobs)
        self._learn_codebooks(books)
        self._adopt(learnt)
        for stage in of_kind(roots, LearntStage):  # for the workers to inherit
            self.store.checksum(stage)

    def _extract(self, needed: dict[Origin, Files]) -> None:
        """Encoding has a bar of its own, as quicker jobs would spoil its estimate."""
        jobs = defaultdict[str, list[Job]](list)
        for table, files in needed.items():
            size = SHARD_DOCUMENTS if isinstance(table, graph.TokensStage) else SHARD_IMAGES
            own = jobs["Encoding" if getattr(table, "encoder", None) else "Extracting features"]
            for items in self._chunks([*self._missing(table, files).values()], size):
                own.append(Job([table], len(items), extract, (table, items), _gains(table)))
        for title, own in jobs.items():
            self._fill(title, own)

    def _learn_codebooks(self, books: list[graph.CodebookStage]) -> None:
        sampled, jobs = {}, []
        for table in of_kind(books, graph.SamplesStage):
            files, index = self._files(table.rows), self._index(origin := table.descriptors)
            sizes = {digest: place.size for digest, place in index.items()}
            chosen, sampler = sampling(origin.describer, [*files], table.size, table.seed, sizes)
            sampled[table] = chosen
            missing = self._missing(table, {digest: files[digest] for digest in sampled[table]})
            for digests, inputs in self._shards(origin, missing):
                arguments = table, digests, inputs, sampler
                jobs.append(Job([table], len(digests), sample, arguments, _gains(origin)))
        self._fill("Sampling descriptors", jobs)
        places: dict[graph.CodebookStage, list[Place]] = {
            book: Bulk(map(self._index(book.samples).get, sampled[book.samples])) for book in books
        }
        for book, own in places.items():
            if (found := sum(place.size for place in own)) < book.clustering.words:
                raise InputError(
                    f"features.words is {book.clustering.words:,}, but the training images give only {found:,} descriptors. Ask for fewer words."
                )
        if places:
            with bar("Learning codebooks", len(places)) as advance:
                learn_codebooks(self.store, places, self.capacity, advance)

    def _count(self, missing: dict[Counted, Files]) -> None:
        siblings: dict[tuple[Origin, bool], list[Counted]] = defaultdict(list)
        for table in missing:
            siblings[origin_of(table), isinstance(table, graph.EmbeddingStage)].append(table)
        alike = defaultdict[tuple[Counted, ...], Files](dict)  # files that lack the same tables
        for own in siblings.values():
            for digest, item in {d: i for table in own for d, i in missing[table].items()}.items():
                alike[tuple(table for table in own if digest in missing[table])][digest] = item
        jobs = []
        for tables, files in alike.items():
            text = isinstance(origin := origin_of(tables[0]), graph.TokensStage)
            work: Any = extraction.count_documents if text else count_images
            gains = _gains(origin) or (is_stored(origin) and not text)
            if isinstance(tables[0], graph.EmbeddingStage):
                work, gains = extraction.copy_vectors, False
            for digests, inputs in self._shards(origin, files):
                jobs.append(Job(tables, len(digests), work, (tables, digests, inputs), gains))
        self._fill("Counting", jobs)

    def _shards(self, origin: Origin, files: Files) -> Iterator[tuple[list[str], list]]:
        """Jobs on an origin's entries: one for each of its shards, or on the files if it has none."""
        if not is_stored(origin):
            chunks = self._chunks([*files.values()], SHARD_IMAGES)
            return (([item.digest for item in own], own) for own in chunks)
        index, by_shard = self._index(origin), defaultdict(list)
        for digest in files:
            by_shard[index[digest].shard].append(digest)
        return ((digests, Bulk(map(index.get, digests))) for digests in by_shard.values())

    def _chunks(self, items: list[Item], least: int) -> list[Bulk]:
        shards = max(SHARDS, SHARDS_PER_CORE * self.capacity.slots(0))
        size = max(least, min(16 * least, len(items) // shards))
        return [Bulk(items[top : top + size]) for top in range(0, len(items), size)]

    def _fill(self, title: str, jobs: list[Job]) -> None:
        plain, gaining = ([job for job in jobs if job.uses_gpu == own] for own in (False, True))
        submitted = ((job, call.remote(job.work, self.store, *job.arguments)) for job in plain)
        calls = [(job.work, self.store, *job.arguments) for job in gaining]
        pooled = ((gaining[n], own) for n, own in Pool(self.capacity, short=True).run(calls))
        with bar(title, sum(job.files for job in jobs)) as advance:
            for job, indexes in chain(as_completed(submitted), pooled):
                for table, index in zip(job.tables, indexes, strict=True):
                    self._index(table).update(index)
                advance(job.files)

    def _assemble(self, matrix: graph.MatrixStage) -> Any:
        if not matrix.counted:
            return ray.put(extraction.side_by_side(matrix.tables, self.corpus.given(matrix)))
        places = [self._places(table, rows) for table, rows in matrix.counted]
        # No CPU, so that a matrix lost with its node can be made again while trials hold them all.
        task = call.options(num_cpus=0)
        made = task.remote(extraction.assemble, self.store, matrix.tables, places)
        # One at a time. This passes on a failure, without bringing the matrix to the driver.
        result(call.remote(id, made))
        return made


def _gains(origin: Origin) -> bool:
    """From a GPU, in describing the files."""
    if isinstance(origin, graph.SentencesStage):
        return True
    return isinstance(origin, graph.DescriptorsStage) and origin.describer.uses_gpu

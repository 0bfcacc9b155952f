"""From files to count matrices in Ray's object store, computing only what the store lacks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import ray

from rsmdist.cluster.codebooks import learn_codebooks
from rsmdist.cluster.resources import gpu_share, my_device, whereabouts
from rsmdist.cluster.tasks import as_completed, call, result
from rsmdist.data.dataset import Item
from rsmdist.errors import InputError
from rsmdist.features.descriptors import SAMPLED_IMAGES
from rsmdist.features.pca_sift import PROJECTION_IMAGES
from rsmdist.plan.grid import Plan
from rsmdist.plan.losses import store_labels
from rsmdist.plan.sources import rows_of, tables_of
from rsmdist.progress import bar
from rsmdist.seeds import stream
from rsmdist.store.shards import Index, Place, read_index
from rsmdist.store.stages import Stage, of_kind
from rsmdist.store.store import LEARNT
from rsmdist.work import extraction
from rsmdist.work.extraction import is_stored, source_of

SHARD_IMAGES, SHARD_DOCUMENTS = 32, 500
MOST_SHARDS = 4000  # of one job; beyond that they grow
Files = dict[str, Item]  # by digest


class FeatureMaker:
    def __init__(self, plan: Plan) -> None:
        self.corpus, self.store = plan.corpus, plan.store
        self.gpus = plan.sweep.resources.gpus_per_trial
        self.matrices: dict[str, Any] = {}  # object references, by key
        self._indexes: dict[Stage, Index] = {}

    def provide(self, roots: list[Stage]) -> dict[str, Any]:
        """Each node fetches a matrix once, and its trials share that copy."""
        store_labels(self.store, self.corpus, roots)
        matrices = [
            matrix for matrix in of_kind(roots, "matrix") if matrix.key not in self.matrices
        ]
        wanted: dict[Stage, Files] = defaultdict(dict)
        for matrix in matrices:
            for table in tables_of(matrix):
                if table.kind != "given":
                    wanted[table] |= self._files(rows_of(matrix, table))
        self._learn(roots, wanted)
        self._count(self._lacking(wanted))
        for matrix in matrices:  # one at a time, as these tasks reserve no CPU
            reference = self._assemble(matrix)
            if tables_of(matrix)[0].kind != "given":
                result(call.remote(_arrived, reference))
            self.matrices[matrix.key] = reference
        return self.matrices

    def _index(self, table: Stage) -> Index:
        if table not in self._indexes:
            self._indexes[table] = read_index(self.store, table)
        return self._indexes[table]

    def _files(self, rows: Stage) -> Files:
        return {item.digest: item for item in self.corpus.items(rows)}

    def _missing(self, table: Stage, files: Files) -> Files:
        index = self._index(table)
        return {digest: item for digest, item in files.items() if digest not in index}

    def _places(self, table: Stage, rows: Stage) -> list[Place]:
        index = self._index(table)
        return [index[item.digest] for item in self.corpus.items(rows)]

    def _lacking(self, wanted: dict[Stage, Files]) -> dict[Stage, Files]:
        return {
            table: lack for table, files in wanted.items() if (lack := self._missing(table, files))
        }

    def _unlearnt(self, roots: list[Stage], *kinds: str) -> list[Stage]:
        return [
            stage for stage in of_kind(roots, *kinds) if not self.store.of(stage).has(stage.name)
        ]

    def _adopt(self, learnt: list[Stage]) -> None:
        """From here on, only what was made from these very records counts."""
        for stage in learnt:
            self.store.checksums.pop(stage.name, None)
            self._indexes.clear()

    def _learn(self, roots: list[Stage], wanted: dict[Stage, Files]) -> None:
        """Every learnt record below the roots, and the descriptors or tokens that are left to count."""
        self._project(projections := self._unlearnt(roots, "projection"))
        self._adopt(projections)
        learnt = self._unlearnt(roots, "codebook", "vocabulary")
        needed: dict[Stage, Files] = defaultdict(dict)
        for table, files in wanted.items():
            afresh = any(below in learnt for below in table.inputs.values())
            needed[source_of(table)] |= files if afresh else self._missing(table, files)
        for stage in learnt:
            needed[source_of(stage)] |= self._files(
                stage.inputs.get("samples", stage).inputs["rows"]
            )
        self._extract(
            self._lacking({s: files for s, files in needed.items() if files and is_stored(s)})
        )
        self._learn_vocabularies([stage for stage in learnt if stage.kind == "vocabulary"])
        self._learn_codebooks([stage for stage in learnt if stage.kind == "codebook"])
        self._adopt(learnt)
        for stage in of_kind(roots, *LEARNT):  # for the workers to inherit
            self.store.checksum(stage)

    def _count(self, missing: dict[Stage, Files]) -> None:
        needed: dict[Stage, Files] = defaultdict(dict)
        for table, files in missing.items():
            needed[source_of(table)] |= files
        alike: dict[tuple, Files] = defaultdict(dict)  # files that lack the same tables
        for source, files in needed.items():
            own = [table for table in missing if source_of(table) == source]
            for digest, item in files.items():
                if tables := tuple(table for table in own if digest in missing[table]):
                    alike[tables][digest] = item
        share = gpu_share(self.gpus, 10**6) if alike else 0
        jobs = [
            (list(tables), digests, inputs)
            for tables, files in alike.items()
            for digests, inputs in self._shards(source_of(tables[0]), files)
        ]
        self._fill(
            "Counting",
            [
                (tables, len(digests), 0, (extraction.count_documents, tables, digests, inputs))
                if tables[0].kind == "terms"
                else (
                    tables,
                    len(digests),
                    share * is_stored(source_of(tables[0])),
                    (_count_images, tables, digests, inputs),
                )
                for tables, digests, inputs in jobs
            ],
        )

    def _shards(self, source: Stage, files: Files) -> Iterator[tuple[list[str], list]]:
        """Jobs on a source's entries: one for each of its shards, or on the files if it has none."""
        if not is_stored(source):
            return (
                (digests, [files[digest] for digest in digests])
                for digests in _chunks(list(files), SHARD_IMAGES)
            )
        index, by_shard = self._index(source), defaultdict(list)
        for digest in files:
            by_shard[index[digest].shard].append(digest)
        return ((digests, [index[digest] for digest in digests]) for digests in by_shard.values())

    def _fill(self, title: str, jobs: list[tuple[list[Stage], int, float, tuple]]) -> None:
        """Run jobs that each write one shard of some tables."""
        submitted = (
            ((tables, size), call.options(num_gpus=gpus).remote(work[0], self.store, *work[1:]))
            for tables, size, gpus, work in jobs
        )
        with bar(title, sum(job[1] for job in jobs)) as advance:
            for (tables, size), indexes in as_completed(submitted):
                for table, index in zip(
                    tables, indexes if isinstance(indexes, list) else [indexes], strict=True
                ):
                    self._index(table).update(index)
                advance(size)

    def _project(self, projections: list[Stage]) -> None:
        with bar("Learning projections", len(projections)) as advance:
            jobs = (
                (
                    None,
                    call.remote(
                        extraction.learn_projection,
                        self.store,
                        stage,
                        _some(self._files(stage.inputs["rows"]), 0, PROJECTION_IMAGES),
                    ),
                )
                for stage in projections
            )
            for _ in as_completed(jobs):
                advance(1)

    def _extract(self, missing: dict[Stage, Files]) -> None:
        jobs: list[tuple] = [
            ([table], len(items), 0, (_extract, table, items))
            for table, files in missing.items()
            for items in _chunks(
                list(files.values()), SHARD_DOCUMENTS if table.kind == "tokens" else SHARD_IMAGES
            )
        ]
        self._fill("Extracting features", jobs)

    def _learn_vocabularies(self, vocabularies: list[Stage]) -> None:
        def submit(stage: Stage) -> Any:
            places, labels = (
                self._places(stage.inputs["tokens"], stage.inputs["rows"]),
                stage.inputs.get("labels"),
            )
            return call.remote(
                extraction.learn_vocabulary,
                self.store,
                stage,
                places,
                labels and self.corpus.dataset.labels[self.corpus.chosen[labels]],
            )

        with bar("Choosing vocabularies", len(vocabularies)) as advance:
            for _ in as_completed((None, submit(stage)) for stage in vocabularies):
                advance(1)

    def _learn_codebooks(self, codebooks: list[Stage]) -> None:
        sampled, jobs = {}, []
        for table in of_kind(codebooks, "samples"):
            source, size, files = (
                table.inputs["descriptors"],
                table.settings["size"],
                self._files(table.inputs["rows"]),
            )
            if is_stored(source):
                index = self._index(source)
                limits = size / max(1, sum(index[digest].size for digest in files)), size
            else:
                files = {
                    item.digest: item
                    for item in _some(files, table.settings["seed"], SAMPLED_IMAGES)
                }
                limits = 1.0, -(-size // len(files))
            sampled[table] = list(files)
            for digests, inputs in self._shards(source, self._missing(table, files)):
                jobs.append(
                    (
                        [table],
                        len(digests),
                        0.0,
                        (extraction.sample, table, digests, inputs, *limits),
                    )
                )
        self._fill("Sampling descriptors", jobs)
        places = {
            book: [self._index(table)[digest] for digest in sampled[table]]
            for book in codebooks
            for table in [book.inputs["samples"]]
        }
        for book, sample in places.items():
            if (found := sum(place.size for place in sample)) < (
                words := book.settings["clustering"]["words"]
            ):
                raise InputError(
                    f"features.words is {words:,}, but the training images give only {found:,} descriptors. Ask for fewer words."
                )
        if places:
            with bar("Learning codebooks", len(places)) as advance:
                learn_codebooks(self.store, places, self.gpus, advance)

    def _assemble(self, matrix: Stage) -> Any:
        tables = tables_of(matrix)
        if tables[0].kind == "given":
            rows = self.corpus.chosen[matrix.inputs["rows"]]
            return ray.put(
                extraction.side_by_side(
                    tables,
                    [
                        self.corpus.dataset.counts[table.settings["source"]][rows]
                        for table in tables
                    ],
                )
            )
        places = [self._places(table, rows_of(matrix, table)) for table in tables]
        # No CPU, so that a matrix lost with its node can be made again while trials hold them all.
        return call.options(num_cpus=0).remote(extraction.assemble, self.store, tables, places)


def _arrived(counts: extraction.Counts) -> None:
    """Passes on a failure to make a matrix, without bringing the matrix to the driver."""


def _extract(*args: Any) -> Index:
    return extraction.extract(*args, whereabouts())  # type: ignore[call-arg]


def _count_images(*args: Any) -> list[Index]:
    return extraction.count_images(*args, my_device())  # type: ignore[call-arg]


def _chunks(things: list, size: int) -> list[list]:
    size = max(size, min(16 * size, len(things) // MOST_SHARDS))
    return [things[top : top + size] for top in range(0, len(things), size)]


def _some(files: Files, seed: int, count: int) -> list[Item]:
    """A seeded choice that does not depend on the files' order."""
    return [
        files[digest] for digest in sorted(files, key=lambda digest: stream(seed, digest))[:count]
    ]

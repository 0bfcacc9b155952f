"""How large a count matrix will be, before it is made."""

from contextlib import suppress
from functools import cache, cached_property

from rsmdist.errors import InputError
from rsmdist.features.settings import parse_cells
from rsmdist.plan.corpus import Corpus
from rsmdist.store import graph
from rsmdist.store.graph import MatrixStage, ScoresStage, Table, VocabularyStage, wings_in
from rsmdist.store.store import Store

BLOCK = 2000  # documents whose terms are counted at one time
TERM_BYTES, KEYPOINT_BYTES, GRID_BYTES = 15, 100, 20  # of a file, for each entry of its counts


class Sizes:
    def __init__(self, corpus: Corpus, store: Store) -> None:
        self.corpus, self.store = corpus, store
        self._stored, self._counted = cache(self._read), cache(self._count)

    def refresh(self) -> None:
        """Take up the vocabularies that were stored meanwhile."""
        self._stored.cache_clear()

    def refit_rows(self, scores: ScoresStage) -> int:
        """The labelled rows that a point learns from, if it wins."""
        train, judge = scores.model.train.rows, scores.model.judge
        added = judge.rows.count if judge and scores.selection == "validation" else 0
        return train.total + added * (1 + train.mirror)

    def widths(self, matrix: MatrixStage, exact: bool) -> list[int]:
        """Of the wings. A vocabulary counts as full, unless it is stored or `exact` reads the texts."""
        return [self._width(t, exact) for t in matrix.tables for _ in range(wings_in(t))]

    def entries(self, matrix: MatrixStage, exact: bool) -> float:
        """About how many of a row's counts are not zero."""
        return sum(min(self._width(t, exact) * wings_in(t), self._filled(t)) for t in matrix.tables)

    def _width(self, table: Table, exact: bool) -> int:
        if isinstance(table, graph.TermsStage):
            own = table.vocabulary
            return self._stored(own) or (self._counted(own) if exact else own.words)
        return graph.width_of(table)

    def _filled(self, table: Table) -> float:
        if isinstance(table, graph.GivenStage):
            counts = self.corpus.dataset.counts[table.source]
            return counts.nnz / counts.shape[0]
        if isinstance(table, graph.TermsStage):
            return self._mean_bytes[table.captions] / TERM_BYTES
        if isinstance(table, graph.EmbeddingStage):
            return table.width
        each = GRID_BYTES if table.descriptors.describer.dense else KEYPOINT_BYTES
        words = isinstance(table, graph.WordsStage) and table.nearest * len(
            parse_cells(table.cells)
        )
        return (words or 1) * self._mean_bytes[False] / each

    @cached_property
    def _mean_bytes(self) -> tuple[float, float]:
        """Of a file, and of a caption."""
        items = self.corpus.dataset.items
        files = sum(item.size for item in items)
        return files / len(items), sum(len(item.caption) for item in items) / len(items)

    def _read(self, vocabulary: VocabularyStage) -> int:
        return len((self.store.meta(vocabulary.name) or {}).get("terms", ()))

    def _count(self, vocabulary: VocabularyStage) -> int:
        """Stops reading once the vocabulary is full."""
        from rsmdist.features.text import count_terms

        items, terms = self.corpus.items(vocabulary.rows), set[str]()
        for top in range(0, len(items), BLOCK):
            texts = (item.read() for item in items[top : top + BLOCK])
            with suppress(InputError, OSError):  # extraction names the file
                terms.update(count_terms(texts, vocabulary.tokens.tokenizing).names)
            if len(terms) >= vocabulary.words:
                return vocabulary.words
        return len(terms)

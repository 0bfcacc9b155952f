"""How large a count matrix will be, before it is made."""

from contextlib import suppress
from functools import cache, cached_property

from rsmdist.errors import InputError
from rsmdist.features.settings import DISTANCE_BINS, Tokenizing, parse_cells
from rsmdist.plan.corpus import Corpus
from rsmdist.plan.sources import nearest_in, tables_of, wings_in
from rsmdist.store.stages import Stage
from rsmdist.store.store import Store

BLOCK = 2000  # documents whose terms are counted at one time
BYTES_EACH = {"text": 15, "sift": 100, "pca-sift": 100, "dense-sift": 20}  # of a file, for an entry


class Sizes:
    def __init__(self, corpus: Corpus, store: Store) -> None:
        self.corpus, self.store = corpus, store
        self._stored, self._counted = cache(self._read), cache(self._count)

    def refresh(self) -> None:
        """Take up the vocabularies that were stored meanwhile."""
        self._stored.cache_clear()

    def rows(self, model: Stage, *roles: str) -> int:
        """In a model's matrices of these roles."""
        found = (
            model.inputs[role].inputs["rows"].settings for role in roles if role in model.inputs
        )
        return sum(rows["count"] * (1 + rows["mirror"]) for rows in found)

    def refit_rows(self, scores: Stage) -> int:
        """The labelled rows that a point learns from, if it wins."""
        model = scores.inputs["model"]
        added = self.rows(model, "judge") * (scores.settings["selection"] == "validation")
        mirror = model.inputs["train"].inputs["rows"].settings["mirror"]
        return self.rows(model, "train") + added * (1 + mirror)

    def widths(self, matrix: Stage, exact: bool) -> list[int]:
        """Of the wings. A vocabulary counts as full, unless it is stored or `exact` reads the texts."""
        return [self._width(t, exact) for t in tables_of(matrix) for _ in range(wings_in(t))]

    def entries(self, matrix: Stage, exact: bool) -> float:
        """About how many of a row's counts are not zero."""
        return sum(
            min(self._width(table, exact) * wings_in(table), self._occurrences(table))
            for table in tables_of(matrix)
        )

    def _width(self, table: Stage, exact: bool) -> int:
        if vocabulary := table.inputs.get("vocabulary"):
            most = vocabulary.settings["words"]
            return self._stored(vocabulary) or (self._counted(vocabulary) if exact else most)
        if codebook := table.inputs.get("codebook"):
            return codebook.settings["clustering"]["words"]
        return table.settings["width"] if table.kind == "given" else DISTANCE_BINS

    def _occurrences(self, table: Stage) -> float:
        if table.kind == "given":
            counts = self.corpus.dataset.counts[table.settings["source"]]
            return counts.nnz / counts.shape[0]
        if table.kind == "terms":
            return self._mean_bytes[table.settings["captions"]] / BYTES_EACH["text"]
        kind = table.inputs.get("codebook", table).inputs["descriptors"].settings["kind"]
        repeats = nearest_in(table) * len(parse_cells(table.settings.get("cells", "1x1")))
        return repeats * self._mean_bytes[False] / BYTES_EACH[kind]

    @cached_property
    def _mean_bytes(self) -> tuple[float, float]:
        """Of a file, and of a caption."""
        items = self.corpus.dataset.items
        files = sum(item.file.size if item.file else len(item.content) for item in items)
        return files / len(items), sum(len(item.caption) for item in items) / len(items)

    def _read(self, vocabulary: Stage) -> int:
        return len((self.store.meta(vocabulary.name) or {}).get("terms", ()))

    def _count(self, vocabulary: Stage) -> int:
        """Stops reading once the vocabulary is full."""
        from rsmdist.features.text import count_terms

        items, most = self.corpus.items(vocabulary.inputs["rows"]), vocabulary.settings["words"]
        settings, terms = Tokenizing(**vocabulary.inputs["tokens"].settings), set[str]()
        for top in range(0, len(items), BLOCK):
            texts = (item.read() for item in items[top : top + BLOCK])
            with suppress(InputError, OSError):  # extraction names the file
                terms.update(count_terms(texts, settings).names)
            if len(terms) >= most:
                return most
        return len(terms)

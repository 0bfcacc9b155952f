"""The stages from files to a point's count matrices."""

from dataclasses import asdict

from rsmdist.errors import InputError
from rsmdist.features.settings import (
    COLOUR,
    DESCRIBING_FIELDS,
    SHAPE,
    TOKENIZING_FIELDS,
    cell_count,
    check_language,
    check_nearest,
    clustering_for,
    colour_words,
    default_nearest,
    default_words,
    describing_for,
    tokenizing_for,
)
from rsmdist.plan.choices import Choices
from rsmdist.plan.corpus import Corpus
from rsmdist.spec.schema import Sweep
from rsmdist.store.stages import Stage, stage


class Sources:
    """A source is a table of counts with a row for each file: `words`, `distances`, `colour` or `caption`."""

    def __init__(
        self, sweep: Sweep, corpus: Corpus, choices: Choices, learning: tuple[str, ...]
    ) -> None:
        self.sweep, self.corpus, self.choices, self.learning = sweep, corpus, choices, learning
        self.seen = corpus.select((*learning, "unlabelled"))[0]
        self.kind = choices.get("features.kind")
        if self.kind is None:
            self.words = corpus.dataset.counts["words"].shape[1]
        else:
            self.words = choices.get(
                "features.words",
                default_words(self.kind, sweep.recipe, self.seen.settings["count"]),
            )
        self.colour = self.kind == "dense-sift" and choices.get("features.colour", False)
        self.mirror = sweep.medium == "images" and choices.get("features.mirror", False)

    def names(self) -> list[str]:
        if self.kind is None:
            return ["words", *(name for name in self.corpus.dataset.counts if name != "words")]
        captions = any(item.caption for item in self.corpus.dataset.items)
        images = ["distances"] * (self.kind in ("sift", "dense-sift")) + ["colour"] * self.colour
        return ["words"] + ["caption"] * captions + images

    def table(self, name: str) -> Stage:
        if name != "words" and name not in self.names():
            raise InputError(
                f"model.wings: there is no source {name!r}. This data has {', '.join(self.names())}."
            )
        if self.kind is None:
            return stage(
                "given", {"source": name, "width": self.corpus.dataset.counts[name].shape[1]}
            )
        if name == "caption":
            size = self.choices.get("features.caption_words", 1000)
            return self._terms(self.corpus.captions(self.seen), size, None, captions=True)
        if self.kind == "text":
            if self.choices.get("features.vocabulary", "frequency") == "frequency":
                return self._terms(self.seen, self.words, None)
            if not self.corpus.dataset.classes:
                raise InputError("features.vocabulary: infogain needs labels.")
            rows, labels = self.corpus.select(self.learning)
            return self._terms(rows, self.words, labels)
        if name == "distances":
            return stage("distances", {}, descriptors=self._descriptors())
        if name == "colour":
            return stage(
                "words", {"cells": "1x1"}, codebook=self._codebook(colour_words(self.words), COLOUR)
            )
        settings = {"cells": self.choices.get("model.cells", "1x1")}
        usual = default_nearest(self.kind, self.sweep.recipe, self.words)
        nearest = self.choices.get(
            "features.nearest", 1 if self.corpus.objective == "perplexity" else usual
        )
        if check_nearest(nearest, self.words) > 1:
            settings["nearest"] = nearest
        codebook = self._codebook(self.words, SHAPE if self.colour else None)
        return stage("words", settings, codebook=codebook)

    def _terms(self, rows: Stage, size: int, labels: Stage | None, captions: bool = False) -> Stage:
        usual = tokenizing_for(self.sweep.recipe, self.sweep.data.encoding)
        check_language(settings := self.choices.fill(usual, "features", TOKENIZING_FIELDS))
        tokens = stage("tokens", asdict(settings))
        vocabulary = stage("vocabulary", {"words": size}, tokens=tokens, rows=rows, labels=labels)
        return stage("terms", {"captions": captions}, vocabulary=vocabulary)

    def _descriptors(self) -> Stage:
        names = DESCRIBING_FIELDS[self.kind]
        chosen = self.choices.fill(describing_for(self.kind, self.sweep.recipe), "features", names)
        settings = {name: getattr(chosen, name) for name in ("kind", *names)}
        projection = (
            stage("projection", settings, rows=self.seen) if self.kind == "pca-sift" else None
        )
        return stage("descriptors", settings, projection=projection)

    def _codebook(self, words: int, columns: tuple[int, int] | None) -> Stage:
        names = "sample", "seeding", "batch_size", "iterations"
        settings = asdict(
            self.choices.fill(clustering_for(self.sweep.recipe), "features", names)
        ) | {"words": words}
        if settings["sample"] < words:
            raise InputError(f"features.sample must be at least features.words, {words:,}.")
        seed, descriptors = self.choices.get("seed"), self._descriptors()
        samples = stage(
            "samples",
            {"size": settings["sample"], "seed": seed},
            descriptors=descriptors,
            rows=self.seen,
        )
        return stage(
            "codebook",
            {"clustering": settings, "seed": seed}
            | ({"columns": list(columns)} if columns else {}),
            descriptors=descriptors,
            samples=samples,
        )


def matrix_stage(corpus: Corpus, tables: list[Stage], rows: Stage) -> Stage:
    """Some rows of several tables, side by side. It lives in memory only."""
    captions = (
        corpus.captions(rows) if any(table.settings.get("captions") for table in tables) else None
    )
    return stage(
        "matrix",
        {},
        rows=rows,
        captions=captions,
        **{f"table{i}": table for i, table in enumerate(tables)},
    )


def tables_of(matrix: Stage) -> list[Stage]:
    return [table for role, table in matrix.inputs.items() if role.startswith("table")]


def rows_of(matrix: Stage, table: Stage) -> Stage:
    return matrix.inputs["captions" if table.settings.get("captions") else "rows"]


def wings_in(table: Stage) -> int:
    return cell_count(table.settings.get("cells", "1x1"))


def nearest_in(table: Stage) -> int:
    return table.settings.get("nearest", 1)

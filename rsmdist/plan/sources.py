"""The stages from files to a point's count matrices."""

from functools import cached_property
from typing import Any

from rsmdist.errors import InputError
from rsmdist.features import settings
from rsmdist.features.descriptors import describer_for
from rsmdist.features.encoders import EMBEDDING
from rsmdist.features.settings import COLOUR, SHAPE, Counting
from rsmdist.plan.corpus import Corpus
from rsmdist.settings import Choices
from rsmdist.spec.schema import Sweep
from rsmdist.store import graph
from rsmdist.store.graph import LabelsStage, MatrixStage, RowsStage, Table, TermsStage


class Sources:
    """A source is a table of counts with a row for each file: `words`, `distances`, `colour`, `caption` or `embedding`."""

    def __init__(
        self, sweep: Sweep, corpus: Corpus, choices: Choices, learning: tuple[str, ...]
    ) -> None:
        self.sweep, self.corpus, self.choices, self.learning = sweep, corpus, choices, learning
        self.seen, self.given = corpus.select((*learning, "unlabelled"))[0], corpus.dataset.counts
        kind, self.counting = choices.get("features.kind"), choices.over(Counting())
        images = sweep.medium == "images"
        self.describer = describer_for(choices, kind, sweep.recipe) if images else None
        self.colour = bool(self.describer and self.describer.coloured)
        self.mirror = images and self.counting.mirror
        self.words = self.given["words"].shape[1] if self.given else 0
        if not self.given:
            self.words = settings.words_for(choices, self.describer, sweep.recipe, self.seen.count)

    @cached_property
    def names(self) -> list[str]:
        if self.given:
            return ["words", *(name for name in self.given if name != "words")]
        captions = any(item.caption for item in self.corpus.dataset.items)
        distances = bool(self.describer and self.describer.distances)
        others = {"caption": captions, "distances": distances, "colour": self.colour}
        return ["words", *(name for name, present in others.items() if present)]

    @cached_property
    def encoder(self) -> graph.EncoderStage | None:
        if self.given or not (name := settings.encoder_for(self.choices, self.describer)):
            return None
        found = self.sweep.encoder(name)
        self.corpus.encoders[found.digest] = found
        self.choices.params["features.encoder"] = found.name
        return graph.EncoderStage(digest=found.digest, width=found.width)

    def table(self, name: str) -> Table:
        if name == EMBEDDING and not self.given:
            return self._embedding()
        if name != "words" and name not in self.names:
            names = self.names + [EMBEDDING] * bool(self.encoder)
            raise InputError(
                f"model.wings: there is no source {name!r}. This data has {', '.join(names)}."
            )
        if self.given:
            return graph.GivenStage(source=name, width=self.given[name].shape[1])
        if name == "caption":
            return self._terms(self.corpus.captions(self.seen), self.counting.caption_words)
        if self.describer:
            return self._visual(name, self.describer)
        if self.counting.vocabulary == "frequency":
            return self._terms(self.seen, self.words)
        if not self.corpus.dataset.classes:
            raise InputError("features.vocabulary: infogain needs labels.")
        rows, labels = self.corpus.select(self.learning)
        return self._terms(rows, self.words, labels)

    def _embedding(self) -> graph.EmbeddingStage:
        if not (encoder := self.encoder):
            raise InputError(
                "A model on the embedding needs features.kind: pretrained, or texts with a features.encoder."
            )
        if self.describer:
            origin: Any = graph.DescriptorsStage(describer=self.describer, encoder=encoder)
        else:
            reading = settings.reading_for(self.choices, self.sweep.data.encoding)
            origin = graph.SentencesStage(tokenizing=reading, encoder=encoder)
        return graph.EmbeddingStage(width=encoder.width, origin=origin)

    def _terms(self, rows: RowsStage, size: int, labels: LabelsStage | None = None) -> TermsStage:
        sweep, stem = self.sweep, self.corpus.goal.task != "topics"  # people read those words
        own = settings.tokenizing_for(self.choices, sweep.recipe, sweep.data.encoding, stem)
        tokens = graph.TokensStage(tokenizing=own)
        vocabulary = graph.VocabularyStage(words=size, tokens=tokens, rows=rows, labels=labels)
        return TermsStage(captions=rows.captions, vocabulary=vocabulary)

    def _visual(self, name: str, describer: settings.Describer) -> Table:
        choices, seed, seen = self.choices, self.choices.get("seed"), self.seen
        learnt = graph.ProjectionStage(describer=describer, rows=seen)
        projection = learnt if describer.projected else None
        descriptors = graph.DescriptorsStage(
            describer=describer, projection=projection, encoder=self.encoder
        )
        if name == "distances":
            return graph.DistancesStage(descriptors=descriptors)
        words = settings.colour_words(self.words) if name == "colour" else self.words
        clustering = settings.clustering_for(choices, self.sweep.recipe, words)
        if clustering.sample < words:
            raise InputError(f"features.sample must be at least features.words, {words:,}.")
        size, columns = clustering.sample, SHAPE if self.colour else None
        codebook = graph.CodebookStage(
            clustering=clustering,
            seed=seed,
            columns=COLOUR if name == "colour" else columns,
            descriptors=descriptors,
            samples=graph.SamplesStage(size=size, seed=seed, descriptors=descriptors, rows=seen),
        )
        if name == "colour":
            return graph.WordsStage(cells="1x1", codebook=codebook)
        soft = self.sweep.recipe != "thesis" and self.corpus.goal.task != "likelihood"
        cells = settings.cells_for(choices, describer)
        nearest = settings.nearest_for(choices, describer, words, soft)
        return graph.WordsStage(cells=cells, nearest=nearest, codebook=codebook)


def matrix_stage(corpus: Corpus, tables: list[Table], rows: RowsStage) -> MatrixStage:
    captioned = any(map(graph.is_captions, tables))
    numbered: dict[str, Any] = {f"table{i}": table for i, table in enumerate(tables)}
    return MatrixStage(rows=rows, captions=corpus.captions(rows) if captioned else None, **numbered)

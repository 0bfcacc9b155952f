"""Each kind of stage, with its settings and its inputs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from rsmdist.features.descriptors import restore_describer
from rsmdist.features.settings import DISTANCE_BINS, Clustering, Describer, Tokenizing, cell_count
from rsmdist.metrics.objectives import Objective, objective_named
from rsmdist.models.kinds import kind_named
from rsmdist.models.learner import Learner
from rsmdist.models.settings import Judging, Pretraining, Scaling
from rsmdist.plugins import Plugin
from rsmdist.store.stages import Stage


class RowsStage(Stage):
    digest: str  # of their contents
    count: int
    mirror: bool  # whether their mirror images follow them
    captions: bool = False

    @property
    def total(self) -> int:
        return self.count * (1 + self.mirror)


class LabelsStage(Stage):
    digest: str
    shape: Sequence[int]
    classes: int


class LearntStage(Stage):
    """Made again, it may come out differently, and so outdate all that was made from it."""


@lru_cache(4096)
def learnt_below(stage: Stage) -> frozenset[Stage]:
    own = frozenset(below for below in stage.inputs.values() if isinstance(below, LearntStage))
    return own.union(*map(learnt_below, stage.inputs.values()))


class ProjectionStage(LearntStage, version=2):
    flat = ("describer",)
    describer: Describer
    rows: RowsStage

    @classmethod
    def unflattened(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {"describer": restore_describer(settings)}


class EncoderStage(LearntStage):
    """A pretrained encoder's files, which reach the workers and an exported model this way."""

    digest: str
    width: int  # of its embedding


class DescriptorsStage(Stage, version=2):
    flat, unflattened = ProjectionStage.flat, ProjectionStage.unflattened
    describer: Describer
    projection: ProjectionStage | None = None
    encoder: EncoderStage | None = None


class SamplesStage(Stage):
    size: int
    seed: int
    descriptors: DescriptorsStage
    rows: RowsStage


class CodebookStage(LearntStage):
    clustering: Clustering
    seed: int
    columns: Sequence[int] | None = None  # of a descriptor, from and to
    descriptors: DescriptorsStage
    samples: SamplesStage


class TokensStage(Stage, version=2):
    flat = ("tokenizing",)
    tokenizing: Tokenizing

    @classmethod
    def unflattened(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {"tokenizing": Tokenizing.restored(settings)}


class SentencesStage(Stage):
    flat, unflattened = TokensStage.flat, TokensStage.unflattened
    tokenizing: Tokenizing  # says only how to read a document
    encoder: EncoderStage


class VocabularyStage(LearntStage):
    words: int
    tokens: TokensStage
    rows: RowsStage
    labels: LabelsStage | None = None  # to choose by information gain


class GivenStage(Stage):
    source: str
    width: int


class TermsStage(Stage):
    captions: bool
    vocabulary: VocabularyStage


class WordsStage(Stage):
    cells: str
    nearest: int = 1
    codebook: CodebookStage

    @property
    def descriptors(self) -> DescriptorsStage:
        return self.codebook.descriptors


class DistancesStage(Stage):
    descriptors: DescriptorsStage


class EmbeddingStage(Stage):
    width: int
    origin: DescriptorsStage | SentencesStage


Origin = DescriptorsStage | TokensStage | SentencesStage  # what is extracted from each file
Counted = TermsStage | WordsStage | DistancesStage | EmbeddingStage
Table = GivenStage | Counted  # counts, with a row for each file


def origin_of(table: Counted) -> Origin:
    if isinstance(table, EmbeddingStage):
        return table.origin
    return table.vocabulary.tokens if isinstance(table, TermsStage) else table.descriptors


def is_stored(origin: Stage) -> bool:
    return not (isinstance(origin, DescriptorsStage) and origin.describer.dense)


def is_captions(table: Table) -> bool:
    return isinstance(table, TermsStage) and table.captions


def width_of(table: GivenStage | WordsStage | DistancesStage | EmbeddingStage) -> int:
    """Of each of its wings. A vocabulary's is known only once it is learnt."""
    if isinstance(table, WordsStage):
        return table.codebook.clustering.words
    return DISTANCE_BINS if isinstance(table, DistancesStage) else table.width


def wings_in(table: Table) -> int:
    return cell_count(table.cells) if isinstance(table, WordsStage) else 1


class MatrixStage(Stage):
    """Some rows of the inputs `table0`, `table1`... side by side. It lives in memory only."""

    rows: RowsStage
    captions: RowsStage | None = None

    @property
    def tables(self) -> list[Table]:
        return self.numbered("table")

    @property
    def counted(self) -> list[tuple[Counted, RowsStage]]:
        """The tables that are made from files, each with the rows that it is made from."""
        own = [table for table in self.tables if not isinstance(table, GivenStage)]
        return [(table, (is_captions(table) and self.captions) or self.rows) for table in own]


class RunStage(Stage):
    pretraining: Pretraining  # whose epochs are each layer's own affair
    encoding: Scaling
    seed: int
    counts: MatrixStage
    below: LayerStage | None = None


class LayerStage(Stage):
    epochs: int
    run: RunStage

    @property
    def name(self) -> str:
        """A run's layers lie together, so that each can continue another."""
        return f"{self.run.name}/{self.epochs}"

    @property
    def stack(self) -> list[LayerStage]:
        """From the counts up to this one."""
        return [*(self.run.below.stack if self.run.below else ()), self]


class ModelStage(Stage, version=3):
    """A blend has the inputs `member0`, `ranked0`, `member1`...; see `plan/blends.py`."""

    flat = ("learner", "judging")
    objective: str
    measure: Plugin | None = None  # of a user's own objective
    seed: int
    stop_after: int | None  # epochs, for a refit
    early_stopping: bool = True  # by the rows that judge it, if there are any
    kept: bool = True  # its weights, which a further fold does not need
    balance: float = 0.0
    emphasis: float = 0.0
    learner: Learner
    judging: Judging
    layer: LayerStage | None = None
    train: MatrixStage
    labels: LabelsStage | None = None
    seen: MatrixStage | None = None
    unlabelled: MatrixStage | None = None
    judge: MatrixStage | None = None
    judge_labels: LabelsStage | None = None

    @classmethod
    def unflattened(cls, settings: dict[str, Any]) -> dict[str, Any]:
        learner = kind_named(settings["kind"]).learner.restored(settings)
        return {"learner": learner, "judging": Judging.restored(settings)}

    @property
    def stack(self) -> list[LayerStage]:
        return self.layer.stack if self.layer else []

    @property
    def members(self) -> list[ModelStage]:
        return self.numbered("member")

    @property
    def ranked(self) -> list[ScoresStage]:
        return self.numbered("ranked")

    @property
    def goal(self) -> Objective:
        return objective_named(self.objective, self.measure)


class ScoresStage(Stage, version=2):
    """The inputs `fold1`, `fold2`... are the model once more, each judged by other rows."""

    selection: str
    model: ModelStage
    counts: MatrixStage
    labels: LabelsStage | None = None

    @property
    def folds(self) -> list[ModelStage]:
        return self.numbered("fold")

    @property
    def models(self) -> list[ModelStage]:
        """The point's own, and then those of the other folds."""
        return [self.model, *self.folds]

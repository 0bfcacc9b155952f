"""From one choice of settings to a grid point and its stages."""

from dataclasses import dataclass
from typing import Any

from rsmdist.errors import InputError
from rsmdist.features.encoders import EMBEDDING
from rsmdist.models import design
from rsmdist.models.kinds import SOFTMAX, Kind, kind_named
from rsmdist.models.learner import Facts
from rsmdist.models.rivals import Lda
from rsmdist.models.unit_names import EMBEDDED, WITH_LENGTH
from rsmdist.plan.corpus import Corpus
from rsmdist.plan.sources import Sources, matrix_stage
from rsmdist.settings import Choices
from rsmdist.spec.schema import Sweep
from rsmdist.store import graph
from rsmdist.store.graph import LabelsStage, MatrixStage, ModelStage, RunStage, ScoresStage


@dataclass(frozen=True)
class Point:
    params: dict[str, Any]
    scores: ScoresStage

    @property
    def id(self) -> str:
        return self.scores.id

    @property
    def model(self) -> ModelStage:
        return self.scores.model

    @property
    def first(self) -> graph.LayerStage | None:
        """The layer on the counts, at this point's milestone."""
        return next(iter(self.model.stack), None)


def facts_of(sweep: Sweep, corpus: Corpus) -> Facts:
    rows = len(corpus.parts.train), len(corpus.parts.unlabelled)
    multilabel = corpus.dataset.labels.ndim == 2
    return Facts(sweep.recipe, corpus.goal, *rows, multilabel, sweep.medium == "images")


def build_point(
    sweep: Sweep, corpus: Corpus, chosen: dict[str, Any], refit: int | None = None
) -> Point:
    """With `refit`, the same model on training and validation rows, stopped at that epoch."""
    choices, both = Choices(chosen, sweep.plugin), ("train", "validation")
    learning = both if sweep.selection == "test" else ("train",)
    stages, folds = _Stages(sweep, corpus, choices, learning), dict[str, Any]()
    if refit is None:
        model = stages.model(layer := stages.layer(learning), learning, sweep.selection)
        for fold in corpus.folds:
            rest = "validation", *(other for other in corpus.folds if other != fold)
            own = _Stages(sweep, corpus, choices, rest) if stages.use_labels else stages
            folds[fold] = own.model(layer if own is stages else own.layer(rest), rest, fold)
    else:
        model = stages.model(stages.layer(both), both, None, refit)
    test, labels = stages.part("test", mirror=False)
    scores = ScoresStage(
        selection=sweep.selection, model=model, counts=test, labels=labels, **folds
    )
    params = choices.params | {"recipe": sweep.recipe, "selection": sweep.selection}
    return Point(dict(sorted(params.items())), scores)


class _Stages:
    """Of one choice of settings, on features that the parts in `learning` teach."""

    def __init__(
        self, sweep: Sweep, corpus: Corpus, choices: Choices, learning: tuple[str, ...]
    ) -> None:
        self.corpus, self.choices, self.facts = corpus, choices, facts_of(sweep, corpus)
        self.kind, self.seed = kind_named(name := choices.get("model.kind")), choices.get("seed")
        self.sources = sources = Sources(sweep, corpus, choices, learning)
        if choices.chosen.get("model.hidden") == "words":
            choices.chosen = choices.chosen | {"model.hidden": sources.words}
        wings = [
            (sources.table(n), own) for n, own in _wings(choices, self.kind, sources, self.facts)
        ]
        self.tables = [table for table, _ in wings]
        self.units = [own for table, own in wings for _ in range(graph.wings_in(table))]
        self.learner = learner = self.kind.learner.chosen(choices, self.facts, name)
        self.stack = design.stack_for(choices, self.facts, self.kind) if learner.pretrained else []
        binary = [own.units for own in self.stack] == ["bernoulli"]
        plain = binary and self.units in ([units] for units in WITH_LENGTH)
        if self.facts.objective.task == "likelihood" and not (plain or isinstance(learner, Lda)):
            raise InputError(
                f"objective: perplexity needs rsm, constrained-poisson or lda on one wing, not this {name}."
            )

    @property
    def use_labels(self) -> bool:
        """Whether the features do, so that no fold may share them or the layers above."""
        return any(isinstance(t, graph.TermsStage) and t.vocabulary.labels for t in self.tables)

    def part(self, *parts: str, mirror: bool = True) -> tuple[MatrixStage, LabelsStage | None]:
        rows, labels = self.corpus.select(parts, mirror and self.sources.mirror)
        matrix = matrix_stage(self.corpus, self.tables, rows)
        return matrix, labels if self.facts.objective.labelled else None

    def layer(self, training: tuple[str, ...]) -> graph.LayerStage | None:
        """The top of the stack."""
        layer, seen = None, self.part(*training, "unlabelled")[0]
        for own in self.stack:
            encoding = design.scaling_for(self.choices, self.facts, self.units)
            run = RunStage(
                pretraining=own, encoding=encoding, seed=self.seed, counts=seen, below=layer
            )
            layer = graph.LayerStage(epochs=own.epochs, run=run)
        return layer

    def model(
        self,
        layer: graph.LayerStage | None,
        training: tuple[str, ...],
        judging: str | None,
        stop_after: int | None = None,
    ) -> ModelStage:
        """With folds, a network gets one look at the rows that rank it, as a baseline does."""
        corpus, needs = self.corpus, self.learner.needs
        train, labels = self.part(*training)
        judge, judge_labels = self.part(judging, mirror=False) if judging else (None, None)
        return ModelStage(
            objective=corpus.objective,
            measure=corpus.measure,
            seed=self.seed,
            stop_after=stop_after,
            early_stopping=not (judging and corpus.folds),
            kept=judging not in corpus.folds,
            balance=design.balance_for(self.choices, self.facts, self.kind),
            emphasis=design.emphasis_for(self.choices, self.facts, self.units),
            learner=self.learner,
            judging=design.judging_for(self.choices, self.facts, self.learner),
            layer=layer,
            train=train,
            labels=labels,
            seen=self.part(*training, "unlabelled")[0] if "seen" in needs else None,
            unlabelled=self.part("unlabelled")[0] if "unlabelled" in needs else None,
            judge=judge,
            judge_labels=judge_labels,
        )


def _wings(choices: Choices, kind: Kind, sources: Sources, facts: Facts) -> list[tuple[str, str]]:
    """Each one's source and units."""
    if kind.spelt and (spelt := choices.get("model.wings")):
        found = [(wing["source"], wing["units"]) for wing in spelt]
        odd = {u for n, u in found if n == EMBEDDING} - {SOFTMAX, "gaussian", EMBEDDED}
        if odd and not sources.given:
            raise InputError(f"model.wings: an embedding has Gaussian units, not {min(odd)}.")
        found = [(n, EMBEDDED if n == EMBEDDING and not sources.given else u) for n, u in found]
        if [units for _, units in found].count(EMBEDDED) > 1:
            raise InputError("model.wings names more than one embedding.")
        if found[0][1] == EMBEDDED and not facts.objective.labelled:
            raise InputError("model.wings must start with words, as topics are shown by those.")
        return found
    if kind.wings == (EMBEDDED,):
        return [(EMBEDDING, EMBEDDED)]
    names = sources.names if len(kind.wings) > 1 else ["words"]
    if len(names) < len(kind.wings):
        raise InputError(
            "dual-rsm needs a second wing: sift or dense-sift features, a table with a caption "
            "column, or a counts folder with train.NAME.npz and test.NAME.npz."
        )
    wings = dict(zip(names, kind.wings, strict=False))
    wings |= {"colour": kind.wings[0]} if sources.colour else {}
    if kind.signed and facts.objective.task != "likelihood" and sources.encoder:
        wings[EMBEDDING] = EMBEDDED
    return list(wings.items())

"""From one choice of settings to a grid point and its stages."""

from dataclasses import dataclass
from typing import Any

from rsmdist.errors import InputError
from rsmdist.models import design
from rsmdist.models.kinds import Kind, kind_named
from rsmdist.models.learner import Facts
from rsmdist.models.rivals import Lda
from rsmdist.models.unit_names import WITH_LENGTH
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
    choices, facts = Choices(chosen, sweep.plugin), facts_of(sweep, corpus)
    kind, seed = kind_named(name := choices.get("model.kind")), choices.get("seed")
    learning = ("train", "validation") if sweep.selection == "test" else ("train",)
    training = learning if refit is None else ("train", "validation")
    sources = Sources(sweep, corpus, choices, learning)
    if chosen.get("model.hidden") == "words":
        choices.chosen = chosen | {"model.hidden": sources.words}
    wings = [(sources.table(source), own) for source, own in _wings(choices, kind, sources)]
    units = [own for table, own in wings for _ in range(graph.wings_in(table))]

    def part(*parts: str, mirror: bool = sources.mirror) -> tuple[MatrixStage, LabelsStage | None]:
        rows, labels = corpus.select(parts, mirror)
        matrix = matrix_stage(corpus, [table for table, _ in wings], rows)
        return matrix, None if facts.objective.task == "likelihood" else labels

    layer, learner = None, kind.learner.chosen(choices, facts, name)
    stack = design.stack_for(choices, facts, kind) if learner.pretrained else []
    plain = [own.units for own in stack] == ["bernoulli"] and units in ([u] for u in WITH_LENGTH)
    if facts.objective.task == "likelihood" and not (plain or isinstance(learner, Lda)):
        raise InputError(
            f"objective: perplexity needs rsm, constrained-poisson or lda on one wing, not this {name}."
        )
    seen = part(*training, "unlabelled")[0]
    for own in stack:
        encoding = design.scaling_for(choices, facts, units)
        run = RunStage(pretraining=own, encoding=encoding, seed=seed, counts=seen, below=layer)
        layer = graph.LayerStage(epochs=own.epochs, run=run)
    train, labels = part(*training)
    judge, judge_labels = part(sweep.selection, mirror=False) if refit is None else (None, None)
    model = ModelStage(
        objective=corpus.objective,
        measure=corpus.measure,
        seed=seed,
        stop_after=refit,
        balance=design.balance_for(choices, facts, kind),
        learner=learner,
        judging=design.judging_for(choices, facts, learner),
        layer=layer,
        train=train,
        labels=labels,
        seen=seen if "seen" in learner.needs else None,
        unlabelled=part("unlabelled")[0] if "unlabelled" in learner.needs else None,
        judge=judge,
        judge_labels=judge_labels,
    )
    test, labels = part("test", mirror=False)
    scores = ScoresStage(selection=sweep.selection, model=model, counts=test, labels=labels)
    params = choices.params | {"recipe": sweep.recipe, "selection": sweep.selection}
    return Point(dict(sorted(params.items())), scores)


def _wings(choices: Choices, kind: Kind, sources: Sources) -> list[tuple[str, str]]:
    """Each one's source and units."""
    if kind.spelt and (spelt := choices.get("model.wings")):
        return [(wing["source"], wing["units"]) for wing in spelt]
    names = sources.names if len(kind.wings) > 1 else ["words"]
    if len(names) < len(kind.wings):
        raise InputError(
            "dual-rsm needs a second wing: sift or dense-sift features, a table with a caption "
            "column, or a counts folder with train.NAME.npz and test.NAME.npz."
        )
    wings = dict(zip(names, kind.wings, strict=False))
    return list((wings | {"colour": kind.wings[0]} if sources.colour else wings).items())
